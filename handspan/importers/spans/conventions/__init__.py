"""What other tracers' spans mean. Each module here is one `Convention`."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from typing import Protocol, cast

from handspan.importers.spans.content.values import NOTHING, Sides
from handspan.importers.spans.naming import agent_named
from handspan.importers.spans.wire import WireSpan
from handspan.model.settings import Settings
from handspan.model.sightings import Sighting


class Convention(Protocol):
    NAME: str
    RANK: int
    """Many spans follow two conventions. The one of lower rank, which says more, is asked first."""

    def sight(self, wire: WireSpan) -> Sighting | None:
        """The span's role and names, fit to be stored. None if it is not of this convention."""

    def content(self, wire: WireSpan, seen: Sighting) -> Sides:
        """Its briefing and result. Only asked of a span that has a role."""


@functools.cache
def all_conventions() -> list[Convention]:
    names = (f"{__name__}.{found.name}" for found in pkgutil.iter_modules(__path__))
    found = (cast(Convention, importlib.import_module(name)) for name in names)
    return sorted(found, key=lambda convention: (convention.RANK, convention.NAME))


def recognise(wire: WireSpan, settings: Settings) -> tuple[Sighting, Sides]:
    known: tuple[Convention, Sighting] | None = None
    for convention in all_conventions():
        if (seen := convention.sight(wire)) and (seen.role or not known):
            known = convention, seen
            if seen.role:
                break
    seen = known[1] if known else Sighting()
    if seen.role in (None, "tool") and (name := agent_named(wire, seen.name, settings)):
        seen = Sighting("agent", name, is_function=seen.role is None, convention="named")
    if not seen.role:
        return Sighting(), NOTHING
    if not known:
        return seen, NOTHING
    seen.convention = known[0].NAME
    return seen, known[0].content(wire, seen)
