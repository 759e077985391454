"""OpenInference, the convention of Arize Phoenix and its instrumentors."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from handspan.conventions.content.conversation import flattened, messages_in, reply, request
from handspan.conventions.content.exchange import (
    Exchange,
    exchange_in,
    unseen_in,
    with_instructions,
)
from handspan.conventions.content.graphs import GRAPH_METADATA, graph_part
from handspan.conventions.content.sides import sides_of
from handspan.conventions.content.usage import UsageNames, reason_in
from handspan.conventions.content.values import NOTHING, Given, Sides, captured, first_of, parsed
from handspan.conventions.foreign_span import ForeignSpan
from handspan.conventions.messages import Message
from handspan.conventions.wire import WireSpan
from handspan.payloads import accessors

NAME = "openinference"
RANK = 2

_USAGE = UsageNames(
    model=("llm.response.model_name", "llm.model_name", "llm.request.model_name"),
    provider=("llm.provider", "llm.system"),
    input=("llm.token_count.prompt",),
    output=("llm.token_count.completion",),
    cached=("llm.token_count.prompt_details.cache_read",),
    written=("llm.token_count.prompt_details.cache_write",),
    reason=("llm.finish_reason", "gen_ai.response.finish_reasons"),
    asked=("llm.request.model_name",),
    input_audio=("llm.token_count.prompt_details.audio",),
    output_audio=("llm.token_count.completion_details.audio",),
    server=("server.address",),
    cost=("llm.cost.total",),
)
_INPUT, _OUTPUT = "input.value", "output.value"
_INSTRUMENTOR = "openinference.instrumentation."
_HANDOFF = "handoff to "
_ATTRIBUTE_LIMITS = (128, 10_000)
"""The default limits on a span's attribute count in OpenTelemetry and in OpenInference."""
_BEFORE_TASK = "by your manager.\n---\nTask:\n"
_AFTER_TASK = "\n---\nYou're helping your manager"
_PRINTED_ROLE = re.compile(r"""\brole=(['"])(.{1,200}?)\1 goal=""")
_PART, _CALL = "message_content", "tool_call.function"


def classify(wire: WireSpan) -> ForeignSpan | None:
    given = wire.attributes
    if not (kind := accessors.string(given.get("openinference.span.kind")).upper()):
        return None
    if kind == "LLM":
        foreign = _USAGE.read(given, ForeignSpan("model"), given.get(_OUTPUT))
        foreign.stop_reason = foreign.stop_reason or reason_in(given.get(_OUTPUT))
        return foreign
    if kind == "TOOL" and wire.name.startswith(_HANDOFF) and "tool.name" not in given:
        return ForeignSpan("handoff", accessors.name(wire.name.removeprefix(_HANDOFF)))
    if kind == "TOOL" and wire.name == "FinalAnswerTool":  # How smolagents gives a result.
        return ForeignSpan()
    if kind == "TOOL":
        call_id = accessors.name(first_of(given, "tool.id", "tool_call.id", "gen_ai.tool.call.id"))
        name = accessors.name(given.get("tool.name") or wire.name)
        return ForeignSpan("tool", name, tool_call_id=call_id or None)
    if kind in ("AGENT", "CHAIN") and _is_langchain(wire):
        return _langchain(wire, kind)
    return _agent(wire) if kind == "AGENT" else ForeignSpan()


def _agent(wire: WireSpan) -> ForeignSpan:
    given = wire.attributes
    named = first_of(given, "agent.name", "gen_ai.agent.name", "graph.node.name", "graph.node.id")
    has_content = _INPUT in given or _OUTPUT in given
    is_openai = wire.scope.endswith("openai_agents")
    # The OpenAI Agents SDK's whole trace has this kind too.
    if not named and (is_openai or wire.name == "Agent workflow"):
        return ForeignSpan()
    # CrewAI's spans are named for the agent and then for its task, which may be a user's text.
    title = wire.name.partition(".")[0] if wire.name.endswith("._execute_core") else wire.name
    if not named and wire.name == "Task._execute_core":  # Earlier ones are named for the class.
        title = _role(given) or title
    if "smolagents.max_steps" in given:
        title = title.removesuffix(".run")
    foreign = ForeignSpan("agent", accessors.name(named or title))
    foreign.is_function = has_content and not wire.scope.startswith(_INSTRUMENTOR)
    # Elsewhere this attribute only draws a graph, and tells of no transfer.
    if is_openai or (not has_content and given.get("graph.node.id") == named):
        foreign.sender = accessors.name(given.get("graph.node.parent_id")) or None
    return _USAGE.read(given, foreign)


def _role(given: Mapping[str, Any]) -> str:
    """Returns the role of a CrewAI task's agent. A task that failed has it only in its input."""
    if role := accessors.string(accessors.mapping(parsed(given.get(_OUTPUT))).get("agent")):
        return role
    agent = accessors.mapping(parsed(given.get(_INPUT))).get("agent")
    if printed := _PRINTED_ROLE.search(accessors.string(agent)):
        return printed[2].replace("\\n", " ")
    return accessors.string(accessors.mapping(agent).get("role"))


