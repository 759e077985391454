"""The first few of a ranking, from more items than fit in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_SPARE = 1000


class Shortlist(Generic[T]):
    """Keeps the `size` lowest by `rank`, or with None all. Of equals, the earlier comes first."""

    def __init__(self, size: int | None, rank: Callable[[T], Any]) -> None:
        self.seen = 0
        self._size, self._rank = size, rank
        self._items: list[T] = []

    def add(self, item: T) -> None:
        self.seen += 1
        self._items.append(item)
        if self._size is not None and len(self._items) > 2 * self._size + _SPARE:
            self._items = self.ranked()

    def ranked(self) -> list[T]:
        return sorted(self._items, key=self._rank)[: self._size]
