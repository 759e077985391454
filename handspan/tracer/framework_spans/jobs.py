"""The worker's jobs for the spans of agents, models and tools. Each `record` reads the content."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from handspan.conventions.content.values import Given
from handspan.model import attributes as attr
from handspan.model.records import Boundary, ModelCall, Payload, ToolCall
from handspan.tracer.agent_spec import AgentSpec
from handspan.tracer.capture import snapshot
from handspan.tracer.context import scope
from handspan.tracer.framework_run import FrameworkRun
from handspan.tracer.framework_spans.content import Content
from handspan.tracer.model_request import ModelRequest
from handspan.tracer.recorder import Recorder
from handspan.tracer.tool_run import ToolRun

if TYPE_CHECKING:
    from handspan.config.settings import Settings
    from handspan.payloads.measure.measurer import PayloadMeasurer

_UNREAD = snapshot.take(None)


class SpanBoundary(FrameworkRun):
    is_private = True

    def __init__(self, recorder: Recorder, spec: AgentSpec, content: Content) -> None:
        self.content = content
        self.first_call: Sequence[Content] = ()
        """The spans of its first model call."""
        self.last_call: Sequence[Content] = ()
        self.first_step: SpanBoundary | None = None
        """The first agent directly inside it, not in a tool."""
        self.last_step: SpanBoundary | None = None
        """The latest such agent, unless a model call of its own came after."""
        self.answers_for: SpanBoundary | None = None
        """The agent that was first asked, if control came to this one by handoffs."""
        self._is_briefed = False
        self.transfers_to: str | None = None
        """The agent to which one of its tools has passed control, until that one starts."""
        super().__init__(recorder, spec, None)
        self.head = self.scope
        """The scope of the agent with which its chain of handoffs began."""

    def rebrief(self, briefing: Any) -> None:
        super().rebrief(briefing)
        self._is_briefed = True

    def called(self, spans: Sequence[Content]) -> None:
        self.first_call = self.first_call or spans
        self.last_call, self.last_step = spans, None

    def ran(self, step: SpanBoundary) -> None:
        self.first_step = self.first_step or step
        self.last_step = step

    def _asked(self) -> Given | None:
        if self._is_briefed:
            return Given(snapshot.thaw(self.briefing), self.argument)
        own = self.content.read().briefing
        if own and self.kind != "handoff":
            return own
        called = next(filter(None, (span.read().briefing for span in self.first_call)), None)
        if called and (called.is_history or not own):
            # An inner agent's instructions, or a shared session, may say more.
            is_all = called.is_history or self.kind == "entry"
            return called if is_all else called._replace(partial=True)
        return own or (self.first_step._asked() if self.first_step else None)

    def _answered(self) -> Given | None:
        if self.result is not None:
            return Given(snapshot.thaw(self.result))
        if own := self.content.read().result:
            return own
        if self.last_step:
            return self.last_step._answered() if self.last_step.status == "ok" else None
        return next(filter(None, (span.read().result for span in self.last_call)), None)

    def record(self, measurer: PayloadMeasurer, settings: Settings) -> Boundary:
        is_refused = self.facts.get(attr.CONTRACT_FAILURE) == "invalid" and self.result is not None
        is_done = self.end_ns is not None and (self.status == "ok" or is_refused)
        asked, answered = self._asked(), self._answered() if is_done else None
        # A live check of this boundary looks into the briefings around it.
        if isinstance(outer := self.parent, SpanBoundary) and outer.briefing == _UNREAD:
            outer._hold(outer._asked())
        self._hold(asked)
        if answered and self.result is None:
            self.result = snapshot.take(answered.value)
        boundary = super().record(measurer, settings)
        if not asked or asked.partial or asked.cut:
            # Nothing is missing from what was not seen whole.
            boundary = replace(boundary, missing=(), lost=(), checked=())
        return replace(
            boundary,
            briefing=_as_given(boundary.briefing, asked),
            result=_as_given(boundary.result, answered),
            status="unfinished" if boundary.status == "ok" and not answered else boundary.status,
        )

    def _hold(self, asked: Given | None) -> None:
        if asked and not self._is_briefed:
            self.briefing, self.argument = snapshot.take(asked.value), asked.argument


def _as_given(payload: Payload | None, given: Given | None) -> Payload | None:
    if payload is None or given is None:
        return None
    if given.cut or given.partial:
        return replace(payload, cut=payload.cut or given.cut, partial=True)
    return payload


class SpanRequest(ModelRequest):
    """A model call that no client adapter saw. `spans` report it, the innermost first."""

    def __init__(
        self, recorder: Recorder, within: scope.Scope, spans: Sequence[Content], began: int
    ) -> None:
        super().__init__(recorder, within, None, None, began)
        self._spans = spans
        self.size += sum(span.size for span in spans)

    def record(self, measurer: PayloadMeasurer, settings: Settings) -> ModelCall:
        spans, self._spans = self._spans, ()
        readings = [span.read() for span in spans]
        for foreign in (reading.foreign for reading in readings):
            self.model = self.model or foreign.model
            self.provider = self.provider or foreign.provider
            self.stop_reason = self.stop_reason or foreign.stop_reason
            # Some frameworks give zeros for usage that they were not told.
            if self.usage.input is None and (foreign.input_tokens or foreign.output_tokens):
                self.usage = foreign.usage
                self.facts |= foreign.facts
        if told := next((r.exchange for r in readings if r.exchange and r.exchange.request), None):
            self.saw(told.request, told.unseen)
            is_whole = told.reply or self.facts[attr.STATUS] == "error"
            self.said(told.reply, () if is_whole else ["content"])
            self._keep_what_is_new()
        return super().record(measurer, settings)


class SpanToolRun(ToolRun):
    def __init__(
        self, recorder: Recorder, within: scope.Scope, name: str, content: Content, began: int
    ) -> None:
        super().__init__(recorder, within, name, None, content.text(attr.TOOL_CALL_ID), began)
        self._content = content
        self._error_type = content.error_type
        self.size += content.size

    def record(self, measurer: PayloadMeasurer, settings: Settings) -> ToolCall:
        foreign, given, returned, _ = self._content.read()
        if given:
            self._arguments = self._take(
                {given.argument: given.value} if given.argument else given.value
            )
        self._result = self._take(returned.value if returned else None)
        self._error_type = self._error_type or ("error" if foreign.failed else None)
        return super().record(measurer, settings)