def _is_langchain(wire: WireSpan) -> bool:
    """Console output and Phoenix's exports name no scope, so there the metadata must tell."""
    if wire.scope:
        return wire.scope.endswith("langchain")
    return graph_part(wire.name, _metadata(wire)) is not None


def _metadata(wire: WireSpan) -> dict[str, Any]:
    """Returns a span's metadata, which Phoenix's API gives as dotted attributes."""
    dotted = {key: wire.attributes.get(f"metadata.{key}") for key in GRAPH_METADATA}
    return dotted | accessors.mapping(parsed(wire.attributes.get("metadata")))


def _langchain(wire: WireSpan, kind: str) -> ForeignSpan:
    """Classifies a LangChain span. Its AGENT kind only means that the name contains "agent"."""
    if part := graph_part(wire.name, _metadata(wire)):
        return part
    if kind == "AGENT":
        return ForeignSpan("agent", accessors.name(wire.name), is_tentative=True)
    return ForeignSpan()


def content(wire: WireSpan, foreign: ForeignSpan) -> Sides:
    if foreign.role == "handoff":
        return NOTHING
    if foreign.role == "model":
        asked, answered = _messages(wire, "input"), _messages(wire, "output")
        if not asked and not answered:
            asked, answered, _ = exchange(wire)
        return request(asked), reply(answered)
    went_in, came_out = wire.attributes.get(_INPUT), wire.attributes.get(_OUTPUT)
    is_partial = False
    if foreign.role == "agent" and not foreign.is_function:
        is_partial = _is_crew_task(went_in) and not _description(came_out)
        went_in, came_out = _task(went_in, came_out), _answer(came_out)
    briefing, result = sides_of(foreign, went_in, came_out)
    if briefing and is_partial:
        briefing = briefing._replace(partial=True)
    is_text = wire.attributes.get("output.mime_type") == "text/plain"
    if foreign.is_function and is_text and (came_out == "" or (result and came_out != "null")):
        result = Given(None if came_out == "None" else came_out)
    return briefing, result


def exchange(wire: WireSpan) -> Exchange:
    given = wire.attributes
    asked, answered = _messages(wire, "input"), _messages(wire, "output")
    if not asked:
        return exchange_in(given.get(_INPUT), given.get(_OUTPUT))
    tools = (tool.get("tool.json_schema") for tool in flattened(given, "llm.tools."))
    parameters = accessors.mapping(parsed(given.get("llm.invocation_parameters")))
    unseen = unseen_in(parameters, tools)
    if not any(message.role == "system" for message in asked):
        asked = with_instructions(first_of(parameters, "system", "instructions"), asked)
    # Past its limit of attributes, an SDK drops the oldest: the first messages.
    if "llm.input_messages.0.message.role" not in given or len(given) in _ATTRIBUTE_LIMITS:
        unseen += ("content",)
    return Exchange(asked, answered, unseen)


def _task(value: Any, output: Any) -> Any:
    """Picks the task out of a framework method's parameters, all of which instrumentors record."""
    given = accessors.mapping(value := parsed(value))
    if "max_steps" in given and "task" in given:  # smolagents
        more = given.get("additional_args")
        return {"task": _out_of_template(given["task"]), **accessors.mapping(more)}
    if _is_crew_task(given):
        context = {"context": given["context"]} if captured(given["context"]) else {}
        return _description(output) | context or None
    return value


def _out_of_template(task: Any) -> Any:
    """Returns a manager's own words, which smolagents puts in a template for its managed agent."""
    before, _, rest = accessors.string(task).partition(_BEFORE_TASK)
    own, after, _ = rest.rpartition(_AFTER_TASK)
    return own if after and before.count("\n") == 1 else task


def _is_crew_task(parameters: Any) -> bool:
    return {"agent", "context"} <= accessors.mapping(parsed(parameters)).keys()


def _description(output: Any) -> dict[str, Any]:
    """Returns a CrewAI task's own words, which its span has only in the output."""
    said = accessors.mapping(parsed(output))
    parts = {"task": said.get("description"), "expected_output": said.get("expected_output")}
    return {name: text for name, text in parts.items() if accessors.string(text)}


def _answer(value: Any) -> Any:
    given = accessors.mapping(opened := parsed(value))
    if "raw" in given and "agent" in given:  # CrewAI
        return given.get("json_dict") or given.get("pydantic") or given["raw"]
    if "author" in given and "parts" in accessors.mapping(given.get("content")):  # Google ADK
        return {"role": "model", **given["content"]}
    return opened


def _messages(wire: WireSpan, side: str) -> list[Message]:
    return messages_in(
        [
            {
                "role": item.get("message.role"),
                "content": item.get("message.content")
                or [
                    {"type": part.get(f"{_PART}.type"), "text": part.get(f"{_PART}.text")}
                    for part in flattened(item, "message.contents.")
                ],
                "tool_call_id": item.get("message.tool_call_id"),
                "tool_calls": [
                    {
                        "id": call.get("tool_call.id"),
                        "name": call.get(f"{_CALL}.name"),
                        "arguments": call.get(f"{_CALL}.arguments", "{}"),
                    }
                    for call in flattened(item, "message.tool_calls.")
                ],
            }
            for item in flattened(wire.attributes, f"llm.{side}_messages.")
        ]
    )
