"""Logfire's `instrument`. Nothing marks such a span as an agent, so the settings must name it."""

from __future__ import annotations

from typing import Any

from handspan.importers.spans.content.values import Given, Sides, arguments, parsed
from handspan.importers.spans.wire import WireSpan
from handspan.model import fields
from handspan.model.sightings import Sighting

NAME = "logfire"
RANK = 9

_SCHEMA = "logfire.json_schema"
_RETURN = "return"


def sight(wire: WireSpan) -> Sighting | None:
    return Sighting() if "logfire.msg_template" in wire.attributes else None


def content(wire: WireSpan, seen: Sighting) -> Sides:
    """Each parameter is an attribute. The schema lists them, and says which are JSON text."""
    listed = fields.mapping(fields.mapping(parsed(wire.attributes.get(_SCHEMA))).get("properties"))
    values = {
        name: _decoded(wire.attributes[name], fields.mapping(schema))
        for name, schema in listed.items()
        if name in wire.attributes and name not in ("self", "cls")
    }
    result = Given(values.pop(_RETURN)) if _RETURN in values else None
    return arguments(values or None), result


def _decoded(value: Any, schema: dict[str, Any]) -> Any:
    if schema.get("type") == "null":
        return None
    return parsed(value) if schema else value
