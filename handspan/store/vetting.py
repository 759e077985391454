"""Keeping a spool line that is JSON, and yet no span, out of the store.

One changed byte can do that, and the row would then break every later reading of its run. Only
what readers rely on is demanded, since to refuse a sound line would be to lose it.
"""

from __future__ import annotations

import functools
import io
from collections.abc import Iterable
from typing import Any, get_args

from pydantic_core import SchemaValidator
from pydantic_core import core_schema as schema

from handspan.model import facts, spans
from handspan.model.records import Kind, Shape, Status
from handspan.model.required import OF_A_BOUNDARY, PARALLEL

_NO_SPAN = b"damaged\n"
_TEXT = schema.str_schema()
_NUMBER = schema.float_schema(gt=-(2.0**63), lt=2.0**63)
_TIME = schema.int_schema(ge=0, lt=2**63)
_ID = schema.str_schema(pattern="^(?:[0-9a-f]{2})+$")
_SCALAR = schema.nullable_schema(
    schema.union_schema([_TEXT, schema.bool_schema(), schema.float_schema()], mode="left_to_right")
)
_BY_NAME: dict[str, schema.CoreSchema] = {
    spans.RECORD: schema.literal_schema(["run", "boundary", "model_call", spans.SIGHTING]),
    "handspan.kind": schema.literal_schema(list(get_args(Kind))),
    facts.STATUS: schema.literal_schema(list(get_args(Status))),
    **dict.fromkeys(("handspan.sender", "gen_ai.agent.name", spans.RUN_ID), _TEXT),
    **dict.fromkeys((spans.EXTRAS, spans.FINISH_REASONS), schema.list_schema(_TEXT)),
    **{name: schema.list_schema(_SCALAR) for names in PARALLEL for name in names},
}
_BY_ENDING: dict[tuple[str, ...], schema.CoreSchema] = {
    (".shape",): schema.literal_schema(list(get_args(Shape))),
    (".heaviest.tokens",): schema.list_schema(_NUMBER),
    ("tokens", ".cost_usd", ".budget"): schema.nullable_schema(_NUMBER),
    (".fields", ".types", ".names", ".checked", ".missing", ".lost"): schema.list_schema(_TEXT),
    (".requires", ".keeps", ".ignore"): schema.list_schema(_TEXT),
    ("name", "label", ".model", ".source", ".framework", ".returns", ".argument", ".parent_id"): (
        schema.nullable_schema(_TEXT)
    ),
}
_OTHER = schema.union_schema([_SCALAR, schema.list_schema(_SCALAR)], mode="left_to_right")


def _object_of(members: dict[str, schema.CoreSchema]) -> SchemaValidator:
    fields = {name: schema.typed_dict_field(member) for name, member in members.items()}
    return SchemaValidator(schema.typed_dict_schema(fields, config={"strict": True}))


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


def vetted(lines: bytes) -> bytes:
    """The same lines, with a word that any store counts as damage in place of each bad one."""
    bad = {line for line in io.BytesIO(lines) if not _is_span(line) and line.strip()}
    return (
        b"".join(_NO_SPAN if line in bad else line for line in io.BytesIO(lines)) if bad else lines
    )


def _is_span(line: bytes) -> bool:
    try:
        attributes = _LINE.validate_json(line)["attributes"]
        validator, parallel = _demands(tuple(attributes), attributes.get(spans.RECORD))
        validator.validate_python(attributes)
    except (ValueError, TypeError):
        return False
    return all(len({len(attributes[name]) for name in names}) == 1 for names in parallel)


@functools.lru_cache(maxsize=512)
def _demands(names: tuple[str, ...], record: Any) -> tuple[SchemaValidator, list[tuple[str, ...]]]:
    """Of spans with those attributes: the types, with any that is lacking, and the paired lists."""
    needed = {spans.RECORD, *names, *(OF_A_BOUNDARY if record == "boundary" else ())}
    parallel = [group for group in PARALLEL if not needed.isdisjoint(group)]
    for side in _sides(names):
        needed |= {f"{side}.tokens", f"{side}.shape"}
        heaviest = (f"{side}.heaviest.names", f"{side}.heaviest.tokens")
        parallel += [] if needed.isdisjoint(heaviest) else [heaviest]
    return _object_of({name: _type_of(name) for name in needed.union(*parallel)}), parallel


def _sides(names: Iterable[str]) -> set[str]:
    """The prefix of each payload that any of the attributes describes."""
    split = (name.split(".") for name in names)
    found = (parts[1] for parts in split if len(parts) == 3 and parts[2] in ("tokens", "shape"))
    return {f"handspan.{side}" for side in found}


def _type_of(name: str) -> schema.CoreSchema:
    by_ending = (kind for endings, kind in _BY_ENDING.items() if name.endswith(endings))
    return _BY_NAME.get(name) or next(by_ending, _OTHER)
