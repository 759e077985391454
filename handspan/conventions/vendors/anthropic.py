"""The anthropic client's own spans: the GenAI conventions, with a few attributes of its own."""

from __future__ import annotations

from handspan.conventions.content.exchange import Exchange
from handspan.conventions.content.usage import stop_reason
from handspan.conventions.content.values import Sides, tool_output
from handspan.conventions.foreign_span import ForeignSpan
from handspan.conventions.vendors import genai
from handspan.conventions.wire import WireSpan
from handspan.model.usage import Usage
from handspan.payloads import accessors

NAME = genai.NAME
RANK = genai.RANK - 1

_SPANS = tuple(
    f"anthropic.{name}" for name in ("messages.", "tool_use", "custom_tool_use", "mcp_tool_use")
)
_TRUNCATED = "anthropic.content.truncated"


def classify(wire: WireSpan) -> ForeignSpan | None:
    if not wire.name.startswith(_SPANS) or not (foreign := genai.classify(wire)):
        return None
    reason = stop_reason(wire.attributes.get("anthropic.message.stop_reason"))
    foreign.stop_reason = foreign.stop_reason or reason
    taken, written = (
        accessors.count(wire.attributes.get(f"anthropic.usage.compaction.{side}_tokens"))
        for side in ("input", "output")
    )
    if taken or written:
        foreign.facts |= Usage(extra=(("", Usage(taken, written)),)).facts()
    return foreign


def content(wire: WireSpan, foreign: ForeignSpan) -> Sides:
    briefing, result = genai.content(wire, foreign)
    if foreign.role == "tool":
        result = result or tool_output(wire.attributes.get("anthropic.tool_result.content"))
    if not _is_truncated(wire):
        return briefing, result
    # The client drops a request's oldest parts first, and cuts the reply only when none is left.
    is_cut = foreign.role == "tool" or not any(m.parts for m in genai.exchange(wire).request)
    return briefing and briefing._replace(partial=True), result and result._replace(cut=is_cut)


def exchange(wire: WireSpan) -> Exchange:
    said = genai.exchange(wire)
    return said._replace(unseen=(*said.unseen, "content")) if _is_truncated(wire) else said


def _is_truncated(wire: WireSpan) -> bool:
    return wire.attributes.get(_TRUNCATED) in (True, "true")
