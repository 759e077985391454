"""Pydantic AI: a span of ours for each run, tool and model request.

Its own instrumentation is left as the program set it. Switched on for us, it would call the
program's serialisers and templates, put baggage into requests, and show in `RunContext`.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from handspan.model import attributes as attr
from handspan.tracer.capture.introspection import is_instance, name_of, stored_attribute
from handspan.tracer.context import scope
from handspan.tracer.exchange import arguments_json
from handspan.tracer.framework_spans import Opening, Processor, Tee, entering
from handspan.tracer.guard import guarded
from handspan.tracer.integrations.invalid_output import is_validation_error
from handspan.tracer.integrations.patcher import Args, Kwargs, Patcher
from handspan.tracer.integrations.sources import constructing, source_of

_DETAILS = ("cache_write_1h_tokens", "input_audio_tokens", "output_audio_tokens")
_INPUT = "gen_ai.input.messages"
_ROLES = {"system-prompt": "system", "user-prompt": "user", "text": "assistant"}
_PAUSES = ("CallDeferred", "ApprovalRequired")

_spans = Processor("pydantic-ai")


@dataclass
class _Run:
    agent: Tee
    stream: Tee | None = None
    """The model request that is being streamed, which its reader's task opens."""
    is_typed: bool = False
    """Whether its model was asked for structured output."""


_runs: dict[object, _Run] = {}
"""The runs under way, by their ids."""
_raised: WeakValueDictionary[int, Exception] = WeakValueDictionary()
"""The failures of output that have ended a run. They may go on to end the runs around it."""


def install(patcher: Patcher) -> None:
    # These return before the run begins. With a frame of ours under it, `run_sync` could not find
    # the variable that names its agent.
    for name in ("AbstractAgent.run", "AbstractAgent.run_stream", "AgentRunEvents.__init__"):
        patcher.wrap("pydantic_ai.agent.abstract", name, entering)
    patcher.wrap("pydantic_ai.agent", "Agent.__init__", constructing)
    patcher.wrap("pydantic_ai.agent", "_run_lifecycle_hooks", _running)
    patcher.wrap_decorated("pydantic_ai._run_context", "run_step_scope", "func", _stepping)
    patcher.wrap("pydantic_ai.tool_manager", "ToolManager.execute_tool_call", _calling_tool)
    patcher.wrap("pydantic_ai._agent_graph", "model_request", _requesting)
    patcher.wrap("pydantic_ai._agent_graph", "model_request_stream", _streaming)


@asynccontextmanager
async def _running(wrapped: Any, _: Any, args: Args, kwargs: Kwargs) -> AsyncIterator[Any]:
    """The body of `async with agent.run_stream(...)` is the caller's, so no scope is entered."""
    key, span = _begin(args) or (None, None)
    try:
        async with wrapped(*args, **kwargs) as lifecycle:
            yield lifecycle
        if span:
            _keep_output(span, kwargs)
    except Exception as error:
        if span:
            span.fail(error)
            _note_invalid_output(_runs.get(key), error)
        raise
    finally:
        if span:
            _runs.pop(key, None)
            span.end()


@guarded("record a run of Pydantic AI")
def _begin(args: Args) -> tuple[Any, Tee] | None:
    context = args[1]
    if context.realtime:
        return None
    asked = _messages(context.messages)
    if context.prompt is not None:
        asked.append({"role": "user", "parts": _content(context.prompt)})
    agent = context.agent
    span = _spans.own(Opening("agent", agent.name or "", source_of(agent)), {_INPUT: asked})
    _runs[context.run_id] = _Run(span)
    return context.run_id, span


@guarded("record a run of Pydantic AI")
def _keep_output(span: Tee, hooks: Kwargs) -> None:
    if span.boundary and hooks["result_ready"]():
        span.boundary.keep(hooks["build_result"]().output)


@guarded("record a run of Pydantic AI")
def _note_invalid_output(run: _Run | None, error: Exception) -> None:
    kind = name_of(type(error))
    if kind == "OutputRetriesExceeded":
        failure = "retries-exhausted"
    elif kind == "UnexpectedModelBehavior" and is_validation_error(error.__cause__):
        failure = "invalid"  # A streamed answer is not tried again.
    else:
        return
    if id(error) not in _raised and run and run.is_typed and run.agent.boundary:
        run.agent.boundary.facts[attr.CONTRACT_FAILURE] = failure
    _raised[id(error)] = error


@guarded("record a run of Pydantic AI")
def _note_output_mode(call: Kwargs) -> None:
    if run := _run_of(call.get("run_context")):
        run.is_typed = call["request_context"].model_request_parameters.output_mode != "text"


def _run_of(context: Any) -> _Run | None:
    return _runs.get(stored_attribute(context, "run_id", None))


def _stepping(wrapped: Any, _: Any, args: Args, kwargs: Kwargs) -> Iterator[None]:
    """Enters a run's scope for each of its steps, whichever task takes that step."""
    run, here = _run_of(args[0] if args else None), scope.current()
    inside = run and (run.stream or run.agent).scope
    if not (run and inside) or (here and not run.stream and here.boundary is inside.boundary):
        yield from wrapped(*args, **kwargs)
        return
    with scope.forced(inside):
        yield from wrapped(*args, **kwargs)


