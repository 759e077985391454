"""Saying so when a log is not recognised because its keys are in another letter case."""

from __future__ import annotations

from itertools import islice
from typing import Any

_MARKS: tuple[str, ...] = ("resourceSpans", "scopeSpans", "batches", "spans", "operationName")
_MARKS += ("localEndpoint", "sessionId", "parentUuid")
_BY_LOWER_CASE = {mark.lower(): mark for mark in _MARKS}
_LEVELS = 7
_ITEMS = 50


def miscased(value: Any) -> str | None:
    """A clause on the first key that would mark a format, were it spelled as that format does."""
    level = [value]
    for _ in range(_LEVELS):
        objects = [item for item in level if isinstance(item, dict)]
        for key in (key for item in objects for key in islice(item, _ITEMS)):
            if (mark := _BY_LOWER_CASE.get(key.lower(), key)) != key:
                return f'the key "{key}" is in another letter case than "{mark}"'
        holders = (*(item.values() for item in objects), *(i for i in level if isinstance(i, list)))
        level = [inner for holder in holders for inner in islice(holder, _ITEMS)][: _ITEMS**2]
    return None
