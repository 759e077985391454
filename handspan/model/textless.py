"""Captured text hides in names too: headings, keys that are data, a schema's descriptions."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Mapping
from typing import Any

from handspan.model import facts
from handspan.model.schema_text import schema_text
from handspan.model.spans import DISCARDED_FIELDS, RETURNS, sides_of

# A key such as an order's id or an address is data, and differs from run to run.
_NAME = re.compile(
    r"(?!.*\d{3})(?:[^\W\d]|[$@])[\w-]{0,63}(?: [^\W\d]+){0,2}"
    r"|[a-z_]{1,40}[a-z]\d{3,4}(?:_[a-z_]{1,40})?"  # As in sha256 and iso3166_code.
)
_ADDRESS = re.compile(r"(?<![^\s.])[^\s.]+@\S+|(?<!\w)\w+://\S+")


def without_data(path: str) -> str:
    """A dotted path, with `*` for each key that reads as a value and not as a name."""
    keys = _ADDRESS.sub("*", path).split(".") if path else ()
    return ".".join(key if _NAME.fullmatch(key) else "*" for key in keys)


def fields_without_data(field: str) -> str:
    """The same for a finding's `field`, which may name several."""
    return ", ".join(map(without_data, field.split(", ")))


def textless_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """A span's attributes, fit to leave the machine when no content may."""
    kept = dict(attributes)
    for side in sides_of(attributes):
        prefix = f"handspan.{side}."
        if kept.get(f"{prefix}shape") != "structured":
            # The headings of a text are part of that text.
            for figure in ("fields", "heaviest.names", "heaviest.tokens"):
                kept.pop(prefix + figure, None)
        if fields := kept.get(f"{prefix}fields"):
            kept[f"{prefix}fields"] = tuple(dict.fromkeys(_paths(tuple(fields))))
        if heaviest := kept.get(f"{prefix}heaviest.names"):
            kept[f"{prefix}heaviest.names"] = _paths(tuple(heaviest))
        if types := kept.get(f"{prefix}types"):
            kept[f"{prefix}types"] = _types(tuple(types))
    if discarded := kept.get(DISCARDED_FIELDS):
        kept[DISCARDED_FIELDS] = _paths(tuple(discarded))
    return kept | _schemas(attributes)


def _schemas(attributes: Mapping[str, Any]) -> dict[str, str]:
    """Those that were taken from a request to a model. One that the code declares is no capture."""
    names = (facts.SCHEMA, facts.STRICT_TOOLS, *([RETURNS] * (facts.INFERRED in attributes)))
    return {
        name: _schema(attributes[name], name == facts.STRICT_TOOLS)
        for name in names
        if attributes.get(name)
    }


@functools.lru_cache(maxsize=256)
def _paths(paths: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(without_data, paths))


@functools.lru_cache(maxsize=256)
def _types(types: tuple[str, ...]) -> tuple[str, ...]:
    pairs = (typed.rpartition(":") for typed in types)
    return tuple(sorted({f"{without_data(name)}:{kind}" for name, _, kind in pairs}))


@functools.lru_cache(maxsize=32)
def _schema(text: str, by_name: bool) -> str:
    return schema_text(json.loads(text), keep_text=False, by_name=by_name)
