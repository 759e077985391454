"""The rows of the SQL views as objects. Times are UTC, and None means unknown."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from handspan.dashboards.text import counted, inert_start
from handspan.model import records
from handspan.model.records import Kind, Shape, Status

T = TypeVar("T")

_ROWS_SHOWN = 10
_NAME_CHARS = 40
_ROW_CHARS = 200


class Rows(list[T]):
    """A list that shows only its start, so that a large store does not fill a notebook."""

    def __repr__(self) -> str:
        lines = [inert_start(repr(row), _ROW_CHARS) for row in self[:_ROWS_SHOWN]]
        if len(self) > _ROWS_SHOWN:
            lines.append(f"… and {len(self) - _ROWS_SHOWN:,} more")
        return "[" + ",\n ".join(lines) + "]"


def short(name: str) -> str:
    return inert_start(name, _NAME_CHARS)


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Run:
    """One trace: a row of the `runs` view."""

    run_id: str
    name: str | None
    """The name given to `handspan.run`, or else its first agent's."""
    label: str | None
    started_at: datetime
    boundaries: int
    """How many it has."""
    result_tokens: int
    """The sum over its boundaries."""
    model_calls: int
    """How many it has."""

    def __repr__(self) -> str:
        named = " ".join(filter(None, (self.run_id[:8], short(self.name or ""))))
        label = f" ({short(self.label)})" if self.label else ""
        return f"<Run {named}{label}: {counted(self.boundaries, 'boundary')}>"


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Boundary:
    """A sender gave an agent a briefing, and a result came out: a row of the `boundaries` view."""

    boundary_id: str
    run_id: str
    parent_id: str | None
    """The enclosing boundary."""
    kind: Kind
    sender: str
    agent: str
    framework: str | None
    status: Status
    started_at: datetime
    duration_ms: float | None
    briefing: str | None
    """As captured: redacted, perhaps cut, and JSON for an object. None if text is not captured."""
    result: str | None
    """As captured, like `briefing`."""
    briefing_tokens: int | None
    result_tokens: int | None
    """Counted before any cut or redaction."""
    result_shape: Shape | None
    source: str | None
    """file:line"""
    offered_tokens: int | None
    """The briefing's size before a handoff's filter."""
    delivered_tokens: int | None
    """What the sender really received, where a framework frames or cuts the result."""
    error_type: str | None
    error: str | None
    attributes: dict[str, Any] = field(hash=False)
    """The span's attributes."""

    def __repr__(self) -> str:
        outcome: str = self.status
        if self.status == "ok" and self.result_tokens is not None:
            outcome = f"{counted(self.result_tokens, 'token')}, {self.result_shape}"
        return f"<Boundary {short(self.sender)} → {short(self.agent)}: {outcome}>"


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class ModelCall:
    """One request to a model, with its provider's own counts: a row of the `model_calls` view."""

    run_id: str
    boundary_id: str | None
    """The boundary of the agent that made it."""
    model: str | None
    input_tokens: int | None
    """All input, the cached part included."""
    output_tokens: int | None
    cached_tokens: int | None
    cost_usd: float | None
    stop_reason: str | None
    schema: str | None
    """The schema that the request asked for, as text."""
    provider: str | None
    status: Status
    error_type: str | None
    duration_ms: float | None
    started_at: datetime
    attributes: dict[str, Any] = field(hash=False)
    """The span's attributes."""

    def __repr__(self) -> str:
        sent, got = (
            "?" if n is None else f"{n:,}" for n in (self.input_tokens, self.output_tokens)
        )
        return f"<ModelCall {short(self.model or 'unknown model')}: {sent} tokens in, {got} out>"


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Finding(records.Finding):
    """One fault, with its place, its `message` and its `fix`: a row of the `findings` view."""

    def __repr__(self) -> str:
        hop = f"{short(self.sender)} → {short(self.agent)}"
        about = f": {short(self.field)}" if self.field else ""
        return f"<Finding {self.severity} {short(self.rule)} {hop}{about}>"
