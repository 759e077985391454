"""The table of hops and the map of agents, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from handspan.analyzers.economics.figures import Spend
from handspan.model.records import Severity

Level = Literal["error", "warning", "info", "ok"]
LEVELS: tuple[Level, ...] = ("error", "warning", "info", "ok")


@dataclass(frozen=True, slots=True)
class Flag:
    """A finding, as a table names it."""

    rule: str
    severity: Severity
    fault: int | None
    """Its fault's number, unless the report leaves that fault out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class HopHealth:
    """Every boundary from one sender to one agent."""

    number: int
    sender: str
    agent: str
    level: Level
    """That of its worst finding; at least a warning for a failure, and a note if unjudged."""
    calls: int
    failed: int
    unfinished: int
    unjudged: int
    """Those of the unfinished that ended, with no result from their tracer."""
    tokens: int
    """Of all its briefings and results."""
    results: int
    """Those of calls that ended well. The sizes and the trend are of these."""
    p50_tokens: int | None
    p95_tokens: int | None
    largest_tokens: int | None
    largest_budget: int | None
    """The budget of the largest result. None for an answer to a person."""
    over_budget: int
    structured: int
    """Results that have fields or headings."""
    fields_declared: int
    """Each field under `requires` or `keeps`, once for each call."""
    fields_kept: int
    """Of those declared."""
    other_fields_lost: int
    """Lost or changed, with nothing declared."""
    spent: Spend
    """By the agent's own model calls."""
    trend: tuple[int, ...]
    """The median result of each of a few even stretches, oldest first."""
    change: float | None
    """How much the median result grew from the first half to the second; 1 is twice the size."""
    findings: tuple[Flag, ...]

    @property
    def failures(self) -> int:
        return self.failed + self.unfinished - self.unjudged


@dataclass(frozen=True, slots=True)
class MapNode:
    """An agent on the map, with the hop that leads to it and the hops that start from it."""

    agent: str
    hop: HopHealth | None
    onward: tuple[MapNode, ...]
    repeat: Literal["cycle", "elsewhere"] | None = None
    """Set when its hops are drawn in another place: on the way here, or somewhere else."""