async def _calling_tool(wrapped: Any, _: Any, args: Args, kwargs: Kwargs) -> Any:
    if (span := _begin_tool(args[0] if args else kwargs.get("validated"))) is None:
        return await wrapped(*args, **kwargs)
    with span.entered():
        try:
            result = await wrapped(*args, **kwargs)
        except BaseException as error:
            if name_of(type(error)) in _PAUSES or not is_instance(error, Exception):
                span.drop()
            raise
        is_wrapped = name_of(type(result)) == "ToolReturn"
        returned = stored_attribute(result, "return_value", None) if is_wrapped else result
        span.note({"gen_ai.tool.call.result": returned})
        return result


@guarded("record a tool call")
def _begin_tool(validated: Any) -> Tee | None:
    call = validated.call
    if validated.tool and validated.tool.tool_def.kind == "output":
        return None
    given = {attr.TOOL_CALL_ID: call.tool_call_id, "gen_ai.tool.call.arguments": call.args}
    return _spans.own(Opening("tool", call.tool_name), given)


async def _requesting(wrapped: Any, _: Any, args: Args, kwargs: Kwargs) -> Any:
    _note_output_mode(kwargs)
    with _spans.own(Opening("model")).entered() as span:
        response = None
        try:
            return (response := await wrapped(*args, **kwargs))
        finally:
            _note_exchange(span, kwargs, lambda: response)


@asynccontextmanager
async def _streaming(wrapped: Any, _: Any, args: Args, kwargs: Kwargs) -> AsyncIterator[Any]:
    _note_output_mode(kwargs)
    span, run, stream = _spans.own(Opening("model")), _run_of(kwargs.get("run_context")), None
    if run:
        run.stream = span
    try:
        async with wrapped(*args, **kwargs) as stream:
            yield stream
    except Exception as error:
        span.fail(error)
        raise
    finally:
        if run and run.stream is span:
            run.stream = None
        _note_exchange(span, kwargs, lambda: stream and stream.get())
        span.end()


@guarded("record a model call")
def _note_exchange(span: Tee, call: Kwargs, get_response: Any) -> None:
    if span.scope is None or span.step is None or span.scope.model_calls:
        return  # A client adapter has recorded the very request that was sent.
    request = call["request_context"]
    parameters = request.model_request_parameters
    instructions = [{"content": part.content} for part in parameters.instruction_parts or ()]
    tools = [
        {"name": tool.name, "description": tool.description, "schema": tool.parameters_json_schema}
        for tool in (*parameters.function_tools, *parameters.output_tools)
    ]
    told = [{"content": arguments_json({"tools": tools})}] if tools else []
    told += [{"type": "server_tool"}] if parameters.native_tools else []
    system = [{"role": "system", "parts": parts} for parts in (told, instructions) if parts]
    span.note({_INPUT: [*system, *_messages(request.messages)]})
    if (response := get_response()) is not None:
        parts = [part for message in _messages([response]) for part in message["parts"]]
        span.note(
            {
                "gen_ai.output.messages": [{"role": "assistant", "parts": parts}],
                "gen_ai.response.finish_reasons": response.finish_reason,
                "gen_ai.response.model": response.model_name,
                "gen_ai.provider.name": response.provider_name,
                "gen_ai.usage.input_tokens": response.usage.input_tokens,
                "gen_ai.usage.output_tokens": response.usage.output_tokens,
                "gen_ai.usage.cache_read.input_tokens": response.usage.cache_read_tokens,
                "gen_ai.usage.cache_creation.input_tokens": response.usage.cache_write_tokens,
                "server.address": getattr(response, "provider_url", None),
                **{f"gen_ai.usage.details.{n}": getattr(response.usage, n, None) for n in _DETAILS},
            }
        )


def _messages(messages: Any) -> list[dict[str, Any]]:
    """Returns messages in the form of the GenAI conventions, one for each part."""
    return [
        _message(part, "assistant" if message.kind == "response" else "user")
        for message in messages
        for part in message.parts
        if part.part_kind != "instruction-baseline"
    ]


def _message(part: Any, role: str) -> dict[str, Any]:
    kind, parts = part.part_kind, []
    if kind in _ROLES:
        role, parts = _ROLES[kind], _content(part.content)
    elif kind == "tool-call":
        called = {"id": part.tool_call_id, "name": part.tool_name, "arguments": part.args or {}}
        parts = [{"type": "tool_call", **called}]
    elif kind == "tool-return":
        parts = [{"type": "tool_call_response", "id": part.tool_call_id, "result": part.content}]
    other = "server_tool" if kind.startswith("builtin-") else kind
    return {"role": role, "parts": parts or [{"type": other}]}


def _content(content: Any) -> list[dict[str, Any]]:
    items = content if type(content) in (list, tuple) else [content]
    return [{"content": item} if is_instance(item, str) else {"type": "file"} for item in items]
