"""Attributes that an export turned into nested objects, back under their dotted names."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from handspan.model import fields

# An object under any other name, such as a function's argument, is a value and stays whole.
_NAMESPACE = re.compile(
    r"(gen_ai|llm|openinference|graph|tool|agent|session|traceloop|langfuse|mlflow|logfire"
    r"|pydantic_ai|handspan|gcp|service|telemetry|exception|error|code)(\..*)?"
)
_PAYLOAD = re.compile(
    r".*\.(arguments|\w*parameters|json_schema|spanInputs|spanOutputs|tokenUsage|\w+_details"
    r"|metadata|content|tool_call_args|tool_response|llm_request|llm_response)"
    r"|gen_ai\.tool\.(call\.result|input|output)|(traceloop|langfuse)\..*\.(input|output)"
)
_NUMBERED = re.compile(r"llm\..*|gen_ai\.(prompt|completion)(\..*)?")
_WRAPPER = re.compile(r"Value|(string|int|double|bool)(Value|_value)")
_LEVELS = 12


def attributes_of(value: Any) -> dict[str, Any]:
    """From an object, its JSON text, or a list of keys and values."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value or "{}")
    if isinstance(value, list):
        value = dict(map(_pair, fields.mappings(value)))
    if value is not None and not isinstance(value, dict):
        raise ValueError("its attributes are not an object")
    return {
        name: item for key, held in fields.mapping(value).items() for name, item in _flat(key, held)
    }


def _pair(pair: dict[str, Any]) -> tuple[str, Any]:
    """Go's SDK writes a value as `{"Type": ..., "Value": ...}`, and OTLP as `{"intValue": ...}`."""
    value = pair.get("value", pair.get("Value"))
    wrapped = [held for key, held in fields.mapping(value).items() if _WRAPPER.fullmatch(key)]
    return fields.string(pair.get("key", pair.get("Key"))), wrapped[0] if wrapped else value


def _flat(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and key in ("input", "output") and "value" in value:
        yield from ((f"{key}.{name}", item) for name, item in value.items() if item is not None)
    elif isinstance(value, dict) and _holds_attributes(key):
        for name, item in value.items():
            yield from _flat(f"{key}.{name}", item)
    elif fields.mappings(value) and _NUMBERED.fullmatch(key) and _holds_attributes(key):
        for number, item in enumerate(value):
            yield from _flat(f"{key}.{number}", item)
    elif value is not None and value == value:
        yield key, value


def _holds_attributes(key: str) -> bool:
    is_named_so = _NAMESPACE.fullmatch(key) and not _PAYLOAD.fullmatch(key)
    return bool(is_named_so) and key.count(".") < _LEVELS
