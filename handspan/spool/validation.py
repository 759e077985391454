"""Reading a spool line, and keeping one that is JSON and yet no span out of the store.

One changed byte can do that, and the row would then break every later reading of its run. Only
what readers rely on is demanded, since to refuse a sound line would be to lose it.
"""

from __future__ import annotations

import functools
import json
from typing import Any, get_args

from pydantic_core import SchemaValidator
from pydantic_core import core_schema as schema

from handspan.model import attributes as attr
from handspan.model import spans
from handspan.model.records import Kind, Shape, Status
from handspan.model.spans import OF_A_BOUNDARY, PARALLEL, Span

_TEXT = schema.str_schema()
_NUMBER = schema.float_schema(gt=-(2.0**63), lt=2.0**63)
_TIME = schema.int_schema(ge=0, lt=2**63)
_ID = schema.str_schema(pattern="^(?:[0-9a-f]{2})+$")
_SCALAR = schema.nullable_schema(
    schema.union_schema([_TEXT, schema.bool_schema(), schema.float_schema()], mode="left_to_right")
)
_OTHER = schema.union_schema([_SCALAR, schema.list_schema(_SCALAR)], mode="left_to_right")
_NAME = schema.nullable_schema(_TEXT)
_COUNT = schema.nullable_schema(_NUMBER)
_NAMES = schema.list_schema(_TEXT)

_CONFIG = schema.CoreConfig(strict=True, cache_strings="keys")

Types = dict[str, schema.CoreSchema]
# Cached, since every span of an agent repeats its schema.
_parsed = functools.lru_cache(maxsize=64)(json.loads)


def _each(kind: schema.CoreSchema, prefix: str, names: str) -> Types:
    return dict.fromkeys((prefix + name for name in names.split()), kind)


_TYPES: Types = {
    spans.RETURNS: schema.no_info_after_validator_function(_parsed, _TEXT),
    spans.RECORD: schema.literal_schema(
        ["run", "boundary", "model_call", "tool_call", spans.REVIEW, spans.FOREIGN]
    ),
    spans.KIND: schema.literal_schema(list(get_args(Kind))),
    attr.STATUS: schema.literal_schema(list(get_args(Status))),
    **dict.fromkeys((spans.SENDER, spans.AGENT, spans.RUN_ID, spans.TOOL_NAME), _TEXT),
    **dict.fromkeys(spans.OF_A_REVIEW, _TEXT),
    **dict.fromkeys((spans.EXTRAS, spans.FINISH_REASONS, spans.UNSEEN), _NAMES),
    **dict.fromkeys((spans.SERVICE, attr.ERROR_TYPE, attr.SCHEMA), _NAME),
    **dict.fromkeys((attr.SERVER_TOKENS, attr.IN_CHAT, attr.TURN_LIMIT), _COUNT),
    attr.CACHE_WRITE_TOKENS: _COUNT,
    **{name: schema.list_schema(_SCALAR) for names in PARALLEL for name in names},
    **_each(_NAME, "handspan.", "run.name run.label parent_id source framework"),
    **_each(_NAME, "gen_ai.", "request.model response.model provider.name"),
    **_each(
        _NAME, "handspan.sighting.", "name tool sender model provider run_id run_name run_label"
    ),
    **_each(_COUNT, "handspan.", "offered_tokens delivered_tokens cost_usd contract.budget"),
    **_each(_COUNT, "gen_ai.usage.", "input_tokens output_tokens cache_read.input_tokens"),
    **_each(_COUNT, "handspan.sighting.", "input_tokens output_tokens cached_tokens"),
    **_each(_NAMES, "handspan.fields.", "checked missing lost"),
    **_each(_NAMES, "handspan.contract.", "requires keeps ignore"),
}
_OF_A_PAYLOAD: Types = {
    "tokens": _NUMBER,
    "shape": schema.literal_schema(list(get_args(Shape))),
    "argument": _NAME,
    "heaviest.tokens": schema.list_schema(_NUMBER),
    **_each(_NAMES, "", "fields types heaviest.names"),
    **_each(_SCALAR, "", "is_json cut redacted estimated partial"),
}


def _object_of(members: Types) -> SchemaValidator:
    fields = {name: schema.typed_dict_field(member) for name, member in members.items()}
    return SchemaValidator(schema.typed_dict_schema(fields, config=_CONFIG), _CONFIG)


_LINE = _object_of(
    {
        "trace_id": _ID,
        "span_id": _ID,
        "parent_span_id": schema.nullable_schema(_ID),
        "name": _TEXT,
        "start_ns": _TIME,
        "end_ns": schema.nullable_schema(_TIME),
        "attributes": schema.dict_schema(),
        "content": schema.dict_schema(_TEXT, _TEXT),
    }
)


def span_in(line: bytes) -> Span | None:
    """None if the line is damaged."""
    try:
        members = _LINE.validate_json(line)
        attributes = members["attributes"]
        validator, parallel = _validator_for(
            tuple(attributes), attributes.get(spans.RECORD), spans.sides_of(attributes)
        )
        validator.validate_python(attributes)
    except (ValueError, TypeError, RecursionError):
        return None
    for names in parallel:
        if len({len(attributes[name]) for name in names}) > 1:
            return None
    return Span(**members)


@functools.lru_cache(maxsize=512)
def _validator_for(
    names: tuple[str, ...], record: Any, sides: tuple[str, ...]
) -> tuple[SchemaValidator, list[tuple[str, ...]]]:
    """For spans with those attributes: a validator, and the lists that must match in length."""
    needed = {spans.RECORD, *names}
    types, groups = dict(_TYPES), list(PARALLEL)
    if record == "boundary":
        needed.update(OF_A_BOUNDARY)
    elif record == "tool_call":
        needed.update(spans.OF_A_TOOL_CALL)
    elif record == spans.REVIEW:
        needed.update(spans.OF_A_REVIEW)
    for side in sides if record in ("boundary", "tool_call", spans.FOREIGN) else ():
        prefix = f"handspan.{side}."
        types |= {prefix + figure: kind for figure, kind in _OF_A_PAYLOAD.items()}
        groups.append((f"{prefix}heaviest.names", f"{prefix}heaviest.tokens"))
        if not needed.isdisjoint(spans.payload_names(side).values()):
            needed |= {f"{prefix}tokens", f"{prefix}shape"}
    parallel = [group for group in groups if not needed.isdisjoint(group)]
    members = {name: types.get(name, _OTHER) for name in needed.union(*parallel)}
    return _object_of(members), parallel
