"""Traceloop's OpenLLMetry. Its model spans follow the GenAI conventions."""

from __future__ import annotations

from typing import Any

from handspan.importers.spans.content.graphs import GRAPH_METADATA, graph_part
from handspan.importers.spans.content.sides import sides_of
from handspan.importers.spans.content.values import Sides, first_of, parsed
from handspan.importers.spans.conventions import genai
from handspan.importers.spans.wire import WireSpan
from handspan.model import fields
from handspan.model.sightings import Sighting

NAME = "traceloop"
RANK = 3

_INPUT, _OUTPUT = "traceloop.entity.input", "traceloop.entity.output"
_DECORATORS = "traceloop.tracer"


def sight(wire: WireSpan) -> Sighting | None:
    given = wire.attributes
    if not (kind := fields.string(given.get("traceloop.span.kind"))):
        return None
    named = given.get("traceloop.entity.name")
    if kind == "tool":
        name = fields.name(
            named or given.get("gen_ai.tool.name") or wire.name.removesuffix(".tool")
        )
        return Sighting("tool", name)
    if kind == "agent":
        name = fields.name(
            named or given.get("gen_ai.agent.name") or wire.name.removesuffix(".agent")
        )
        return Sighting("agent", name, is_function=wire.scope == _DECORATORS)
    metadata = {key: given.get(f"traceloop.association.properties.{key}") for key in GRAPH_METADATA}
    return graph_part(fields.name(named), metadata) or Sighting(name=fields.name(named))


def content(wire: WireSpan, seen: Sighting) -> Sides:
    went_in, came_out = wire.attributes.get(_INPUT), wire.attributes.get(_OUTPUT)
    if went_in is None and came_out is None:
        return genai.content(wire, seen)
    if wire.scope.endswith("langchain"):
        went_in = _inner(went_in, "inputs", "input_str")
        came_out = _inner(came_out, "outputs", "output")
    return sides_of(seen, went_in, came_out)


def _inner(value: Any, *names: str) -> Any:
    """The LangChain instrumentor records all that its callback was given."""
    inner = first_of(fields.mapping(parsed(value)), *names)
    return value if inner is None else inner
