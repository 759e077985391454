"""Hiding secrets, known by their shape or by their name. Every pattern takes linear time.

Redact first and cut afterwards: half a key has no shape.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from handspan.payloads.privacy.redaction import assignments, colours, entries, names, shapes
from handspan.payloads.privacy.redaction.colours import TextRange
from handspan.payloads.privacy.redaction.names import Secrecy, announced, is_secret_name, secrecy
from handspan.payloads.privacy.redaction.prefilter import Prefilter

__all__ = ["REDACTED", "is_secret_name", "redact", "redact_data"]

REDACTED = "[REDACTED]"

_SHORTEST = len("pwd=1234")
# Clues are the prefilter's patterns. Long or repeated ones overflow its automaton's cache, so they
# are kept short, and all those that start with a name share one copy of the name's pattern.
_AFTER_KEY = rf'(?: for| of)?(?: [a-z0-9_.-]+)?{names.BREAK}":'
_NAMED = f"(?i:{names.CLUE}(?:{assignments.AFTER_NAME}|{entries.AFTER_NAME}|{_AFTER_KEY}))"
_BY_NAME = (_NAMED, *assignments.CLUES, *entries.CLUES)
_ANYTHING = Prefilter(*shapes.CLUES, *_BY_NAME, colours.CLUE)
_ASSIGNED = Prefilter(*_BY_NAME)
_COLOURED = Prefilter(colours.CLUE)


def redact(text: str) -> str:
    """`text` with each secret replaced by a marker."""
    if len(text) < _SHORTEST or not _ANYTHING.catches(text):
        return text
    if _COLOURED.catches(text):
        # A colour code may be all that separates a key from the word before it.
        return _hidden(text, [*_shaped(text), *colours.found_without(_secrets, text)])
    return _hidden(text, _secrets(text))


def redact_data(data: Any, text: str | None = None) -> Any:
    """Returns JSON data with its secrets redacted, or `data` itself when it holds none.

    `text` is the data as compact JSON. If given, one fast scan of it skips most clean data.
    """
    if text is not None and not _ANYTHING.catches(text):
        return data
    cleaned = _cleaned(data)
    return data if cleaned == data else cleaned


def _secrets(text: str) -> Iterator[TextRange]:
    yield from _shaped(text)
    if _ASSIGNED.catches(text):
        yield from assignments.assigned_secrets(text)


def _shaped(text: str) -> Iterator[TextRange]:
    for pattern in shapes.patterns_for(text):
        yield from (found.span(1) for found in pattern.finditer(text))


def _hidden(text: str, ranges: Iterable[TextRange]) -> str:
    """Replaces each range of `text` with a marker. Overlapping ranges become one marker."""
    pieces: list[str] = []
    done = 0
    for start, end in sorted(ranges):
        if start >= done:
            pieces += (text[done:start], REDACTED)
        done = max(done, end)
    return "".join([*pieces, text[done:]]) if pieces else text


def _cleaned(data: Any, level: Secrecy = Secrecy.NONE) -> Any:
    """Returns `data` redacted. `level` says how surely its key marks it as a secret."""
    if isinstance(data, str):
        return REDACTED if data and level and level.hides(data) else redact(data)
    if isinstance(data, list):
        return _cleaned_list(data, level)
    return _cleaned_object(data, level) if isinstance(data, dict) else data


def _cleaned_object(data: dict[str, Any], outer: Secrecy) -> dict[str, Any]:
    cleaned: dict[str, Any] = {}
    held = entries.holders(data)
    for name, value in data.items():
        shown = redact(name)
        if shown in cleaned:  # Two keys that were secrets stay two entries.
            shown = f"{shown} {len(cleaned) + 1}"
        level = secrecy(name)
        if level is Secrecy.ALWAYS and value and value is not True:
            cleaned[shown] = REDACTED
        elif outer is Secrecy.ALWAYS:
            cleaned[shown] = _cleaned(value, outer)
        else:
            cleaned[shown] = _cleaned(value, max(level, held.get(name, level)))
    return cleaned


def _cleaned_list(items: list[Any], level: Secrecy) -> list[Any]:
    cleaned: list[Any] = []
    before, is_in_key = "", False
    for item in items:
        if not isinstance(item, str):
            cleaned.append(_cleaned(item, level))
            before, is_in_key = "", False
            continue
        is_announced = announced(before).hides(item) and not assignments.reads_as_words(item)
        cleaned.append(REDACTED if is_in_key or is_announced else _cleaned(item, level))
        # A private key may be split into one list item per line. Hide them all.
        if "PRIVATE KEY" in item:
            is_in_key = "-----BEGIN " in item and "-----END " not in item
        before = item
    return cleaned
