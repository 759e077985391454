"""One run's records, as a store gives them and as rules are handed them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from handspan.model.records import Boundary, ModelCall, Review, ToolCall
from handspan.model.spans import Span, from_span


@dataclass(slots=True)
class RunRecords:
    """One run's boundaries, model calls, tool calls and reviews, each in order of start time."""

    run_id: str
    boundaries: list[Boundary] = field(default_factory=list)
    model_calls: list[ModelCall] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    start_ns: int = field(default=0, compare=False)
    """That of its first span, by which a store orders runs."""

    @classmethod
    def of(cls, run_id: str, spans: Iterable[Span]) -> RunRecords:
        run = cls(run_id)
        for at, span in enumerate(spans):
            run.start_ns = run.start_ns if at else span.start_ns
            record = from_span(span)
            if isinstance(record, Boundary):
                run.boundaries.append(record)
            elif isinstance(record, ModelCall):
                run.model_calls.append(record)
            elif isinstance(record, ToolCall):
                run.tool_calls.append(record)
            elif isinstance(record, Review):
                run.reviews.append(record)
        return run
