"""The type of each attribute of handspan's own spans, for those that come from outside.

Jaeger gives a list back as its JSON, and Zipkin gives everything as text, so both are read too.
"""

from __future__ import annotations

import functools
import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, get_args

import pydantic_core

from handspan.config import limits
from handspan.config.charset import well_formed
from handspan.model import attributes as attr
from handspan.model import spans
from handspan.model.records import Kind, Shape, Status
from handspan.payloads.accessors import LARGEST_COUNT
from handspan.payloads.privacy.redaction.attributes import redact_name
from handspan.payloads.privacy.schema_text import schema_text

T = TypeVar("T")
Names = tuple[str, ...]

_REMEMBERED_CHARS = 10_000


def by_names(work_out: Callable[[Names, Names], T]) -> Callable[[Names, Names], T]:
    """Caches `work_out` by attribute names.

    Oversized names, which anyone may send, are not cached.
    """
    remembered = functools.lru_cache(maxsize=256)(work_out)

    def ask(names: Names, sides: Names) -> T:
        is_usual = sum(map(len, names)) <= _REMEMBERED_CHARS
        return (remembered if is_usual else work_out)(names, sides)

    return ask


Check = Callable[[Any], Any]
"""Checks one attribute: returns the value to keep, or raises `ValueError` with what is expected."""

_NAME_CHARS = 4000
_LONGEST_LIST = 10_000
_SIDE_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")
# The unknown attributes that are kept. Others, added by a processor or a collector, are dropped
# since they may hold captured text.
_KEPT_UNKNOWN = re.compile(r"handspan\.[\w.-]{1,200}|gen_ai\.[\w.]{1,200}(?:\.id|\.name|_tokens)")


def _parsed(value: Any) -> Any:
    try:
        return pydantic_core.from_json(well_formed(value)) if isinstance(value, str) else value
    except ValueError:
        return value


