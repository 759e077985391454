"""Giving a new span its ids, its parent and its run."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from opentelemetry import context as otel_context
from opentelemetry import trace

from handspan.model.charset import well_formed
from handspan.model.records import Record, Run
from handspan.tracer import implicit, scope
from handspan.tracer.recorder import Recorder

if TYPE_CHECKING:
    from handspan.model.measure import Gauge
    from handspan.model.settings import Settings
    from handspan.tracer.sampling import Sampler

_SUBJECTS = {
    "invoke_agent": "gen_ai.agent.name",
    "invoke_workflow": "gen_ai.workflow.name",
    "chat": "gen_ai.request.model",
}
_JOB_BYTES = 1000
_ADOPTED = 500


class Spanning:
    """The part of a job that is a span. Without a provider of the program's, it costs two ids."""

    span_kind = trace.SpanKind.INTERNAL

    def __init__(
        self, recorder: Recorder, name: str, within: scope.Scope | None, root_of: int | None = None
    ) -> None:
        """`root_of` asks for a new trace with that id, unless the program's tracer has a say."""
        self.recorder = recorder
        self.size = _JOB_BYTES
        self.start_ns = time.time_ns()
        self.end_ns: int | None = None
        self._started = time.perf_counter_ns()
        self.context = otel_context.get_current()
        parent = self.under = trace.get_current_span(self.context)
        if within is not None and (
            parent is within.under or not parent.get_span_context().is_valid
        ):
            parent = within.span
        elif not parent.get_span_context().is_valid:
            parent = recorder.started_by
        above = parent.get_span_context()
        self.live: trace.Span | None = None
        if tracer := recorder.tracer():
            above_it = trace.set_span_in_context(parent, self.context)
            self.live = tracer.start_span(
                name, above_it, self.span_kind, _for_samplers(name), start_time=self.start_ns
            )
            own = self.live.get_span_context()
            if not own.is_valid or own.span_id == above.span_id:
                self.live = None  # A provider that is switched off.
        if self.live is not None:
            self.span = self.live
        else:
            if root_of is not None and (within is not None or not above.is_valid):
                above = trace.INVALID_SPAN_CONTEXT
            self.span = _own_span(above, root_of, recorder.sampler)
        self.parent_span_id = above.span_id
        self.has_remote_parent = above.is_remote
        self.span_id = f"{self.span.get_span_context().span_id:016x}"

    @property
    def trace_id(self) -> str:
        return f"{self.span.get_span_context().trace_id:032x}"

    @property
    def is_sampled(self) -> bool:
        return self.span.get_span_context().trace_flags.sampled

    def stop_clock(self) -> None:
        """By the monotonic clock, so that a change of the time of day cannot bend a duration."""
        self.end_ns = self.start_ns + time.perf_counter_ns() - self._started

    def spanned(self, run: Run) -> dict[str, Any]:
        """The arguments that every record takes."""
        return {
            "run": run,
            "span_id": self.span_id,
            "start_ns": self.start_ns,
            "end_ns": self.end_ns,
            "trace_id": None if self.trace_id == run.run_id else self.trace_id,
            "parent_span_id": f"{self.parent_span_id:016x}" if self.parent_span_id else None,
        }


def _for_samplers(name: str) -> dict[str, str]:
    """What the GenAI conventions want known when a span starts. Its name says both."""
    operation, _, subject = well_formed(name).partition(" ")
    return {"gen_ai.operation.name": operation} | (
        {_SUBJECTS[operation]: subject} if subject else {}
    )


def _own_span(above: trace.SpanContext, root_of: int | None, sampler: Sampler) -> trace.Span:
    span_id = scope.ids.getrandbits(64) or 1
    trace_id = above.trace_id if above.is_valid else root_of or new_trace_id()
    flags = sampler.flags(trace_id, above)
    return trace.NonRecordingSpan(
        trace.SpanContext(trace_id, span_id, False, flags, above.trace_state)
    )


def new_trace_id() -> int:
    return scope.ids.getrandbits(128) or 1


def new_run(recorder: Recorder) -> Run:
    """A run with no name, for work that no block or span has given one."""
    return Run(f"{new_trace_id():032x}", None, recorder.settings.label)


class InRun(Spanning):
    """A span in the run of its scope; else of the active span; else of the calls before it."""

    def __init__(self, recorder: Recorder, name: str, within: scope.Scope | None) -> None:
        self.within = within
        if within is not None and within.adopted is not None and len(within.adopted) < _ADOPTED:
            within.adopted.append(self)
        shared = implicit.shared_run(recorder) if within is None else None
        super().__init__(recorder, name, within, int(shared.run_id, 16) if shared else None)
        if within is not None:
            self.run = within.run
        elif shared is not None and not self.parent_span_id:
            self.run = shared
        else:
            self.run = Run(self.trace_id, None, recorder.settings.label)
            if not self.parent_span_id:
                implicit.share_run(recorder, self.run)

    @property
    def parent_id(self) -> str | None:
        """The enclosing boundary."""
        return self.within.boundary_id if self.within else None

    def record(self, gauge: Gauge, settings: Settings) -> Record:
        raise NotImplementedError
