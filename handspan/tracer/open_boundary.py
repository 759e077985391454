"""One boundary while it is open. The caller's thread snapshots; `record` runs on the worker."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from opentelemetry import context as otel_context
from opentelemetry import trace

from handspan.config import limits
from handspan.model.records import TOP_SENDER, Boundary, Discard, Status
from handspan.tracer.agent_spec import AgentSpec
from handspan.tracer.capture import snapshot
from handspan.tracer.capture.introspection import is_instance, name_of
from handspan.tracer.capture.objects import message_of
from handspan.tracer.context import scope
from handspan.tracer.context.open_span import SpanInRun
from handspan.tracer.guard import guarded, pass_on_interruption, swallow
from handspan.tracer.pipeline.job import Captured
from handspan.tracer.recorder import Recorder

if TYPE_CHECKING:
    from handspan.config.settings import Settings
    from handspan.payloads.measure.measurer import PayloadMeasurer

_MESSAGE_CHARS = 100_000


class OpenBoundary(SpanInRun, Captured):
    """A boundary that opens on construction, inside `within`. After that, no bug of ours raises."""

    def __init__(
        self,
        recorder: Recorder,
        spec: AgentSpec,
        briefing: Any,
        within: scope.Scope | None,
        *,
        argument: str | None = None,
        sender: str | None = None,
    ) -> None:
        if not spec.is_prepared:
            spec.prepare()
        self.spec = spec
        self.kind = spec.kind
        self.framework = spec.framework
        self.argument = argument
        self.briefing = snapshot.take(briefing)
        self.extras, self.discards, self.facts = {}, [], {}
        super().__init__(recorder, f"invoke_agent {spec.agent}", within)
        self.size += len(self.briefing)
        if self.size > snapshot.LONG_TEXT_CHARS:
            self.long_texts = snapshot.long_texts(self.briefing)
        self.parent = within.boundary if within else None
        self.sender = sender or (within.agent if within else TOP_SENDER)
        self.scope = scope.Scope(self.run, self.span, self.under, spec.agent, self.run_state)
        self.scope.boundary, self.scope.boundary_id = self, self.span_id
        if self.is_private:
            self.scope.is_private = True
            self.scope.public = within.public if within and within.is_private else within
        # An adapter's span is never made current, since an SDK may copy that into its requests.
        context = None if spec.framework else trace.set_span_in_context(self.span, self.context)
        self._inside: tuple[scope.Scope | None, otel_context.Context | None] = self.scope, context
        self._entered: scope.Entered | None = None
        self._announce()

    def _announce(self) -> None:
        if self.within is not None:
            self.within.children += 1
            if self.within.merged is not None:
                self.within.merged.unmerge()
        self.recorder.worker.opened(self)

    def enter(self) -> None:
        """Makes it the parent of what this thread or task does next."""
        self._entered = scope.enter(*self._inside)

    def leave(self) -> None:
        entered, self._entered = self._entered, None
        if entered:
            scope.leave(entered)

    def pause(self) -> None:
        """Leaves the scope at a `yield`, remembering any block that the generator is inside."""
        self._inside = (
            scope.active.get(),
            None if self.spec.framework else otel_context.get_current(),
        )
        self.leave()

    def rebrief(self, briefing: Any) -> None:
        """Replaces the briefing, when it is only known after the boundary has opened."""
        self.briefing = self._take(briefing)

    def keep(self, result: Any) -> None:
        self.result, self.result_class = self._take(result), type(result)

    def keep_piece(self, piece: Any) -> None:
        self.pieces = self.pieces or []
        if self.size - len(self.briefing) <= limits.STREAM_BYTES:
            self.pieces.append(self._take(piece))
        else:
            self.skipped += 1

    def attach(self, name: str, value: Any) -> None:
        """Adds an extra payload, measured and redacted like the others; see `model.attributes`."""
        self.extras[name] = self._take(value)

    def discard(self, discard: Discard, value: Any) -> None:
        """Notes a value that the framework threw away here."""
        self.discards.append((discard, self._take(value)))

    def _take(self, value: Any) -> snapshot.Snapshot:
        try:
            taken = snapshot.take(value)
        except Exception as error:
            swallow("copy a payload", error)
            taken = snapshot.UNREADABLE
        self.size += len(taken) + 50
        return taken

    def close(self, error: BaseException | None = None) -> None:
        """Ends the boundary as `ok`, or with the error. An abandoned generator is `unfinished`."""
        if error is None:
            self.end("ok")
        elif is_instance(error, GeneratorExit):
            self.end("unfinished")
        else:
            self.end("error", name_of(type(error)), error_message(error))

    def back_out(self) -> None:
        """Restores the scope if a signal handler raised in the middle of `enter` or `leave`."""
        if scope.active.get() is self.scope:
            scope.active.set(self.within)
        if self._inside[1] is not None and otel_context.get_current() is self._inside[1]:
            otel_context.attach(self.context)

    def end(self, status: Status, error_type: str | None = None, error: str | None = None) -> None:
        """Ends the boundary and queues it for the worker. Later calls of `end` do nothing."""
        try:
            self.leave()
            if not self.scope.is_open:
                return
            self.scope.is_open = False
            self.status, self.error_type, self.error = status, error_type, error
            if self.scope.merged is not None:
                self.scope.merged.wrapper_ends()
            # The scope may live on in other contexts, and must not keep the payloads alive.
            self.scope.boundary = None
            self.stop_clock()
            self._submit()
        except BaseException as bug:
            swallow("record a boundary", bug)

    def _submit(self) -> None:
        self.recorder.worker.closed(self)

    def revise(self) -> None:
        """Stores it again after a late change. Exports keep the form that it ended in."""
        try:
            if self.end_ns is not None:
                self.recorder.worker.revise(self)
        except BaseException as bug:
            swallow("record a boundary", bug)

    def record(self, measurer: PayloadMeasurer, settings: Settings) -> Boundary:
        # The program may close it meanwhile. `end_ns` is set last, so it is read first.
        spanned = self.spanned(self.run) | {"parent_id": self.parent_id}
        boundary: Boundary = _measuring().boundary_of(self, spanned, measurer, settings)
        return boundary

    @property
    def is_followed(self) -> bool:
        return self.spec.framework is None and self.recorder.worker.flow is not None

    def on_measured(self, boundary: Boundary, briefing: Any, result: Any) -> None:
        declare = self.recorder.worker.flow.declare
        guarded("infer a handoff")(declare)(self, boundary, briefing, result)


def error_message(error: BaseException) -> str | None:
    try:
        return (message_of(error) or "")[:_MESSAGE_CHARS] or None
    except Exception as failure:  # Python itself refuses to print some values.
        pass_on_interruption(failure)
        return None


@functools.cache
def _measuring() -> Any:
    """Returns the `measuring` module, imported late to keep `import handspan` fast."""
    from handspan.tracer.pipeline import measuring

    return measuring