def _name(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    return redact_name(well_formed(value))[:_NAME_CHARS]


def _optional_name(value: Any) -> str | None:
    return None if value is None else _name(value)


def _amount(value: Any) -> int | float:
    value = _parsed(value)
    if type(value) not in (int, float) or not 0 <= value < LARGEST_COUNT:
        raise ValueError("a number from 0 to a trillion")
    amount: int | float = value
    return amount


def _count(value: Any) -> int:
    if type(value) is int and 0 <= value < LARGEST_COUNT:
        return value
    if (amount := _amount(value)) != int(amount):
        raise ValueError("a whole number")
    return int(amount)


def switch(value: Any) -> bool:
    if type(value) is bool:
        return value
    value = _parsed(value.lower() if isinstance(value, str) else value)
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def _one_of(*choices: str) -> Check:
    def check(value: Any) -> Any:
        if value not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return value

    return check


def _matching(pattern: re.Pattern[str], what: str) -> Check:
    def check(value: Any) -> Any:
        if not isinstance(value, str) or not pattern.fullmatch(value):
            raise ValueError(what)
        return value

    return check


def _list_of(item: Check) -> Check:
    def check(value: Any) -> tuple[Any, ...]:
        value = _parsed(value)
        if not isinstance(value, list | tuple) or len(value) > _LONGEST_LIST:
            raise ValueError(f"a list of at most {_LONGEST_LIST:,} items")
        return tuple(map(item, value))

    return check


def _schema(value: Any) -> str:
    is_text = isinstance(value, str) and len(value) <= limits.KEPT_TEXT_BYTES
    if not is_text or not isinstance(schema := _parsed(value), dict | list | bool):
        raise ValueError("a JSON Schema, as text")
    cleaned = schema_text(schema, keep_text=True)
    return well_formed(value) if json.loads(cleaned) == schema else cleaned


def _schema_object(value: Any) -> str:
    schema = json.loads(text := _schema(value))
    options = schema.get("anyOf", []) if isinstance(schema, dict) else None
    if not isinstance(options, list) or not all(isinstance(o, dict | bool) for o in options):
        raise ValueError("a JSON object that is a schema")
    return text


def _anything(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return _list_of(_scalar)(value)
    return _scalar(value)


def _scalar(value: Any) -> Any:
    if isinstance(value, int | float) and abs(value) < 2**63 and math.isfinite(value):
        return value
    if value is not None and not isinstance(value, str):
        raise ValueError("text, a finite number, a switch, or a list of those")
    return _optional_name(value)


def _each(check: Check, prefix: str, names: str) -> dict[str, Check]:
    return dict.fromkeys((prefix + name for name in names.split()), check)


_names = _list_of(_name)
_CHECKS: dict[str, Check] = {
    spans.RECORD: _one_of("run", "boundary", "model_call", "tool_call"),
    spans.TOOL_NAME: _name,
    spans.UNSEEN: _list_of(_one_of(*attr.UNSEEN_KINDS)),
    spans.MESSAGE_TOKENS: _count,
    spans.RUN_ID: _matching(re.compile("[0-9a-f]{32}"), "32 hex digits"),
    spans.EXTRAS: _list_of(_matching(_SIDE_NAME, "a list of lower-case names")),
    spans.RETURNS: _schema_object,
    spans.FINISH_REASONS: _names,
    spans.KIND: _one_of(*get_args(Kind)),
    "handspan.cost_usd": _amount,
    "handspan.discards.certain": _list_of(switch),
    attr.STATUS: _one_of(*get_args(Status)),
    attr.SCHEMA: _schema,
    attr.STRICT_TOOLS: _schema_object,
    attr.CARRIED_SHARES: _list_of(_amount),
    attr.DOUBLED_ITEMS: _list_of(_count),
    **_each(_name, "handspan.", "sender parent_id framework source contract.role run.name"),
    **_each(_name, "handspan.", "run.label chat.reply_id"),
    **_each(_name, "gen_ai.", "operation.name agent.name request.model provider.name"),
    **_each(_count, "handspan.", "offered_tokens delivered_tokens contract.budget"),
    **_each(_count, "gen_ai.usage.", "input_tokens output_tokens cache_read.input_tokens"),
    **_each(_names, "handspan.fields.", "checked missing lost"),
    **_each(_names, "handspan.contract.", "requires keeps ignore"),
    **_each(_names, "handspan.discards.", "field cause detail"),
    **_each(switch, "handspan.", "untimed contract.final"),
    **dict.fromkeys((spans.SERVICE, spans.CONVENTION, attr.ERROR_TYPE, attr.HISTORY), _name),
    **dict.fromkeys((attr.AGENT_ID, attr.TOOL_CALL_ID, attr.RESUMES), _optional_name),
    **dict.fromkeys((attr.NEVER_RAN, attr.CONTRACT_FAILURE, attr.INVOCATION), _optional_name),
    **dict.fromkeys((attr.RESPONSE_MODEL, attr.FORMAT_FIELD, attr.CALLER), _optional_name),
    **dict.fromkeys((attr.SERVER, attr.FILTER, attr.SKIPPED_OUTPUT), _optional_name),
    **dict.fromkeys((attr.TURN_LIMIT, attr.IN_CHAT, attr.FILTERED_SIBLINGS), _count),
    **dict.fromkeys((attr.SERVER_TOKENS, attr.MESSAGES, attr.REPEATS, attr.SERVER_PORT), _count),
    **dict.fromkeys((attr.WORKFLOW, attr.UNSENT), switch),
    **dict.fromkeys((attr.SHADOWED_AGENTS, attr.SHADOWED_FILES, attr.SHADOWED_BY), _names),
    **dict.fromkeys((attr.CARRIES, attr.LOOSE_TOOLS, attr.SENDERS, attr.DOUBLED_KEYS), _names),
    **dict.fromkeys((attr.OVERWRITTEN_KEYS, attr.OVERWRITTEN_FROM, attr.NODE_READS), _names),
    **dict.fromkeys((attr.BACKGROUND, attr.FORK, attr.UNKNOWN_AGENT, attr.SPILLED), switch),
    **dict.fromkeys((attr.CUT, attr.OVER_BUDGET, attr.TOOL_OUTPUT, attr.TYPED), switch),
    **dict.fromkeys((attr.INFERRED, attr.STRICT, attr.PAYLOAD, attr.EXTRACTED), switch),
    **dict.fromkeys((attr.SWALLOWED, attr.RESUMED, attr.PAUSED, attr.RUNS_AGENT), switch),
    **dict.fromkeys((attr.SIDE_AGENT, attr.TOTAL), switch),
}
_PAYLOAD_CHECKS: dict[str, Check] = {
    "tokens": _count,
    "shape": _one_of(*get_args(Shape)),
    "argument": _name,
    "heaviest.tokens": _list_of(_count),
    **_each(_names, "", "fields types heaviest.names"),
    **_each(switch, "", "is_json cut redacted estimated partial"),
}


def checked(name: str, value: Any, check: Check | None = None) -> Any:
    check = check or _CHECKS[name]
    try:
        return check(value)
    except ValueError as wanted:
        raise ValueError(f"{name} must be {wanted}") from None


def checked_attributes(given: Mapping[str, Any], sides: tuple[str, ...]) -> dict[str, Any]:
    """In their order, redacted, and of the types that the store and the rules count on."""
    kept = {}
    try:
        for name, check in _checks_for(tuple(given), sides):
            kept[name] = check(given[name])
    except ValueError as wanted:
        raise ValueError(f"{name} must be {wanted}") from None
    return kept


@by_names
def _checks_for(names: tuple[str, ...], sides: tuple[str, ...]) -> list[tuple[str, Check]]:
    prefixes = {f"handspan.{side}.": len(side) + len("handspan..") for side in sides}
    checks = []
    for name in names:
        figures = (name[length:] for prefix, length in prefixes.items() if name.startswith(prefix))
        check = _PAYLOAD_CHECKS.get(next(figures, "")) or _CHECKS.get(name)
        if check or _KEPT_UNKNOWN.fullmatch(name):
            checks.append((name, check or _anything))
    return checks
