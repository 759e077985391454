"""What waits in the worker's queue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from opentelemetry import trace

    from handspan.config.settings import Settings
    from handspan.model.records import Boundary, Discard, Kind, Record, Status
    from handspan.payloads.measure.measurer import Measured, PayloadMeasurer
    from handspan.tracer.agent_spec import AgentSpec
    from handspan.tracer.capture.snapshot import Snapshot


class Job(Protocol):
    """A queued item that the worker turns into one span."""

    start_ns: int
    end_ns: int | None
    size: int
    """Roughly the memory that it holds."""
    long_texts: Sequence[str]
    """Long strings that count in its size, though other jobs may share them."""
    live: trace.Span | None
    """Its span in the program's own TracerProvider, which the worker ends."""

    @property
    def is_sampled(self) -> bool:
        """Whether its trace is sampled for export."""

    def record(self, measurer: PayloadMeasurer, settings: Settings) -> Record: ...


class Captured:
    """What the caller's thread has noted of a boundary, for the worker to measure."""

    spec: AgentSpec
    kind: Kind
    framework: str | None
    sender: str
    parent: Captured | None
    briefing: Snapshot
    argument: str | None
    """The parameter's name, when the briefing is one string argument."""
    extras: dict[str, Snapshot]
    discards: list[tuple[Discard, Snapshot]]
    facts: dict[str, Any]
    """Span attributes: numbers, switches, names and tuples of those. Never captured text."""
    end_ns: int | None
    measured: tuple[tuple[Snapshot, str | None, Measured], ...] = ()
    """The snapshots that the worker has already measured, each with its argument's name."""
    defaulted: tuple[str, ...] = ()
    """Parameters that were left to a default, and so are not missing."""
    result: Snapshot | None = None
    result_class: type = object
    pieces: list[Snapshot] | None = None
    """What a generator has yielded."""
    skipped = 0
    """How many pieces were yielded after the measuring limit was reached."""
    delivered: str | None = None
    """What the sender really received, where a framework frames or cuts the result."""
    status: Status = "unfinished"
    error_type: str | None = None
    error: str | None = None

    @property
    def is_followed(self) -> bool:
        """Whether `on_measured` is to be called."""
        return False

    def on_measured(self, boundary: Boundary, briefing: Any, result: Any) -> None:
        """Called once it has ended, with the whole of its payloads."""


class Revision(NamedTuple):
    """A job that is spooled again, because more is known of it."""

    job: Job
