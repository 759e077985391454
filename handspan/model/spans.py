"""The span, our one record, and the names of its attributes.

The spool, the store and OTLP all carry a `Span`. Names follow the OpenTelemetry GenAI
conventions where those have one. They are public: add to them, never rename one.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from handspan.model import attributes as attr
from handspan.model import message_list
from handspan.model.records import (
    Boundary,
    Contract,
    Discard,
    Message,
    ModelCall,
    Payload,
    Record,
    Review,
    Run,
    RunEdges,
    ToolCall,
)

RECORD = "handspan.record"
"""Which record a span holds: `run`, `boundary`, `model_call`, `tool_call` or `review`."""
REVIEW = "review"
"""The `RECORD` of a review. It stays in the store: an export carries its findings instead."""
FOREIGN = "sighting"
"""The `RECORD` of another tracer's span, of which `conventions.assembly` makes records."""
CONVENTION = "handspan.convention"
"""On every assembled record and on no other: the convention of the spans that it came from."""
OPERATION = "gen_ai.operation.name"
RUN_ID = "handspan.run.id"
RUN_NAME = "handspan.run.name"
RUN_LABEL = "handspan.run.label"
SERVICE = "handspan.service"
"""The OpenTelemetry service that recorded it, where one was named."""
UNTIMED = "handspan.untimed"
KIND = "handspan.kind"
SENDER = "handspan.sender"
AGENT = "gen_ai.agent.name"
SOURCE = "handspan.source"
PARENT_ID = "handspan.parent_id"
ERROR_MESSAGE = "handspan.error.message"
COST = "handspan.cost_usd"
FINISH_REASONS = "gen_ai.response.finish_reasons"
MESSAGES = "handspan.messages"
"""A model call's new messages, in the form of `message_list`."""
MESSAGE_TOKENS = "handspan.messages.tokens"
UNSEEN = "handspan.messages.unseen"
TOOL_NAME = "gen_ai.tool.name"
TOOL_SIDES = ("tool.arguments", "tool.result")

_BOUNDARY = {
    "kind": KIND,
    "sender": SENDER,
    "agent": AGENT,
    "status": attr.STATUS,
    "parent_id": PARENT_ID,
    "framework": "handspan.framework",
    "source": SOURCE,
    "offered_tokens": "handspan.offered_tokens",
    "delivered_tokens": "handspan.delivered_tokens",
    "error_type": attr.ERROR_TYPE,
    "checked": "handspan.fields.checked",
    "missing": "handspan.fields.missing",
    "lost": "handspan.fields.lost",
}
_MODEL_CALL = {
    "boundary_id": PARENT_ID,
    "model": "gen_ai.request.model",
    "provider": "gen_ai.provider.name",
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cached_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cost_usd": COST,
}
_TOOL_CALL = {
    "boundary_id": PARENT_ID,
    "name": TOOL_NAME,
    "call_id": attr.TOOL_CALL_ID,
    "status": attr.STATUS,
}
_REVIEW = {"question": "handspan.review.question", "reader": "handspan.review.reader"}
_VERDICT = "handspan.review.verdict"
_CONTRACT = {
    option: f"handspan.contract.{option}"
    for option in ("budget", "requires", "keeps", "returns", "final", "role", "ignore")
}
_DISCARDS = {member: f"handspan.discards.{member}" for member in Discard.__slots__}
_CALLABLE = re.compile(r"[\w.-]{1,128}")
EXTRAS = "handspan.extras"
RETURNS = _CONTRACT["returns"]
DECLARED_FIELDS = (_CONTRACT["requires"], _CONTRACT["keeps"])
DISCARDED_FIELDS = _DISCARDS["field"]
DISCARD_LISTS = tuple(_DISCARDS.values())
NAMING = frozenset(
    {RUN_NAME, RUN_LABEL, FINISH_REASONS, DISCARDED_FIELDS, _DISCARDS["detail"]}
    | {_BOUNDARY[member] for member in ("sender", "agent", "source", "error_type")}
    | {_MODEL_CALL["model"], _MODEL_CALL["provider"], TOOL_NAME, attr.TOOL_CALL_ID}
)
"""The attributes that hold a name, which a program may have built from its data."""
OF_A_BOUNDARY = (KIND, SENDER, AGENT, attr.STATUS)
OF_A_TOOL_CALL = (TOOL_NAME, attr.STATUS)
OF_A_REVIEW = tuple(_REVIEW.values())
PARALLEL = (
    DISCARD_LISTS,
    (attr.SHADOWED_AGENTS, attr.SHADOWED_FILES, attr.SHADOWED_BY),
    (attr.OVERWRITTEN_KEYS, attr.OVERWRITTEN_FROM),
)
"""Lists that are read side by side, and so must be of one length."""


