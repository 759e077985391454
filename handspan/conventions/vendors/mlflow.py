"""MLflow Tracing, which writes every attribute as JSON text."""

from __future__ import annotations

from typing import Any

from handspan.conventions.content.exchange import Exchange, exchange_in
from handspan.conventions.content.graphs import graph_part
from handspan.conventions.content.sides import sides_of
from handspan.conventions.content.usage import UsageNames, reason_in
from handspan.conventions.content.values import Sides, parsed
from handspan.conventions.foreign_span import ForeignSpan
from handspan.conventions.wire import WireSpan
from handspan.payloads import accessors

NAME = "mlflow"
RANK = 5

_USAGE = UsageNames(
    input=("input_tokens",),
    output=("output_tokens",),
    cached=("cache_read_input_tokens",),
    written=("cache_creation_input_tokens",),
)


def classify(wire: WireSpan) -> ForeignSpan | None:
    if not (kind := _value(wire, "spanType")):
        return None
    if kind == "AGENT":
        is_function = "mlflow.spanFunctionName" in wire.attributes
        return ForeignSpan("agent", accessors.name(wire.name), is_function=is_function)
    if kind == "TOOL":
        return ForeignSpan("tool", accessors.name(wire.name))
    if kind in ("LLM", "CHAT_MODEL"):
        model = _value(wire, "llm.model") or accessors.mapping(_value(wire, "spanInputs")).get(
            "model"
        )
        provider = accessors.name(_value(wire, "llm.provider")) or None
        foreign = ForeignSpan("model", model=accessors.name(model) or None, provider=provider)
        foreign.stop_reason = reason_in(response := wire.attributes.get("mlflow.spanOutputs"))
        return _USAGE.read(accessors.mapping(_value(wire, "chat.tokenUsage")), foreign, response)
    metadata = accessors.mapping(parsed(wire.attributes.get("metadata")))
    return graph_part(wire.name, metadata) or ForeignSpan()


def content(wire: WireSpan, foreign: ForeignSpan) -> Sides:
    given = wire.attributes
    return sides_of(foreign, given.get("mlflow.spanInputs"), given.get("mlflow.spanOutputs"))


def exchange(wire: WireSpan) -> Exchange:
    return exchange_in(_value(wire, "spanInputs"), _value(wire, "spanOutputs"))


def _value(wire: WireSpan, name: str) -> Any:
    return parsed(wire.attributes.get(f"mlflow.{name}"))
