"""CrewAI's events about tools and models. Those of one call are all emitted in its context."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

from handspan.conventions.messages.dialects import Json, object_in, objects_in, string_in
from handspan.conventions.vendor_usage import count_in
from handspan.tracer import recorder
from handspan.tracer.capture.introspection import instance_dict, is_instance, name_of
from handspan.tracer.exchange import arguments_json
from handspan.tracer.guard import guarded
from handspan.tracer.integrations import tool_use
from handspan.tracer.integrations.chat_call import ChatCall, plain
from handspan.tracer.integrations.crew_ai.runs import DOING
from handspan.tracer.integrations.patcher import Args, Kwargs
from handspan.tracer.integrations.tracking import named

_calling: ContextVar[LlmCall | None] = ContextVar("handspan.crewai.llm", default=None)


def emitting(wrapped: Any, _: Any, args: Args, kwargs: Kwargs) -> Any:
    _hear(instance_dict(named(("source", "event"), args, kwargs).get("event")))
    return wrapped(*args, **kwargs)


@guarded(DOING)
def _hear(event: Json) -> None:
    kind = string_in(event.get("type"))
    if kind == "tool_usage_started" and (user := tool_use.open_boundary()):
        tool_use.ToolUse(user, event["tool_name"], event["tool_args"]).enter()
    elif kind in ("tool_usage_finished", "tool_usage_error") and (tool := tool_use.current.get()):
        if tool.name == event["tool_name"]:
            tool.keep(event.get("output"))
            tool.end(_failure_in(event))
    elif kind in ("llm_call_completed", "llm_call_failed") and (call := _calling.get()):
        _calling.set(None)
        call.keep(event)
        call.close()


def _failure_in(event: Json) -> str | None:
    if is_instance(error := event.get("error"), BaseException):
        return name_of(type(error))
    return None if error is None and event.get("failure") is None else "ToolFailure"


def announcing(wrapped: Any, llm: Any, args: Args, kwargs: Kwargs) -> Any:
    """Takes a request before it becomes an event, in which nested values are only a `repr`."""
    _begin(llm, named(("messages", "tools"), args, kwargs))
    return wrapped(*args, **kwargs)


@guarded(DOING)
def _begin(llm: Any, request: Json) -> None:
    if unended := _calling.get():
        unended.pause()
    if recording := recorder.current():
        _calling.set(call := LlmCall(recording, instance_dict(llm), request))
        call.enter()


class LlmCall(ChatCall):
    """A call of a provider whose own client we do not see: Gemini, Bedrock, Azure and others."""

    def __init__(self, recording: recorder.Recorder, llm: Json, request: Json) -> None:
        messages = request["messages"]
        if string_in(messages) is not None:
            messages = [{"role": "user", "content": messages}]
        body = {"model": llm.get("model"), "messages": messages, "tools": request.get("tools")}
        super().__init__(recording, body)
        self._provider = string_in(llm.get("provider")) or "crewai"

    def finish(self, error: BaseException | None) -> None:
        event, call = self.outcome, self.record(self._provider, streamed=False)
        if event["type"] == "llm_call_failed":
            call.stopped(LLMCallFailedError())
            return
        said = plain(event["response"])
        calls = [each for each in map(_tool_call, objects_in(said)) if each["function"]["name"]]
        text = said if calls or type(said) is str else arguments_json(said)
        message = {"tool_calls": calls} if calls else {"content": text}
        reason = (event.get("finish_reason") or "stop").lower()
        choice = {"message": message, "finish_reason": reason}
        call.hear({"choices": [choice], "usage": _usage(object_in(event.get("usage")))})


class LLMCallFailedError(Exception):
    """Stands for the provider's exception, of which the event has only the text."""


def _tool_call(part: Json) -> Json:
    """Reads a tool call as OpenAI, Gemini or Bedrock writes it."""
    inner = object_in(part.get("function")) or object_in(part.get("function_call")) or part
    arguments: Any = next(filter(None, map(inner.get, ("arguments", "args", "input"))), {})
    text = string_in(arguments) or arguments_json(arguments)
    call_id = part.get("id") or part.get("toolUseId")
    return {"id": call_id, "function": {"name": inner.get("name"), "arguments": text}}


def _usage(usage: Json) -> Json:
    def total(*names: str) -> int:
        return sum(count_in(usage.get(name)) or 0 for name in names)

    # Bedrock's count of the input leaves out what its cache gave or took.
    bedrock = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
    hourly = (each for each in objects_in(usage.get("cacheDetails")) if each.get("ttl") == "1h")
    for_an_hour = sum(count_in(each.get("inputTokens")) or 0 for each in hourly)
    return {
        "prompt_tokens": total("prompt_tokens") or total("prompt_token_count") or total(*bedrock),
        "completion_tokens": total("completion_tokens") or total("outputTokens"),
        "prompt_tokens_details": {
            "cached_tokens": usage.get("cached_prompt_tokens", usage.get("cacheReadInputTokens")),
            "cache_write_tokens": usage.get("cacheWriteInputTokens"),
            "cache_creation_token_details": {"ephemeral_1h_input_tokens": for_an_hour},
        },
    }
