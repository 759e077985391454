"""MLflow Tracing, which writes every attribute as JSON text."""

from __future__ import annotations

from typing import Any

from handspan.importers.spans.content.graphs import graph_part
from handspan.importers.spans.content.sides import sides_of
from handspan.importers.spans.content.values import Sides, parsed
from handspan.importers.spans.usage import UsageNames, reason_in
from handspan.importers.spans.wire import WireSpan
from handspan.model import fields
from handspan.model.sightings import Sighting

NAME = "mlflow"
RANK = 5

_USAGE = UsageNames(
    input=("input_tokens",),
    output=("output_tokens",),
    cached=("cache_read_input_tokens",),
    written=("cache_creation_input_tokens",),
)


def sight(wire: WireSpan) -> Sighting | None:
    if not (kind := _value(wire, "spanType")):
        return None
    if kind == "AGENT":
        is_function = "mlflow.spanFunctionName" in wire.attributes
        return Sighting("agent", fields.name(wire.name), is_function=is_function)
    if kind == "TOOL":
        return Sighting("tool", fields.name(wire.name))
    if kind in ("LLM", "CHAT_MODEL"):
        model = _value(wire, "llm.model") or fields.mapping(_value(wire, "spanInputs")).get("model")
        provider = fields.name(_value(wire, "llm.provider")) or None
        seen = Sighting("model", model=fields.name(model) or None, provider=provider)
        seen.stop_reason = reason_in(wire.attributes.get("mlflow.spanOutputs"))
        return _USAGE.read(fields.mapping(_value(wire, "chat.tokenUsage")), seen)
    metadata = fields.mapping(parsed(wire.attributes.get("metadata")))
    return graph_part(wire.name, metadata) or Sighting()


def content(wire: WireSpan, seen: Sighting) -> Sides:
    given = wire.attributes
    return sides_of(seen, given.get("mlflow.spanInputs"), given.get("mlflow.spanOutputs"))


def _value(wire: WireSpan, name: str) -> Any:
    return parsed(wire.attributes.get(f"mlflow.{name}"))
