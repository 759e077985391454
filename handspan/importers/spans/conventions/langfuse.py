"""Langfuse's observations."""

from __future__ import annotations

from handspan.importers.spans.content.sides import sides_of
from handspan.importers.spans.content.values import Sides, parsed
from handspan.importers.spans.conventions import genai
from handspan.importers.spans.usage import UsageNames
from handspan.importers.spans.wire import WireSpan
from handspan.model import fields
from handspan.model.sightings import Sighting

NAME = "langfuse"
RANK = 4

_PREFIX = "langfuse.observation."
_USAGE = UsageNames(
    input=("input", "input_tokens", "prompt_tokens"),
    output=("output", "output_tokens", "completion_tokens"),
    cached=("input_cached_tokens", "input_cache_read", "cache_read_input_tokens"),
    written=("input_cache_creation", "cache_creation_input_tokens"),
)


def sight(wire: WireSpan) -> Sighting | None:
    given = wire.attributes
    if not (kind := given.get(f"{_PREFIX}type")):
        return None
    seen = Sighting(
        failed=given.get(f"{_PREFIX}level") == "ERROR",
        error=fields.string(given.get(f"{_PREFIX}status_message")),
    )
    if kind == "generation":
        seen.role, seen.model = "model", fields.name(given.get(f"{_PREFIX}model.name")) or None
        _read_usage(wire, seen)
    elif kind in ("agent", "tool"):
        seen.role, seen.name = "agent" if kind == "agent" else "tool", fields.name(wire.name)
        seen.is_function = f"{_PREFIX}metadata.langgraph_node" not in given
        if seen.name == "agent" and not seen.is_function:
            return Sighting()  # The step of a graph that calls its model.
    return seen


def _read_usage(wire: WireSpan, seen: Sighting) -> None:
    usage = fields.mapping(parsed(wire.attributes.get(f"{_PREFIX}usage_details")))
    # Langfuse counts each token under one name only: `input_cached_tokens` is not in `input`.
    for side in ("input", "output"):
        if side in usage:
            parts = (count for name, count in usage.items() if name.partition("_")[0] == side)
            usage[side] = sum(fields.count(count) or 0 for count in parts)
    details = fields.mapping(usage.get("prompt_tokens_details"))
    usage.setdefault("input_cached_tokens", details.get("cached_tokens"))
    genai.USAGE.read(wire.attributes, _USAGE.read(usage, seen))


def content(wire: WireSpan, seen: Sighting) -> Sides:
    given = wire.attributes
    return sides_of(seen, given.get(f"{_PREFIX}input"), given.get(f"{_PREFIX}output"))
