"""The OpenTelemetry GenAI conventions, with the attributes and events of their earlier versions."""

from __future__ import annotations

from typing import Any

from handspan.conventions.content import conversation
from handspan.conventions.content.conversation import every_message, flattened, messages_in
from handspan.conventions.content.exchange import Exchange, unseen_in, with_instructions
from handspan.conventions.content.sides import sides_of
from handspan.conventions.content.usage import UsageNames, stop_reason
from handspan.conventions.content.values import (
    NOTHING,
    Given,
    Sides,
    arguments,
    captured,
    first_of,
    parsed,
    tool_output,
)
from handspan.conventions.foreign_span import ForeignSpan
from handspan.conventions.messages import Message
from handspan.conventions.wire import WireSpan
from handspan.model import attributes as attr
from handspan.model.spans import FINISH_REASONS, OPERATION
from handspan.payloads import accessors

NAME = "genai"
RANK = 8

USAGE = UsageNames(
    model=("gen_ai.response.model", "gen_ai.request.model"),
    provider=("gen_ai.provider.name", "gen_ai.system"),
    input=("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    output=("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    cached=("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
    written=(
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
    ),
    reason=(FINISH_REASONS, "gen_ai.completion.0.finish_reason"),
    asked=("gen_ai.request.model",),
    written_1h=(
        "anthropic.usage.cache_creation.ephemeral_1h_input_tokens",
        "gen_ai.usage.details.cache_write_1h_tokens",
        "gen_ai.usage.details.ephemeral_1h_input_tokens",
    ),
    input_audio=("gen_ai.usage.details.input_audio_tokens",),
    output_audio=("gen_ai.usage.details.output_audio_tokens",),
    server=(attr.SERVER, "gen_ai.openai.api_base"),
)

UNNAMED = "Strands Agents"
"""What Strands calls every agent that was given no name."""

_AGENT_NAME = "gen_ai.agent.name"
_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
_INFERENCE = ("chat", "generate_content", "text_completion", "completion")
_BLOCK_KEYS = ("text", "toolUse", "toolResult", "reasoningContent", "image", "document")
_SUM_OF_TOOLS = "(merged tools)"
"""The ADK's span for all the tools of one turn, each of which has its own."""
_CHOICE = "gen_ai.choice"
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def classify(wire: WireSpan) -> ForeignSpan | None:
    given = wire.attributes
    operation = given.get(OPERATION) or given.get("llm.request.type")
    if receiver := accessors.name(given.get("gen_ai.handoff.to_agent")):
        return ForeignSpan(
            "handoff", receiver, accessors.name(given.get("gen_ai.handoff.from_agent"))
        )
    if operation == "invoke_agent":
        return _agent(wire)
    if operation == "execute_tool" and given.get("gen_ai.tool.name") != _SUM_OF_TOOLS:
        return ForeignSpan(
            "tool",
            accessors.name(
                given.get("gen_ai.tool.name") or wire.name.removeprefix("execute_tool ")
            ),
            sender=accessors.name(given.get(_AGENT_NAME)) or None,
            tool_call_id=accessors.name(given.get(attr.TOOL_CALL_ID)) or None,
            failed=first_of(given, "gen_ai.tool.status", "tool.status") == "error",
        )
    is_early = operation is None and "gen_ai.request.model" in given and _AGENT_NAME not in given
    if operation in _INFERENCE or (is_early and "embed" not in wire.name.lower()):
        return USAGE.read(given, ForeignSpan("model", facts=_history_ids(wire)))
    return ForeignSpan() if _INPUT in given or _OUTPUT in given else None


def _history_ids(wire: WireSpan) -> dict[str, Any]:
    """Returns the ids that link the calls of the Responses API, whose ids begin with `resp`."""
    own = accessors.string(wire.attributes.get(attr.RESPONSE_ID))
    if not own.startswith("resp"):
        return {}
    ids = {attr.RESPONSE_ID: own, attr.PREVIOUS_RESPONSE_ID: _previous_response(wire)}
    return {name: kept for name, id_ in ids.items() if (kept := accessors.name(id_))}


def _previous_response(wire: WireSpan) -> Any:
    given = wire.attributes
    return next((given[name] for name in given if name.endswith("previous_response_id")), None)


def _agent(wire: WireSpan) -> ForeignSpan:
    given = wire.attributes
    in_title = wire.name.partition("invoke_agent ")[2]
    agent_id = accessors.name(given.get(attr.AGENT_ID)) or None
    name = accessors.name(given.get(_AGENT_NAME) or in_title)
    if name == UNNAMED:
        return USAGE.read(given, ForeignSpan("agent", name, is_unnamed=True))
    stand_in = agent_id or accessors.name(wire.resource.get("service.name"))
    foreign = ForeignSpan("agent", name or stand_in, is_unnamed=not name, agent_id=agent_id)
    return USAGE.read(given, foreign)


def content(wire: WireSpan, foreign: ForeignSpan) -> Sides:
    if foreign.role == "handoff":
        return NOTHING
    if foreign.role == "tool":
        return _tool_content(wire)
    went_in, came_out = _listed(wire, _INPUT), parsed(_listed(wire, _OUTPUT))
    asked = messages_in(went_in) or _earlier_input(wire)
    # Further output messages of a model are other candidates; an agent's are its further steps.
    answers = accessors.mappings(came_out)[: 1 if foreign.role == "model" else None]
    answered = conversation.output_messages(answers) or _earlier_output(wire, foreign)
    if answers and not foreign.stop_reason:
        foreign.stop_reason = stop_reason(answers[-1].get("finish_reason"))
    result = conversation.reply(answered) if answered else conversation.cut_reply(came_out)
    if foreign.role == "model":
        return conversation.request(asked), result
    # Some tracers give an agent's whole conversation as its input, with its own answer last.
    is_answered = result is not None and conversation.reply(asked) == result
    briefing = conversation.briefing_in(asked)
    if not (briefing and (is_answered or briefing.is_history)):
        briefing = conversation.passed_on(asked) or briefing
    foreign.failed = foreign.failed or foreign.stop_reason == "error"
    if foreign.stop_reason == "stop" and len(answers) == 1 and _is_blank(answers[0]):
        result = Given("")
    # Text that is no list of messages, which tracers written by hand often give.
    went_in = None if asked else _text(went_in, wire, "input.value")
    came_out = None if answered else _text(came_out, wire, "output.value")
    plain = sides_of(foreign, went_in, came_out)
    return briefing or plain[0], result or plain[1]


def exchange(wire: WireSpan) -> Exchange:
    asked = every_message(_listed(wire, _INPUT))
    if not any(message.role for message in asked):
        asked = _earlier_input(wire)
    answers = accessors.mappings(parsed(_listed(wire, _OUTPUT)))
    # Further messages are other candidates, unless the first has not finished.
    last = next((at for at, each in enumerate(answers) if each.get("finish_reason")), len(answers))
    answered = conversation.output_messages(answers[: last + 1]) or _earlier_output(
        wire, ForeignSpan()
    )
    tools = parsed(_listed(wire, "gen_ai.tool.definitions"))
    return Exchange(
        with_instructions(_listed(wire, "gen_ai.system_instructions"), asked),
        answered,
        unseen_in({"previous_response_id": _previous_response(wire), "tools": tools}),
    )


def _is_blank(message: dict[str, Any]) -> bool:
    """Whether the message was really empty. A tracer that withholds a text leaves it out."""
    return message.get("parts") == [{"type": "text", "content": ""}]


def _listed(wire: WireSpan, name: str) -> Any:
    """Returns a recorded list, parsing the items that an SDK stored as JSON text."""
    value = _recorded(wire, name)
    return [parsed(item) for item in value] if isinstance(value, list) else value


def _text(value: Any, wire: WireSpan, otherwise: str) -> Any:
    if value is None:
        return wire.attributes.get(otherwise)
    return None if isinstance(value, list) or accessors.string(value).startswith("[") else value


def _recorded(wire: WireSpan, name: str) -> Any:
    """Returns an attribute from the span, or else from the latest event that has it."""
    holders = (wire.attributes, *(event.attributes for event in reversed(wire.events)))
    return next((holder[name] for holder in holders if name in holder), None)


def _tool_content(wire: WireSpan) -> Sides:
    went_in = first_of(wire.attributes, "gen_ai.tool.call.arguments", "tool_arguments")
    came_out = first_of(wire.attributes, "gen_ai.tool.call.result", "tool_response")
    for event in wire.events:
        if went_in is None and event.name == "gen_ai.tool.message":
            went_in = event.attributes.get("content")
        elif came_out is None and event.name == _CHOICE:
            came_out = event.attributes.get("message")
    if went_in is None:
        calls = (call.arguments for m in messages_in(_recorded(wire, _INPUT)) for call in m.calls)
        went_in = next(calls, None)
    if came_out is None:
        answers = (r.content for m in messages_in(_recorded(wire, _OUTPUT)) for r in m.results)
        came_out = next(answers, None)
    return arguments(went_in), tool_output(came_out)


def _earlier_input(wire: WireSpan) -> list[Message]:
    events = [
        {
            "role": _EVENT_ROLES[event.name],
            "content": _blocks(event.attributes.get("content")),
            "tool_calls": parsed(event.attributes.get("tool_calls")),
            "tool_call_id": event.attributes.get("id"),
        }
        for event in wire.events
        if event.name in _EVENT_ROLES
    ]
    return messages_in(events) or _numbered(wire, "gen_ai.prompt", "user")


def _earlier_output(wire: WireSpan, foreign: ForeignSpan) -> list[Message]:
    for event in wire.events:
        if event.name == _CHOICE:
            reason = stop_reason(event.attributes.get("finish_reason"))
            foreign.stop_reason = foreign.stop_reason or reason
            said = event.attributes.get("message")
            if isinstance(whole := parsed(said), dict) and "content" in whole:
                return messages_in({"role": "assistant", **whole})
            return messages_in({"role": "assistant", "content": _blocks(said)})
    return _numbered(wire, "gen_ai.completion", "assistant")[:1]


def _blocks(value: Any) -> Any:
    """Returns content as a list of blocks if it is the JSON text of one, and else unchanged."""
    blocks = parsed(value) if accessors.string(value).startswith("[{") else value
    first = next(iter(accessors.mappings(blocks)), {})
    is_block = "type" in first or (len(first) == 1 and next(iter(first)) in _BLOCK_KEYS)
    return blocks if is_block else value


def _numbered(wire: WireSpan, name: str, role: str) -> list[Message]:
    if whole := captured(_recorded(wire, name)):
        return messages_in(whole.value) or messages_in({"role": role, "content": whole.value})
    return messages_in(
        [
            {
                "role": item.get("role", role),
                "content": _blocks(item.get("content")),
                "tool_calls": flattened(item, "tool_calls."),
                "tool_call_id": item.get("tool_call_id"),
            }
            for item in flattened(wire.attributes, f"{name}.")
        ]
    )
