"""Langfuse's observations."""

from __future__ import annotations

from typing import Any

from handspan.conventions.content.conversation import reply, request
from handspan.conventions.content.exchange import Exchange, exchange_in, unseen_in
from handspan.conventions.content.graphs import GRAPH_METADATA, graph_part
from handspan.conventions.content.sides import sides_of
from handspan.conventions.content.usage import UsageNames, reason_in
from handspan.conventions.content.values import Sides, parsed
from handspan.conventions.foreign_span import ForeignSpan
from handspan.conventions.vendors import genai
from handspan.conventions.wire import WireSpan
from handspan.payloads import accessors

NAME = "langfuse"
RANK = 4

_PREFIX = "langfuse.observation."
_CACHE_READ = "prompt_details.cache_read"
_USAGE = UsageNames(
    input=("input", "input_tokens", "prompt_tokens"),
    output=("output", "output_tokens", "completion_tokens"),
    cached=("input_cached_tokens", "input_cache_read", "cache_read_input_tokens", _CACHE_READ),
    written=("input_cache_creation", "cache_creation_input_tokens"),
    written_5m=("input_cache_creation_5m", "input_ephemeral_5m_input_tokens"),
    written_1h=("input_cache_creation_1h", "input_ephemeral_1h_input_tokens"),
    input_audio=("input_audio_tokens", "input_audio"),
    output_audio=("output_audio_tokens", "output_audio"),
)


def classify(wire: WireSpan) -> ForeignSpan | None:
    given = wire.attributes
    if not (kind := given.get(f"{_PREFIX}type")):
        return None
    foreign = _foreign_span(wire, kind)
    foreign.failed = given.get(f"{_PREFIX}level") == "ERROR"
    foreign.error = (
        accessors.string(given.get(f"{_PREFIX}status_message")) if foreign.failed else None
    )
    return foreign


def _foreign_span(wire: WireSpan, kind: str) -> ForeignSpan:
    given = wire.attributes
    if kind == "generation":
        foreign = ForeignSpan(
            "model", model=accessors.name(given.get(f"{_PREFIX}model.name")) or None
        )
        foreign.stop_reason = reason_in(given.get(f"{_PREFIX}output"))
        _read_usage(wire, foreign)
        return foreign
    if kind == "tool":
        return ForeignSpan("tool", accessors.name(wire.name))
    metadata = {key: parsed(given.get(f"{_PREFIX}metadata.{key}")) for key in GRAPH_METADATA}
    # Before Langfuse had a type for chains, LangChain's were plain spans.
    if kind in ("agent", "chain", "span") and (part := graph_part(wire.name, metadata)):
        return part
    if kind == "agent":
        return ForeignSpan("agent", accessors.name(wire.name), is_function=True)
    return ForeignSpan()


def _read_usage(wire: WireSpan, foreign: ForeignSpan) -> None:
    usage = accessors.mapping(parsed(wire.attributes.get(f"{_PREFIX}usage_details")))
    # Langfuse counts each token under one name only: `input_cached_tokens` is not in `input`.
    for side in ("input", "output"):
        if side in usage:
            parts = (count for name, count in usage.items() if name.partition("_")[0] == side)
            usage[side] = sum(accessors.count(count) or 0 for count in parts)
    details = accessors.mapping(usage.get("prompt_tokens_details"))
    usage.setdefault("input_cached_tokens", details.get("cached_tokens"))
    genai.USAGE.read(wire.attributes, _USAGE.read(usage, foreign))


def content(wire: WireSpan, foreign: ForeignSpan) -> Sides:
    if foreign.role == "model":
        said = exchange(wire)
        return request(said.request), reply(said.reply)
    given = wire.attributes
    return sides_of(foreign, given.get(f"{_PREFIX}input"), given.get(f"{_PREFIX}output"))


def exchange(wire: WireSpan) -> Exchange:
    given = wire.attributes
    own = exchange_in(_mended(given.get(f"{_PREFIX}input")), _mended(given.get(f"{_PREFIX}output")))
    unseen = (*own.unseen, *unseen_in(given.get(f"{_PREFIX}model.parameters")))
    return own._replace(unseen=unseen) if own.request else genai.exchange(wire)


def _mended(value: Any) -> Any:
    """Returns the messages that Langfuse's LangChain callback wrote, in the usual dialect.

    It lists the tools on offer as messages, and may leave calls under `additional_kwargs`.
    """
    if isinstance(value, str) and '"additional_kwargs"' not in value and '"tool"' not in value:
        return value
    if isinstance(opened := parsed(value), list):
        return [_with_calls(item) for item in opened if not _is_definition(item)]
    return _with_calls(opened)


def _with_calls(item: Any) -> Any:
    message = accessors.mapping(item)
    calls = accessors.mapping(message.get("additional_kwargs")).get("tool_calls")
    return message | {"tool_calls": calls} if calls and not message.get("tool_calls") else item


def _is_definition(item: Any) -> bool:
    message = accessors.mapping(item)
    is_object = isinstance(message.get("content"), dict)
    return message.get("role") == "tool" and is_object and "tool_call_id" not in message
