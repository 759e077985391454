"""A span as it leaves the machine: with its findings, and without text unless that was asked for.

The names here are public, like those of `spans`. They are added on the way out, and never stored.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from handspan.conventions.genai_messages import INPUT_MESSAGES, OUTPUT_MESSAGES, message_attributes
from handspan.conventions.surroundings import PROVIDER, Surroundings
from handspan.model import attributes as attr
from handspan.model.records import SEVERITIES, Finding, Message
from handspan.model.spans import ERROR_MESSAGE, FINISH_REASONS, RECORD, RUN_NAME, Span, take_payload
from handspan.payloads.privacy.strip_content import strip_attributes

FINDING = "handspan.finding"
"""The name of a finding's event. Followed by a rule's name, it marks the span for searches."""
FINDINGS_COUNT = "handspan.findings.count"
FINDINGS_SEVERITY = "handspan.findings.severity"
OPEN = "handspan.export.open"
"""Marks a span that has not ended. OTLP demands an end time, so its start time is used."""
UNTYPED_ERROR = "handspan.export.untyped_error"
"""Marks a span whose `error.type` is only there because the conventions require one."""
NULLS = "handspan.export.nulls"
"""The attributes that hold an empty text in place of no value, which older encoders refuse."""
WORKFLOW_NAME = "gen_ai.workflow.name"

_ADDED = (f"{FINDING}.", "handspan.findings.", "handspan.export.", WORKFLOW_NAME)
_ALONE = Surroundings()
_EVENT_MEMBERS = (
    "rule",
    "severity",
    "message",
    "fix",
    "field",
    "tokens",
    "value",
    "related_id",
    "evidence",
    "reader",
)


class Outgoing(NamedTuple):
    span: Span
    """The ids, name and times, with no attributes or content."""
    attributes: dict[str, Any]
    events: Sequence[Mapping[str, Any]]
    """The attributes of each `FINDING` event, whose time is the span's end."""

    @property
    def end_ns(self) -> int:
        return self.span.start_ns if self.span.end_ns is None else self.span.end_ns

    @property
    def is_client(self) -> bool:
        """Whether the span's kind is CLIENT, which is so only for a request to a model."""
        return bool(self.attributes[RECORD] == "model_call")

    @property
    def failure(self) -> str | None:
        """The status message, which may be empty, of a span that failed."""
        if self.attributes.get(attr.ERROR_TYPE):
            return str(self.attributes.get(ERROR_MESSAGE, ""))
        return None


def outgoing(
    span: Span, findings: Sequence[Finding], around: Surroundings = _ALONE, *, content: bool
) -> Outgoing:
    """Prepares a span for export. Without `content`, the findings must hold no captured text."""
    attributes = (
        {**span.attributes, **span.content} if content else strip_attributes(span.attributes)
    )
    if span.end_ns is None:
        attributes[OPEN] = True
    if attributes.get(attr.STATUS) == "error" and attr.ERROR_TYPE not in attributes:
        attributes |= {attr.ERROR_TYPE: "_OTHER", UNTYPED_ERROR: True}
    if attributes[RECORD] == "run" and RUN_NAME in attributes:
        attributes[WORKFLOW_NAME] = attributes[RUN_NAME]
    if attributes[RECORD] == "boundary" and around.provider:
        attributes[PROVIDER] = around.provider
    if content:
        attributes |= _messages(span, around)
    if findings:
        # One scalar for each rule: Jaeger matches whole values, and cannot look inside a list.
        attributes |= {f"{FINDING}.{finding.rule}": True for finding in findings}
        attributes[FINDINGS_COUNT] = len(findings)
        attributes[FINDINGS_SEVERITY] = worst_severity(findings)
    ids = span.trace_id, span.span_id, span.parent_span_id
    bare = Span(*ids, span.name, span.start_ns, span.end_ns, {}, {})
    return Outgoing(bare, attributes, [_event(finding) for finding in findings])


def as_recorded(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the attributes without those that `outgoing` added. Content attributes stay."""
    added: tuple[str, ...] = (*_ADDED, INPUT_MESSAGES, OUTPUT_MESSAGES)
    if UNTYPED_ERROR in attributes:
        added += (attr.ERROR_TYPE,)
    if attributes.get(RECORD) == "boundary":
        added += (PROVIDER,)
    recorded = {name: value for name, value in attributes.items() if not name.startswith(added)}
    if isinstance(nulls := attributes.get(NULLS), list | tuple):
        recorded |= {name: None for name in nulls if type(name) is str and recorded.get(name) == ""}
    return recorded


def worst_severity(findings: Sequence[Finding]) -> str:
    return min((finding.severity for finding in findings), key=SEVERITIES.index)


def _messages(span: Span, around: Surroundings) -> dict[str, Any]:
    """Returns a model's request and reply, or an agent's briefing and result, as GenAI messages."""
    known = dict(span.attributes)
    ending = {"ok": "stop", "error": "error"}.get(known.get(attr.STATUS, ""), "unknown")
    if known[RECORD] == "model_call":
        reason = next(iter(known.get(FINISH_REASONS, ())), "error" if ending == "error" else None)
        return message_attributes(around.request, around.reply, reason or "unknown")
    if known[RECORD] != "boundary":
        return {}
    briefing, result = (take_payload(known, span.content, side) for side in ("briefing", "result"))
    asked = [Message("user", briefing)] if briefing else []
    return message_attributes(asked, [Message("assistant", result)] if result else [], ending)


def _event(finding: Finding) -> dict[str, Any]:
    members = ((member, getattr(finding, member)) for member in _EVENT_MEMBERS)
    return {f"{FINDING}.{member}": value for member, value in members if value is not None}
