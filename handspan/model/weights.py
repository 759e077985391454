"""The characters that each field of a payload holds.

The same walk tells whether a value is JSON data as it stands. Most are, and need no `Plain`.
"""

from __future__ import annotations

import math
from operator import itemgetter
from typing import Any

import pydantic_core

from handspan.model import limits
from handspan.model.members import Items, Members
from handspan.model.plain import PRINTABLE_INT

NAME_CHARS = 80

_OBJECTS = frozenset({dict, Members})
_LISTS = frozenset({list, Items})
_SCALARS = frozenset({str, int, float, bool, type(None)})
_USUAL_LEVELS = 20
"""What is deeper is most likely a cycle, which would be walked again at every level."""
_COLUMN_FROM = 4


class _NotPlainError(Exception):
    pass


class Weights:
    def __init__(self, values: float = math.inf, levels: float = math.inf) -> None:
        self.sizes: dict[str, int] = {}
        """By dotted path, in the order in which they first appear."""
        self.aliases: set[str] = set()
        self._values = values
        self._levels = levels
        self._is_trusted = values == math.inf

    @classmethod
    def of(cls, data: Any) -> Weights:
        """For data that `Plain` or a JSON parser made."""
        weights = cls()
        weights._weigh(data, "", 0)
        return weights

    @classmethod
    def if_plain(cls, value: Any) -> Weights | None:
        """None if `Plain` might change anything in it but a lone surrogate."""
        weights = cls(limits.MEASURED_VALUES, _USUAL_LEVELS)
        try:
            return weights if weights._weigh(value, "", 0) <= limits.MEASURED_CHARS else None
        except _NotPlainError:
            return None

    def _weigh(self, data: Any, path: str, depth: int) -> int:
        kind = type(data)
        if kind not in _OBJECTS and kind not in _LISTS:
            return self._scalar(data)
        self._values -= len(data)
        if self._values <= 0 or depth >= self._levels:
            raise _NotPlainError
        if kind in _LISTS:
            return self._items(data, path, depth + 1) + len(data) + 1
        if kind is Members:
            self.aliases.update(data.aliases)
        sizes, total = self.sizes, 1
        for name, value in data.items():
            if type(name) is not str:
                self._refuse()
            child = f"{path}.{name[:NAME_CHARS]}" if path else name[:NAME_CHARS]
            if type(value) is str:
                size = len(value) + len(name) + 6
            else:
                sizes.setdefault(child, 0)
                size = self._weigh(value, child, depth + 1) + len(name) + 4
            sizes[child] = sizes.get(child, 0) + size
            total += size
        return total

    def _items(self, items: list[Any], path: str, depth: int) -> int:
        if len(items) >= _COLUMN_FROM:
            kinds = set(map(type, items))
            if kinds <= _SCALARS:
                return self._column(items, kinds)
            if kinds <= _OBJECTS and (size := self._table(items, path)):
                if Members in kinds:
                    self.aliases.update(*{getattr(row, "aliases", ()) for row in items})
                return size
        total = 0
        for item in items:
            total += self._weigh(item, path, depth)
        return total

    def _table(self, rows: list[dict[Any, Any]], path: str) -> int | None:
        """Flat objects with the same fields are weighed by column, which loops in C."""
        first = rows[0]
        if not _SCALARS.issuperset(map(type, first.values())) or len(set(map(len, rows))) > 1:
            return None
        self._values -= len(rows) * len(first)
        if self._values <= 0:
            raise _NotPlainError
        columns = []
        for name in first:
            try:
                column = list(map(itemgetter(name), rows))
            except KeyError:
                return None
            if type(name) is not str or not (kinds := set(map(type, column))) <= _SCALARS:
                return None
            columns.append((name, self._column(column, kinds) + len(rows) * (len(name) + 4)))
        total = len(rows)
        for name, size in columns:
            child = f"{path}.{name[:NAME_CHARS]}" if path else name[:NAME_CHARS]
            self.sizes[child] = self.sizes.get(child, 0) + size
            total += size
        return total

    def _column(self, scalars: list[Any], kinds: set[type]) -> int:
        if kinds == {str}:
            return sum(map(len, scalars)) + 2 * len(scalars)
        if kinds == {float} or (kinds == {int} and max(map(abs, scalars)) < PRINTABLE_INT):
            # JSON spells numbers as `str` does and ten times as fast, but for these few.
            spelled = pydantic_core.to_json(scalars).decode()
            if not ("e" in spelled or "N" in spelled or "I" in spelled or "0.0000" in spelled):
                return len(spelled) - len(scalars) - 1
        return sum(map(self._scalar, scalars))

    def _scalar(self, value: Any) -> int:
        kind = type(value)
        if kind is int:
            if abs(value) >= PRINTABLE_INT:
                self._refuse()
        elif kind is float:
            if not math.isfinite(value):
                self._refuse()
        elif isinstance(value, str):
            return len(value) + 2
        elif kind not in _SCALARS:
            self._refuse()
        return len(str(value))

    def _refuse(self) -> None:
        if not self._is_trusted:
            raise _NotPlainError