@functools.lru_cache(maxsize=64)
def payload_names(side: str) -> dict[str, str]:
    figures = ("tokens", "shape", "argument", "fields", "types")
    flags = ("is_json", "cut", "redacted", "estimated", "partial")
    return {figure: f"handspan.{side}.{figure}" for figure in (*figures, *flags)}


@dataclass(frozen=True, slots=True)
class Span:
    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: str
    start_ns: int
    end_ns: int | None
    attributes: Mapping[str, Any]
    content: Mapping[str, str]
    """The attributes that hold captured text. They leave the machine only on request."""


def plain_tool_name(name: str) -> str:
    """Returns a tool's name, or `*` if no model could call it: such a name may hold data."""
    return name if _CALLABLE.fullmatch(name) else "*"


def sides_of(attributes: Mapping[str, Any]) -> tuple[str, ...]:
    """The names of the payloads that a span may have."""
    if attributes.get(RECORD) == "tool_call":
        return TOOL_SIDES
    return ("briefing", "result", *attributes.get(EXTRAS, ()))


def unredacted_span(record: Record) -> Span:
    """Converts a record to a span whose names may hold secrets. Use `to_span` to store or send."""
    attributes: dict[str, Any] = {RUN_ID: record.run.run_id}
    content: dict[str, str] = {}
    _put(attributes, record.run, {"name": RUN_NAME, "label": RUN_LABEL})
    if not record.timed:
        attributes[UNTIMED] = True
    if isinstance(record, Boundary):
        name = f"invoke_agent {record.agent}"
        _put_boundary(attributes, content, record)
    elif isinstance(record, ModelCall):
        name = f"chat {record.model or ''}".rstrip()
        attributes |= {RECORD: "model_call", OPERATION: "chat"}
        _put(attributes, record, _MODEL_CALL)
        if record.stop_reason:
            attributes[FINISH_REASONS] = (record.stop_reason,)
        put_messages(attributes, content, record.request, record.reply, record.unseen)
    elif isinstance(record, ToolCall):
        name = f"execute_tool {plain_tool_name(record.name)}"
        attributes |= {RECORD: "tool_call", OPERATION: "execute_tool"}
        _put(attributes, record, _TOOL_CALL)
        for side, payload in zip(TOOL_SIDES, (record.arguments, record.result), strict=True):
            if payload is not None:
                put_payload(attributes, content, side, payload)
    elif isinstance(record, Review):
        name = attributes[RECORD] = REVIEW
        _put(attributes, record, _REVIEW)
        content[_VERDICT] = record.verdict
    else:
        name = f"invoke_workflow {record.run.name or ''}".rstrip()
        attributes |= {RECORD: "run", OPERATION: "invoke_workflow"}
    attributes.update(record.facts)
    return Span(
        record.trace_id or record.run.run_id,
        record.span_id,
        record.parent_span_id,
        name,
        record.start_ns,
        record.end_ns,
        attributes,
        content,
    )


def is_unjudged(boundary: Boundary) -> bool:
    """Whether another tracer saw it end, and sent no result. It is stored as `unfinished`."""
    seen_to_end = CONVENTION in boundary.facts and boundary.end_ns is not None
    return seen_to_end and boundary.status == "unfinished"


