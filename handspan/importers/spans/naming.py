"""Spans that nothing marks as agents, and that the settings name as such."""

from __future__ import annotations

from fnmatch import fnmatchcase

from handspan.importers.spans.content.values import first_of
from handspan.importers.spans.wire import WireSpan
from handspan.model import fields
from handspan.model.settings import Settings


def agent_named(wire: WireSpan, known_as: str | None, settings: Settings) -> str | None:
    """The first of the span's names, or its function's, that the settings give."""
    if not settings.agent_spans and not settings.agents:
        return None
    function = fields.string(first_of(wire.attributes, "code.function.name", "code.function"))
    for name in (known_as, wire.name, function.rpartition(".")[2], function):
        if name and (
            name in settings.agents
            or name in settings.agent_spans
            or any(fnmatchcase(name, pattern) for pattern in settings.agent_spans)
        ):
            return fields.name(name)
    return None
