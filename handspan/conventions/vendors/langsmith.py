"""LangSmith's runs, under the attribute names that the importer gives their fields."""

from __future__ import annotations

import json
from typing import Any

from handspan.conventions.content.conversation import reply, request
from handspan.conventions.content.exchange import Exchange, exchange_in, unseen_in
from handspan.conventions.content.graphs import graph_part
from handspan.conventions.content.sides import sides_of
from handspan.conventions.content.usage import UsageNames, reason_in
from handspan.conventions.content.values import Sides, first_of, parsed
from handspan.conventions.foreign_span import ForeignSpan
from handspan.conventions.messages.dialects import langchain_fields
from handspan.conventions.vendor_usage import langchain_counts
from handspan.conventions.wire import WireSpan
from handspan.payloads import accessors

NAME = "langsmith"
RANK = 4

_INPUTS, _OUTPUTS = "langsmith.inputs", "langsmith.outputs"
_OPENING = 20
_USAGE = UsageNames(
    model=("ls_model_name", "model", "model_name"),
    provider=("ls_provider",),
    input=("input_tokens", "prompt_tokens"),
    output=("output_tokens", "completion_tokens"),
    cached=("cache_read",),
    written=("cache_creation",),
    written_5m=("ephemeral_5m_input_tokens",),
    written_1h=("ephemeral_1h_input_tokens",),
    input_audio=("audio",),
    output_audio=("output_audio",),
)


def classify(wire: WireSpan) -> ForeignSpan | None:
    if not (kind := wire.attributes.get("langsmith.run_type")):
        return None
    name = accessors.name(wire.name)
    if kind == "llm":
        foreign = ForeignSpan("model", stop_reason=reason_in(wire.attributes.get(_OUTPUTS)))
        return _USAGE.read(_figures(wire), foreign)
    if kind == "tool":
        call_id = accessors.name(wire.attributes.get("langsmith.tool_call_id"))
        return ForeignSpan("tool", name, tool_call_id=call_id or None)
    if kind == "chain" and (part := graph_part(wire.name, _object(wire, "metadata"))):
        return part
    # LangSmith has no type for an agent. The root is one if a model is called inside it.
    is_root = kind == "chain" and wire.parent_span_id is None
    return ForeignSpan("agent", name, is_tentative=True) if is_root else ForeignSpan()


def _object(wire: WireSpan, name: str) -> dict[str, Any]:
    return accessors.mapping(parsed(wire.attributes.get(f"langsmith.{name}")))


def _figures(wire: WireSpan) -> dict[str, Any]:
    """Gathers a model's name and usage from each place where a version of the SDK puts them."""
    metadata, outputs = _object(wire, "metadata"), _object(wire, "outputs")
    generation = outputs.get("generations")
    while isinstance(generation, list) and generation:
        generation = generation[0]
    message = langchain_fields(accessors.mapping(accessors.mapping(generation).get("message")))
    usage = accessors.mapping(
        first_of(message | metadata | outputs, "usage_metadata", "usage")
        or accessors.mapping(outputs.get("llm_output")).get("token_usage")
        or _object(wire, "usage")
    )
    return _object(wire, "invocation_params") | metadata | langchain_counts(usage)


def content(wire: WireSpan, foreign: ForeignSpan) -> Sides:
    if foreign.role == "model":
        said = exchange(wire)
        return request(said.request), reply(said.reply)
    came_out = wire.attributes.get(_OUTPUTS)
    # The SDK puts a return value that is no object under this key.
    if set(outputs := _object(wire, "outputs")) == {"output"}:
        value = outputs["output"]
        came_out = (
            value
            if value is None or isinstance(value, str)
            else json.dumps(value, ensure_ascii=False)
        )
    return sides_of(foreign, wire.attributes.get(_INPUTS), came_out)


def exchange(wire: WireSpan) -> Exchange:
    went_in = wire.attributes.get(_INPUTS)
    # A model that completes text is given a batch of prompts, and each has a run of its own.
    if '"prompts"' in accessors.string(went_in)[:_OPENING]:
        prompts = accessors.texts(_object(wire, "inputs").get("prompts"))
        went_in = {"prompt": prompts[0]} if prompts else went_in
    said = exchange_in(went_in, wire.attributes.get(_OUTPUTS))
    return said._replace(unseen=(*said.unseen, *unseen_in(_object(wire, "invocation_params"))))
