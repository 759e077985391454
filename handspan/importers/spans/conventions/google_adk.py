"""Google's ADK, and kagent on it: the GenAI conventions, with content under its own names."""

from __future__ import annotations

from typing import Any

from handspan.importers.spans.content.messages import messages_in, reply, request
from handspan.importers.spans.content.values import Sides, arguments, captured, parsed, tool_output
from handspan.importers.spans.conventions import genai
from handspan.importers.spans.wire import WireSpan
from handspan.model import fields
from handspan.model.sightings import Sighting
from handspan.model.spans import OPERATION

NAME = "genai"
RANK = 7

_PREFIX = "gcp.vertex.agent."


def sight(wire: WireSpan) -> Sighting | None:
    given = wire.attributes
    if f"{_PREFIX}tool_call_args" in given:
        return genai.sight(wire) or Sighting("tool", fields.name(wire.name.rpartition(" ")[2]))
    if f"{_PREFIX}llm_request" in given and given.get(OPERATION) != "execute_tool":
        return genai.USAGE.read(given, Sighting("model"))
    return genai.sight(wire) if f"{_PREFIX}event_id" in given else None


def content(wire: WireSpan, seen: Sighting) -> Sides:
    """Later versions use the conventions' names. With capture off, each of the others is `{}`."""
    briefing, result = genai.content(wire, seen)
    if seen.role == "model":
        asked = messages_in(_object(wire, "llm_request").get("contents"))
        answered = messages_in(_object(wire, "llm_response").get("content"))
        return briefing or request(asked), result or reply(answered)
    briefing = briefing or arguments(_object(wire, "tool_call_args") or None)
    response = parsed(result.value) if result else _object(wire, "tool_response") or None
    # The ADK puts whatever is not an object under this key.
    if isinstance(response, dict) and set(response) == {"result"}:
        return briefing, captured(response["result"])
    return briefing, result or tool_output(response)


def _object(wire: WireSpan, name: str) -> dict[str, Any]:
    return fields.mapping(parsed(wire.attributes.get(_PREFIX + name)))
