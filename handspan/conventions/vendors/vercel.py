"""The Vercel AI SDK's `ai.*` spans. One generation, with all its steps, is one agent's run."""

from __future__ import annotations

from handspan.conventions.content.conversation import every_message, messages_in, opening
from handspan.conventions.content.exchange import Exchange
from handspan.conventions.content.sides import sides_of
from handspan.conventions.content.usage import UsageNames
from handspan.conventions.content.values import Sides, captured, first_of, parsed, returned
from handspan.conventions.foreign_span import ForeignSpan
from handspan.conventions.vendors import genai
from handspan.conventions.wire import WireSpan
from handspan.payloads import accessors

NAME = "vercel-ai"
RANK = 6

_USAGE = UsageNames(
    model=("ai.response.model", "ai.model.id"),
    provider=("ai.model.provider",),
    input=("ai.usage.inputTokens", "ai.usage.promptTokens"),
    output=("ai.usage.outputTokens", "ai.usage.completionTokens"),
    cached=("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
    written=("ai.usage.inputTokenDetails.cacheWriteTokens",),
    reason=("ai.response.finishReason",),
)
_GENERATIONS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")


def classify(wire: WireSpan) -> ForeignSpan | None:
    given = wire.attributes
    if not (operation := accessors.string(given.get("ai.operationId"))):
        return None
    if operation in _GENERATIONS:
        name = accessors.name(given.get("ai.telemetry.functionId"))
        return _USAGE.read(given, ForeignSpan("agent", name or operation, is_unnamed=not name))
    if operation.endswith((".doGenerate", ".doStream")):
        response = given.get("ai.response.providerMetadata")
        return genai.USAGE.read(given, _USAGE.read(given, ForeignSpan("model"), response))
    if operation == "ai.toolCall":
        call_id = accessors.name(given.get("ai.toolCall.id")) or None
        return ForeignSpan(
            "tool", accessors.name(given.get("ai.toolCall.name")), tool_call_id=call_id
        )
    return ForeignSpan()


def content(wire: WireSpan, foreign: ForeignSpan) -> Sides:
    given = wire.attributes
    if foreign.role != "agent":
        went_in = first_of(given, "ai.toolCall.args", "ai.toolCall.input")
        return sides_of(
            foreign, went_in, first_of(given, "ai.toolCall.result", "ai.toolCall.output")
        )
    call = accessors.mapping(parsed(given.get("ai.prompt")))
    prompt = first_of(call, "prompt", "messages")
    briefing = captured(prompt) if isinstance(prompt, str) else opening(messages_in(prompt))
    return briefing, returned(given.get("ai.response.object")) or captured(
        given.get("ai.response.text")
    )


def exchange(wire: WireSpan) -> Exchange:
    given = wire.attributes
    calls = [
        {"type": "tool-call", **call}
        for call in accessors.mappings(parsed(given.get("ai.response.toolCalls")))
    ]
    text = first_of(given, "ai.response.text", "ai.response.object")
    said = messages_in({"role": "assistant", "content": [text, *calls]}) if text or calls else []
    listed = given.get("ai.prompt.tools")
    tools = accessors.mappings(
        [parsed(tool) for tool in listed] if isinstance(listed, list) else []
    )
    is_hosted = any(accessors.string(tool.get("type")).startswith("provider") for tool in tools)
    unseen = ("server-tools",) if is_hosted else ()
    return Exchange(every_message(given.get("ai.prompt.messages")), said, unseen)
