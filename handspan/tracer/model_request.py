"""One request to a model while it is under way: a row of `model_calls`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from opentelemetry import trace

from handspan.conventions.history import HistoryWriter
from handspan.conventions.list_prices import load_prices
from handspan.conventions.messages import Message
from handspan.conventions.messages.flat import Said
from handspan.conventions.prices import cost_of, own_price_facts
from handspan.model import attributes as attr
from handspan.model.records import Earlier, ModelCall, Status
from handspan.model.usage import Usage
from handspan.tracer.capture import snapshot
from handspan.tracer.capture.locations import user_frames
from handspan.tracer.capture.messages import Copy, joined
from handspan.tracer.context import scope
from handspan.tracer.context.open_span import SpanInRun
from handspan.tracer.exchange import Answer, AskedFormat, AskedTool
from handspan.tracer.guard import guarded, swallow
from handspan.tracer.recorder import Recorder

if TYPE_CHECKING:
    from handspan.config.settings import Settings
    from handspan.payloads.measure.measurer import PayloadMeasurer

_MESSAGE_BYTES = 200


class ModelRequest(SpanInRun):
    """Set the attributes that become known, then `end` it. What stays None is unknown."""

    span_kind = trace.SpanKind.CLIENT

    def __init__(
        self,
        recorder: Recorder,
        within: scope.Scope | None,
        model: str | None,
        provider: str | None,
        began: int | None = None,
    ) -> None:
        self.is_private = within is not None and within.is_private
        # Done before the span starts, so that the import does not count in its duration.
        self._is_priced_here = _prepare_prices(recorder)
        super().__init__(recorder, f"chat {model or ''}".rstrip(), within, began)
        self.model = model
        self.provider = provider
        self.usage = Usage()
        self.stop_reason: str | None = None
        self.answered_by: str | None = None
        """The model that the reply names, where the request may name an alias."""
        self.calls_of_no_tool: Sequence[str] = ()
        """The ids of the reply's tool calls that start an agent, if the adapter knows by now."""
        self.facts: dict[str, Any] = {}
        self._schemas: snapshot.Snapshot | None = None
        self._request: list[Said | Earlier] | None = None
        self._reply: list[Said] = []
        self._unseen: set[str] = set()
        self._measured: dict[str, Any] | None = None
        if within is not None:
            within.model_calls += 1

    def ask(self, asked: AskedFormat | None, tools: Sequence[AskedTool] = ()) -> None:
        """Notes the form that the answer is asked to take, and the tools on offer."""
        strict = {tool.name: tool.schema for tool in tools if tool.strict}
        if asked or strict:
            self._schemas = snapshot.take([asked.schema if asked else None, strict])
            self.size += len(self._schemas)
            for frame in user_frames():
                self.facts[attr.CALLER] = frame.source
        if asked:
            self.facts[attr.FORMAT_FIELD] = asked.field
        if asked and asked.strict:
            self.facts[attr.STRICT] = True
        if loose := tuple(tool.name for tool in tools if not tool.strict):
            self.facts[attr.LOOSE_TOOLS] = loose

    def saw(self, messages: Iterable[Message | Copy], unseen: Iterable[str] = ()) -> None:
        """Notes all that the model is given: its instructions as a `system` message, then the rest.

        Give the whole request every time, as `conventions.messages.dialects` reads it: only what
        is new to the run is kept and measured. `unseen` names, from `attr.UNSEEN_KINDS`, what the
        model knows besides, such as a history or tools on the server. Images and other parts that
        are not text are noted without being named.
        """
        self._unseen.update(unseen)
        self._request = [*joined(messages, self._unseen)]

    def said(self, messages: Iterable[Message | Copy], unseen: Iterable[str] = ()) -> None:
        """Notes the reply, before `end`. Its tool calls get their records without further ado.

        Each is given the result that a later request holds for it. An adapter that sees the tool
        run can say more with `tool_run.ToolRun`.
        """
        self._unseen.update(unseen)
        self._reply = joined(messages, self._unseen)

    def _keep_what_is_new(self) -> None:
        """Replaces messages that earlier calls hold with references to those calls.

        It runs as the call ends, so that no call points at one that is never recorded.
        """
        request = cast("list[Said]", self._request or [])
        if self.run_state.history is None:
            self.run_state.history = HistoryWriter()
        keys = (list(map(hash, side)) for side in (request, self._reply))
        plan = self.run_state.history.plan(self.span_id, *keys)
        self._request = [request[e] if isinstance(e, int) else e for e in plan] or None
        new = (said for said in (*(self._request or ()), *self._reply) if isinstance(said, Said))
        self.size += sum(len(said.value) + _MESSAGE_BYTES for said in new)

    def _messages(self, measurer: PayloadMeasurer) -> dict[str, Any]:
        from handspan.tracer.pipeline.measuring import message_of

        if self._measured is None and self.end_ns is not None:
            asked = (
                e if isinstance(e, Earlier) else message_of(e, measurer)
                for e in self._request or ()
            )
            self._measured = {
                "request": tuple(asked) or None,
                "reply": tuple(message_of(said, measurer) for said in self._reply),
                "unseen": tuple(sorted(self._unseen)),
            }
            self._request, self._reply = None, []
        return self._measured or {}

    def hear(self, answer: Answer) -> None:
        # Some compatible servers send zeros in place of figures that they do not have.
        if answer.usage.input or answer.usage.output or answer.usage.extra:
            self.usage = answer.usage
        if answer.id:
            self.facts[attr.RESPONSE_ID] = answer.id
        self.answered_by = answer.model
        self.stop_reason = "refusal" if answer.refused else answer.stop_reason

    def end(self, status: Status = "ok", error_type: str | None = None) -> None:
        """Ends the call and queues it for the worker. Later calls of `end` do nothing."""
        try:
            if self.end_ns is None:
                self.facts[attr.STATUS] = status
                if error_type:
                    self.facts[attr.ERROR_TYPE] = error_type
                if self._request or self._reply:
                    self._keep_what_is_new()
                self.stop_clock()
                self.recorder.worker.closed(self)
        except BaseException as error:
            swallow("record a model call", error)

    def record(self, measurer: PayloadMeasurer, settings: Settings) -> ModelCall:
        spanned = self.spanned(self.run)
        known = {attr.STATUS: "unfinished"} | self.facts | self.usage.facts()
        if self.answered_by:
            known[attr.RESPONSE_MODEL] = self.answered_by
        if self.usage.input is not None:
            known |= own_price_facts(settings.prices, self.model, self.provider, known)
            if not self._is_priced_here:
                known[attr.PRICE_PENDING] = True
        call = ModelCall(
            **spanned,
            boundary_id=self.parent_id,
            model=self.model or self.answered_by,
            provider=self.provider,
            **self.usage.totals(),
            stop_reason=self.stop_reason,
            **self._messages(measurer),
            facts=known | self.schemas(measurer),
        )
        return replace(call, cost_usd=cost_of(call)) if self._is_priced_here else call

    def schemas(self, measurer: PayloadMeasurer) -> dict[str, str]:
        from handspan.tracer.pipeline.measuring import schema_facts

        return schema_facts(self._schemas, keep_text=measurer.key is None) if self._schemas else {}


@guarded("load the price table")
def _prepare_prices(recorder: Recorder) -> bool:
    """Whether this process prices its calls: only if their spans go out live, past the store.

    The import is made here, on the program's thread. Made on the worker's, it would show the
    program half-loaded modules that both use, such as its HTTP client.
    """
    if recorder.tracer() is None and not recorder.exports:
        return False
    load_prices()
    return True
