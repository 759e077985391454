"""Tool runs and model calls inside a graph.

A tool that runs an agent or transfers to one is recorded as that agent's boundary, and any other
as a tool call. A model call is recorded here only when no client adapter saw it.
"""

from __future__ import annotations

from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from handspan.config.clock import time
from handspan.conventions.vendor_usage import langchain_counts, langchain_usage
from handspan.model import attributes as attr
from handspan.tracer import tool_run
from handspan.tracer.capture.introspection import instance_dict, is_instance, name_of
from handspan.tracer.context import scope
from handspan.tracer.exchange import Answer
from handspan.tracer.guard import guarded
from handspan.tracer.integrations.lang_graph import messages, payloads, values
from handspan.tracer.integrations.lang_graph.layout import user_place
from handspan.tracer.integrations.lang_graph.tracker import CallTracker, active
from handspan.tracer.model_request import ModelRequest
from handspan.tracer.open_boundary import OpenBoundary

_STOP_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")


class ToolRun(CallTracker):
    @classmethod
    def begin(cls, tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolRun | None:
        given = args[0] if args else kwargs.get("tool_input")
        return cls(tool, kwargs.get("tool_call_id"), given) if active.get() else None

    def __init__(self, tool: Any, call_id: str | None, given: Any) -> None:
        self.name: str = tool.name
        self._outer, self._tool, self._call_id = active.get(), tool, call_id
        self._scope = scope.current()
        self._agents = 0
        self._waiting: OpenBoundary | None = None
        self._began = time.perf_counter_ns()
        self._arguments = None if call_id else values.copied(given)
        """The tool's arguments.

        None means the model's own, which lack the injected state and so on.
        """

    @property
    def source(self) -> str | None:
        tool = self._tool
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
        return user_place(function or type(tool)._run)

    def started(self, delegation: OpenBoundary) -> None:
        self._agents += 1
        if self._call_id:
            delegation.facts[attr.TOOL_CALL_ID] = self._call_id
        if waiting := self._waiting:
            self._waiting = None
            waiting.close()

    def takes(self, delegation: OpenBoundary) -> bool:
        """Whether the tool takes over ending this delegation, which it does for its only agent.

        The sender receives the tool's return value, so the boundary stays open until then.
        """
        if self._agents == 1 and delegation.within is self._scope:
            self._waiting = delegation
        return self._waiting is delegation

    def finish(self, error: BaseException | None) -> None:
        if not self._agents:
            self._record_call(error)
        # Keeps `takes` from holding open an agent whose stream outlives the tool.
        self._agents += 1
        if (delegation := self._waiting) is None:
            return
        try:
            if error is None and (returned := _for_the_model(self.outcome)) is not None:
                delegation.keep(returned)
        finally:
            delegation.close()

    def _record_call(self, error: BaseException | None) -> None:
        output, recorder = self.outcome, self._outer[0].recorder
        is_transfer = any(map(payloads.targets_of, payloads.commands_in(output)))
        if is_transfer or isinstance(error, GraphBubbleUp):
            return
        call = tool_run.ToolRun(
            recorder, self._scope, self.name, self._arguments, self._call_id, began=self._began
        )
        if error is not None:
            call.fail(name_of(type(error)))
        elif is_instance(output, ToolMessage) and output.status == "error":
            call.fail("ToolException", payloads.text_of(output.content))
        else:
            call.end(_for_the_model(output))


def _for_the_model(output: Any) -> Any:
    if is_instance(output, Command):
        messages = dict(payloads.update_in(output)).get("messages")
        output = messages[-1] if payloads.is_chat(messages) and messages else None
    if is_instance(output, ToolMessage):
        return payloads.text_of(output.content) if output.status == "success" else None
    return payloads.plain(output)


class ModelRun(CallTracker):
    @classmethod
    def begin(cls, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ModelRun | None:
        within = scope.current()
        if not active.get() or not within or cls.current():
            return None
        given = args[0] if args else kwargs.get("messages", kwargs.get("input"))
        return cls(within, model, messages.listed(given), kwargs)

    def __init__(
        self, within: scope.Scope, model: Any, given: list[Any], options: dict[str, Any]
    ) -> None:
        self._given, self._options = given, options
        self._answer = Answer()
        self._outer, self._within, self._model = active.get(), within, model
        self._calls_before = within.model_calls
        self._began = time.perf_counter_ns()
        self._usage: dict[str, int] = {}
        self._metadata: dict[str, Any] = {}
        self._is_cached = False

    @guarded("read a model's reply")
    def keep_piece(self, piece: Any) -> None:
        if self._within.model_calls != self._calls_before:
            return
        messages.add_to(self._answer, piece)
        self._metadata |= getattr(piece, "response_metadata", None) or {}
        usage = getattr(piece, "usage_metadata", None) or {}
        # LangChain's own cache marks a reply that cost no request in this way.
        self._is_cached |= usage.get("total_cost") == 0
        for name, count in langchain_counts(usage).items():
            if type(count) is int:
                self._usage[name] = self._usage.get(name, 0) + count

    def finish(self, error: BaseException | None) -> None:
        for generation in getattr(self.outcome, "generations", ())[:1]:
            self.keep_piece(generation.message)
        if self._within.model_calls != self._calls_before or self._is_cached:
            return
        model, metadata, usage = self._model, self._metadata, self._usage
        names = (
            metadata.get("model_name"),
            *map(instance_dict(model).get, ("model_name", "model")),
        )
        name = next((name for name in names if type(name) is str), None)
        request = ModelRequest(
            self._outer[0].recorder, self._within, name, metadata.get("model_provider"), self._began
        )
        # Undo the count: a concurrent call would conclude that a client adapter recorded it.
        self._within.model_calls -= 1
        unseen = messages.unseen_of(model, self._options)
        request.saw(messages.request_of(self._given, self._options), unseen)
        request.said([self._answer.message], ["content"] if error and self._answer.pieces else ())
        request.usage = langchain_usage(usage)
        if reason := next(filter(None, map(metadata.get, _STOP_KEYS)), None):
            request.stop_reason = str(reason).lower()
        if error is None or isinstance(error, GeneratorExit):
            request.end("ok" if error is None else "unfinished")
        else:
            request.end("error", type(error).__name__)
