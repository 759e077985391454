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
    convention, seen = _first_to_know(wire)
    may_be_named = seen.role in (None, "tool") or seen.is_tentative
    name = agent_named(wire, seen.name, settings) if may_be_named else None
    if name and not seen.role:
        seen.role, seen.is_function = "agent", True
    if not seen.role:
        return Sighting(), NOTHING
    seen.convention = convention.NAME if convention else "named"
    sides = convention.content(wire, seen) if convention else NOTHING
    if name:
        seen.name, seen.is_tentative = name, False
        seen.role = "delegation" if seen.role == "tool" else "agent"
    return seen, sides


def _first_to_know(wire: WireSpan) -> tuple[Convention | None, Sighting]:
    """The first that gives the span a role, or else the first that can read its content."""
    known: tuple[Convention | None, Sighting] = (None, Sighting())
    for convention in all_conventions():
        if seen := convention.sight(wire):
            if seen.role:
                return convention, seen
            known = known if known[0] else (convention, seen)
    return known
