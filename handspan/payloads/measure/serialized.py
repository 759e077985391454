"""A value as JSON data and as text, with the characters that each of its fields holds.

The same walk tells whether a value is JSON data as it stands. Most are, and need no `Plain`.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from operator import countOf, itemgetter
from typing import Any, NamedTuple

import pydantic_core

from handspan.config import limits
from handspan.config.charset import well_formed
from handspan.payloads.measure import media
from handspan.payloads.measure.media import may_be_in
from handspan.payloads.measure.plain import PRINTABLE_INT, Items, Members, Plain
from handspan.payloads.privacy.redaction.prefilter import is_scanned_in_place

NAME_CHARS = 80

_OBJECTS = frozenset({dict, Members})
_LISTS = frozenset({list, Items})
_SCALARS = frozenset({str, int, float, bool, type(None)})
_USUAL_LEVELS = 20
"""The depth at which the fast walk gives up, since deeper data is most likely a cycle."""
_COLUMN_FROM = 4
_PATH_CHARS = 500
"""The longest path whose fields are listed, since each field would repeat that path."""


class _NotPlainError(Exception):
    pass


class Weights:
    def __init__(self, values: float = math.inf, levels: float = math.inf) -> None:
        self.sizes: dict[str, int] = {}
        """The characters in each field, by dotted path, in order of first appearance."""
        self.aliases: set[str] = set()
        self._values = values
        self._levels = levels
        self._chars = limits.MEASURED_CHARS
        self._is_trusted = values == math.inf

    @classmethod
    def of(cls, data: Any) -> Weights:
        """Measures the fields of data that `Plain` or a JSON parser made."""
        weights = cls()
        weights._weigh(data, "", 0)
        return weights

    @classmethod
    def if_plain(cls, value: Any) -> Weights | None:
        """Measures a value that is JSON data already.

        Returns None if `Plain` might change anything in it but a lone surrogate.
        """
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
        if len(path) > _PATH_CHARS:
            sizes, path = {}, path[: _PATH_CHARS + 1]
        for name, value in data.items():
            if type(name) is not str:
                self._refuse()
            child = f"{path}.{name[:NAME_CHARS]}" if path else name[:NAME_CHARS]
            if type(value) is str and len(value) < media.ENCODED_FROM_CHARS:
                size = len(value) + len(name) + 6
            else:
                sizes.setdefault(child, 0)
                size = self._weigh(value, child, depth + 1) + len(name) + 4
            sizes[child] = sizes.get(child, 0) + size
            total += size
        return total

    def _items(self, items: list[Any], path: str, depth: int) -> int:
        if len(items) >= _COLUMN_FROM:
            if media.is_numeric_array(items):
                self._refuse()
            size = self._column(items) if type(items[0]) in _SCALARS else self._table(items, path)
            if size is not None:
                return size
        total = 0
        for item in items:
            total += self._weigh(item, path, depth)
        return total

    def _table(self, rows: list[Any], path: str) -> int | None:
        """Returns the size of flat rows with the same fields, or None for any other list.

        It works by column, so that the loops run in C.
        """
        first, kind = rows[0], type(rows[0])
        if (
            kind not in _OBJECTS
            or len(path) > _PATH_CHARS
            or not _SCALARS.issuperset(map(type, first.values()))
            or countOf(map(type, rows), kind) < len(rows)
            or countOf(map(len, rows), len(first)) < len(rows)
        ):
            return None
        if kind is Members:
            self.aliases.update(*{row.aliases for row in rows})
        self._values -= len(rows) * len(first)
        if self._values <= 0:
            raise _NotPlainError
        weighed = []
        for name in first:
            try:
                column = list(map(itemgetter(name), rows))
            except KeyError:
                return None
            if type(name) is not str or (size := self._column(column)) is None:
                return None
            weighed.append((name, size + len(rows) * (len(name) + 4)))
        total = len(rows)
        for name, size in weighed:
            child = f"{path}.{name[:NAME_CHARS]}" if path else name[:NAME_CHARS]
            self.sizes[child] = self.sizes.get(child, 0) + size
            total += size
        return total

    def _column(self, values: list[Any]) -> int | None:
        """Returns the total characters of the values, or None unless they are all scalars."""
        kind, count = type(values[0]), len(values)
        if countOf(map(type, values), kind) == count:
            if kind is str and max(lengths := list(map(len, values))) < media.ENCODED_FROM_CHARS:
                return sum(lengths) + 2 * count
            if kind is bool:
                return len("False") * count - sum(values)
            if kind is float or (kind is int and max(map(abs, values)) < PRINTABLE_INT):
                # JSON writes numbers as `str` does, ten times as fast. The test finds exceptions.
                text = pydantic_core.to_json(values).decode()
                if not ("e" in text or "N" in text or "I" in text or "0.0000" in text):
                    return len(text) - count - 1
        return sum(map(self._scalar, values)) if _SCALARS.issuperset(map(type, values)) else None

    def _scalar(self, value: Any) -> int:
        kind = type(value)
        if kind is int:
            if abs(value) >= PRINTABLE_INT:
                self._refuse()
        elif kind is float:
            if not math.isfinite(value):
                self._refuse()
        elif isinstance(value, str):
            self._chars -= len(value)
            if not self._is_trusted and (self._chars < 0 or media.may_be_in(value)):
                raise _NotPlainError
            return len(value) + 2
        elif kind not in _SCALARS:
            self._refuse()
        return len(str(value))

    def _refuse(self) -> None:
        if not self._is_trusted:
            raise _NotPlainError


class Serialized(NamedTuple):
    data: Any
    """The value itself, unless it had to be changed."""
    text: str
    unseen: Collection[str] = ()
    weights: Weights | None = None
    partial: bool = False
    left_out: float = 0
    """The ratio of values skipped at the measuring limit to values measured."""


def serialize(value: Any) -> Serialized:
    if isinstance(value, str) and len(value) <= limits.MEASURED_CHARS and not may_be_in(value):
        value = value if is_scanned_in_place(value) else well_formed(value)
        return Serialized(value, value)
    if weights := Weights.if_plain(value):
        try:
            # A lone surrogate is refused, or might be replaced in some other way than ours.
            if "\ufffd" not in (text := compact_json(value)):
                return Serialized(value, text, weights.aliases, weights)
        except (pydantic_core.PydanticSerializationError, UnicodeError):
            pass
    plain = Plain(value)
    text = plain.data if isinstance(plain.data, str) else compact_json(plain.data)
    return Serialized(
        plain.data, text, plain.unseen, None, plain.partial, plain.skipped / plain.taken
    )


def compact_json(data: Any) -> str:
    return pydantic_core.to_json(data).decode()