def from_span(span: Span) -> Record:
    """Converts a span back to the record that `to_span` was given."""
    rest = dict(span.attributes)
    which = rest.pop(RECORD)
    rest.pop(OPERATION, None)
    run = Run(rest.pop(RUN_ID, span.trace_id), rest.pop(RUN_NAME, None), rest.pop(RUN_LABEL, None))
    common: dict[str, Any] = {
        "run": run,
        "span_id": span.span_id,
        "start_ns": span.start_ns,
        "end_ns": span.end_ns,
        "trace_id": None if span.trace_id == run.run_id else span.trace_id,
        "parent_span_id": span.parent_span_id,
        "timed": not rest.pop(UNTIMED, False),
    }
    if which == "boundary":
        return Boundary(
            **common,
            **_take(rest, _BOUNDARY),
            contract=Contract(**_take(rest, _CONTRACT)),
            briefing=take_payload(rest, span.content, "briefing"),
            result=take_payload(rest, span.content, "result"),
            extras={
                name: payload
                for name in rest.pop(EXTRAS, ())
                if (payload := take_payload(rest, span.content, name))
            },
            discards=tuple(map(Discard, *(rest.pop(name, ()) for name in _DISCARDS.values()))),
            error=span.content.get(ERROR_MESSAGE),
            facts=rest,
        )
    if which == "model_call":
        reason = next(iter(rest.pop(FINISH_REASONS, ())), None)
        said = take_messages(rest, span.content)
        return ModelCall(
            **common, **_take(rest, _MODEL_CALL), **said, stop_reason=reason, facts=rest
        )
    if which == "tool_call":
        arguments, result = (take_payload(rest, span.content, side) for side in TOOL_SIDES)
        return ToolCall(
            **common, **_take(rest, _TOOL_CALL), arguments=arguments, result=result, facts=rest
        )
    if which == REVIEW:
        verdict = span.content.get(_VERDICT, "{}")
        return Review(**common, **_take(rest, _REVIEW), verdict=verdict, facts=rest)
    return RunEdges(**common, facts=rest)


def _put_boundary(attributes: dict[str, Any], content: dict[str, str], boundary: Boundary) -> None:
    attributes |= {RECORD: "boundary", OPERATION: "invoke_agent"}
    _put(attributes, boundary, _BOUNDARY)
    for option, name in _CONTRACT.items():
        if (declared := getattr(boundary.contract, option)) is not None:
            attributes[name] = declared
    if boundary.error is not None:
        content[ERROR_MESSAGE] = boundary.error
    if boundary.discards:
        for member, name in _DISCARDS.items():
            attributes[name] = tuple(getattr(discard, member) for discard in boundary.discards)
    if boundary.extras:
        attributes[EXTRAS] = tuple(boundary.extras)
    sides = {"briefing": boundary.briefing, "result": boundary.result, **boundary.extras}
    for side, payload in sides.items():
        if payload is not None:
            put_payload(attributes, content, side, payload)


def put_messages(
    attributes: dict[str, Any],
    content: dict[str, str],
    request: message_list.Request | None,
    reply: tuple[Message, ...],
    unseen: tuple[str, ...],
) -> None:
    if request is not None or reply:
        content[MESSAGES] = message_list.encoded(request, reply)
        new = (entry for entry in (*(request or ()), *reply) if isinstance(entry, Message))
        attributes[MESSAGE_TOKENS] = sum(message.payload.tokens for message in new)
    if unseen:
        attributes[UNSEEN] = unseen


def take_messages(rest: dict[str, Any], content: Mapping[str, str]) -> dict[str, Any]:
    """Reads a model call's `request`, `reply` and `unseen` fields out of its span's attributes."""
    request, reply = message_list.decoded(content.get(MESSAGES))
    if request is not None or reply:
        rest.pop(MESSAGE_TOKENS, None)
    return {"request": request, "reply": reply, "unseen": tuple(rest.pop(UNSEEN, ()))}


def put_payload(
    attributes: dict[str, Any], content: dict[str, str], side: str, payload: Payload
) -> None:
    _put(attributes, payload, payload_names(side))
    if payload.heaviest:
        names, tokens = zip(*payload.heaviest, strict=True)
        attributes[f"handspan.{side}.heaviest.names"] = names
        attributes[f"handspan.{side}.heaviest.tokens"] = tokens
    if payload.text is not None:
        content[f"handspan.{side}"] = payload.text
    if payload.outline is not None:
        content[f"handspan.{side}.outline"] = payload.outline


def take_payload(rest: dict[str, Any], content: Mapping[str, str], side: str) -> Payload | None:
    figures = _take(rest, payload_names(side))
    if not figures:
        return None
    names = rest.pop(f"handspan.{side}.heaviest.names", ())
    tokens = rest.pop(f"handspan.{side}.heaviest.tokens", ())
    return Payload(
        **figures,
        heaviest=tuple(zip(names, tokens, strict=True)),
        text=content.get(f"handspan.{side}"),
        outline=content.get(f"handspan.{side}.outline"),
    )


def _put(attributes: dict[str, Any], source: object, names: Mapping[str, str]) -> None:
    for member, name in names.items():
        value = getattr(source, member)
        if value is not None and value is not False and value != ():
            attributes[name] = value


def _take(rest: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    taken = {}
    for member, name in names.items():
        if name in rest:
            value = rest.pop(name)
            taken[member] = tuple(value) if isinstance(value, list) else value
    return taken
