"""What one span of another tracer says, and how that is stored until `assembly` reads it.

Stores keep these attributes, so add to the members and never rename one.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, Literal

from handspan.conventions.wire import Logged
from handspan.model.message_list import Request
from handspan.model.records import Message, Payload
from handspan.model.spans import (
    ERROR_MESSAGE,
    FOREIGN,
    RECORD,
    Span,
    put_messages,
    put_payload,
    take_messages,
    take_payload,
)
from handspan.model.usage import Usage

Role = Literal["agent", "tool", "delegation", "handoff", "model"]
"""A `delegation` is a tool that is known to start an agent, whether or not that has a span."""

NEXT_AGENT = "*"
"""The placeholder agent name for a transfer that does not say to whom."""


@dataclass(slots=True)
class ForeignSpan:
    role: Role | None = None
    """None for a span that only links its children to its parent."""
    name: str | None = None
    """The agent: the one that ran, was asked for, or that a tool's name says it transfers to."""
    sender: str | None = None
    convention: str | None = None
    tracer: str | None = None
    """The instrumentation's name. Two of them may each report the same thing."""
    service: str | None = None
    is_function: bool = False
    is_node: bool = False
    """A step of a graph, which takes its state and returns an update."""
    is_tentative: bool = False
    """It is an agent only if a model call or another agent turns up inside it."""
    is_unnamed: bool = False
    """The span names no agent, so `name` stands in. It may only wrap the agents inside it."""
    is_detached: bool = False
    """Its tracer never puts it inside the tool that runs it, so only the times tell."""
    logged: Logged | None = None
    """Set when it only holds log records of its parent, a model call."""
    briefing: Payload | None = None
    result: Payload | None = None
    is_history: bool = False
    """The briefing is the whole conversation, as it stood after a transfer."""
    failed: bool = False
    error_type: str | None = None
    error: str | None = None
    source: str | None = None
    agent_id: str | None = None
    tool: str | None = None
    """The name of a tool."""
    tool_call_id: str | None = None
    model: str | None = None
    provider: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    stop_reason: str | None = None
    run_id: str | None = None
    run_name: str | None = None
    run_label: str | None = None
    request: Request | None = None
    """A model call's request, which may refer to earlier spans.

    The next two are a model call's too.
    """
    reply: tuple[Message, ...] = ()
    unseen: tuple[str, ...] = ()
    facts: dict[str, Any] = field(default_factory=dict)
    """Further attributes of the model call that it becomes, by their names there."""

    @property
    def usage(self) -> Usage:
        """The counts among the members leave out the extra passes that `facts` may have."""
        counts = self.input_tokens, self.output_tokens, self.cached_tokens, self.cache_write_tokens
        return Usage(*counts).with_facts(self.facts)


_SIDES = ("briefing", "result")
_PLAIN = {
    member.name: f"handspan.sighting.{member.name}"
    for member in fields(ForeignSpan)
    if member.name not in (*_SIDES, "error", "request", "reply", "unseen", "facts")
}
_FACT = "handspan.sighting.fact."
_MEMBERS = {attribute: member for member, attribute in _PLAIN.items()}
_plain_values = attrgetter(*_PLAIN)


def stored(foreign: ForeignSpan) -> tuple[dict[str, Any], dict[str, str]]:
    """The attributes and the content of its span."""
    attributes: dict[str, Any] = {RECORD: FOREIGN}
    for attribute, value in zip(_MEMBERS, _plain_values(foreign), strict=True):
        if value is not None and value is not False:
            attributes[attribute] = value
    for name, value in foreign.facts.items():
        attributes[_FACT + name] = value
    content = {ERROR_MESSAGE: foreign.error} if foreign.error else {}
    for side in _SIDES:
        if payload := getattr(foreign, side):
            put_payload(attributes, content, side, payload)
    put_messages(attributes, content, foreign.request, foreign.reply, foreign.unseen)
    return attributes, content


def foreign_span_in(span: Span) -> ForeignSpan:
    given = span.attributes
    foreign = ForeignSpan(
        **{_MEMBERS[key]: value for key, value in given.items() if key in _MEMBERS}
    )
    if foreign.role:
        rest = dict(given)
        foreign.briefing = take_payload(rest, span.content, "briefing")
        foreign.result = take_payload(rest, span.content, "result")
        foreign.error = span.content.get(ERROR_MESSAGE)
    if foreign.role in ("model", "agent"):
        foreign.facts = {k[len(_FACT) :]: v for k, v in given.items() if k.startswith(_FACT)}
    if foreign.role == "model":
        foreign.request, foreign.reply, foreign.unseen = take_messages(rest, span.content).values()
    return foreign
