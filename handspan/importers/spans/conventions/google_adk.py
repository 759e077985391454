"""Google's ADK, and kagent on it: the GenAI conventions, with content under its own names."""

from __future__ import annotations

from typing import Any

from handspan.importers.spans.content.messages import messages_in, reply, request
from handspan.importers.spans.content.values import Given, Sides, arguments, parsed, tool_output
from handspan.importers.spans.conventions import genai
from handspan.importers.spans.wire import WireSpan
from handspan.model import fields
from handspan.model.sightings import Sighting

NAME = "genai"
RANK = 7

_PREFIX = "gcp.vertex.agent."


def sight(wire: WireSpan) -> Sighting | None:
    if f"{_PREFIX}llm_request" not in wire.attributes:
        return None
    if f"{_PREFIX}tool_call_args" in wire.attributes:
        return genai.sight(wire) or Sighting("tool", fields.name(wire.name.rpartition(" ")[2]))
    return genai.USAGE.read(wire.attributes, Sighting("model"))


def content(wire: WireSpan, seen: Sighting) -> Sides:
    """With capture switched off, each of these attributes is `{}`."""
    if seen.role == "model":
        asked = messages_in(_object(wire, "llm_request").get("contents"))
        return request(asked), reply(messages_in(_object(wire, "llm_response").get("content")))
    given, response = _object(wire, "tool_call_args"), _object(wire, "tool_response")
    # The ADK puts whatever is not an object under this key.
    result = response["result"] if set(response) == {"result"} else response or None
    is_text = isinstance(result, str) and not result.startswith("<not ")
    return arguments(given or None), Given(result) if is_text else tool_output(result)


def _object(wire: WireSpan, name: str) -> dict[str, Any]:
    return fields.mapping(parsed(wire.attributes.get(_PREFIX + name)))
