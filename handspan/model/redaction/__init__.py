"""Hiding secrets, known by their shape or by their name. Every pattern takes linear time.

Redact first and cut afterwards: half a key has no shape.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from handspan.model.redaction import assignments, shapes
from handspan.model.redaction.names import ENDING, announces_secret, is_secret_name
from handspan.model.redaction.sieve import Sieve

__all__ = ["REDACTED", "is_secret_name", "redact", "redact_data"]

REDACTED = "[REDACTED]"

_SHORTEST = len("token=1234")
_NAMING_KEYS = ("name", "Name", "key", "Key")
_VARIABLE = re.compile(r"[A-Za-z0-9_.-]{0,80}[A-Za-z]")
_NAMED_ENTRY = rf'(?i:"(?:name|key)":"[a-z0-9_.-]*{ENDING}")'
_ANYTHING = Sieve(*shapes.CLUES, *assignments.CLUES, _NAMED_ENTRY)
_SHAPED = Sieve(*shapes.CLUES)
_ASSIGNED = Sieve(*assignments.CLUES)


def redact(text: str) -> str:
    """`text` with each secret replaced by a marker."""
    if len(text) < _SHORTEST or not _ANYTHING.catches(text):
        return text
    if _SHAPED.catches(text):
        for pattern in shapes.patterns_for(text):
            text = _hidden(text, (found.span(1) for found in pattern.finditer(text)))
    if _ASSIGNED.catches(text):
        text = _hidden(text, assignments.assigned_secrets(text))
    return text


def redact_data(data: Any, text: str | None = None) -> Any:
    """JSON data without its secrets, or `data` itself when it holds none.

    Given `text`, its compact JSON, one pass over that mostly tells so.
    """
    if text is not None and not _ANYTHING.catches(text):
        return data
    cleaned = _cleaned(data)
    return data if cleaned == data else cleaned


def _hidden(text: str, stretches: Iterable[tuple[int, int]]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in stretches:
        pieces += (text[done:start], REDACTED)
        done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def _cleaned(data: Any) -> Any:
    if isinstance(data, str):
        return redact(data)
    if isinstance(data, list):
        return _cleaned_list(data)
    return _cleaned_object(data) if isinstance(data, dict) else data


def _cleaned_object(data: dict[str, Any]) -> dict[str, Any]:
    cleaned: dict[str, Any] = {}
    for name, value in data.items():
        is_entry = name in ("value", "Value") and isinstance(value, str)
        is_secret = is_secret_name(name) or (is_entry and _names_secret(data))
        shown = redact(name)
        if shown in cleaned:  # Two keys that were secrets stay two entries.
            shown = f"{shown} {len(cleaned) + 1}"
        cleaned[shown] = REDACTED if is_secret and value and value is not True else _cleaned(value)
    return cleaned


def _names_secret(entry: dict[str, Any]) -> bool:
    """As in `{"name": "DB_PASSWORD", "value": ...}`."""
    names = (entry.get(key) for key in _NAMING_KEYS)
    return any(isinstance(n, str) and _VARIABLE.fullmatch(n) and is_secret_name(n) for n in names)


def _cleaned_list(items: list[Any]) -> list[Any]:
    cleaned: list[Any] = []
    before, is_in_key = "", False
    for item in items:
        if not isinstance(item, str):
            cleaned.append(_cleaned(item))
            before, is_in_key = "", False
            continue
        is_announced = announces_secret(before) and not assignments.reads_as_words(item)
        cleaned.append(REDACTED if is_in_key or is_announced else redact(item))
        # The lines of a key file, each an item.
        if "PRIVATE KEY" in item:
            is_in_key = "-----BEGIN " in item and "-----END " not in item
        before = item
    return cleaned
