"""Turning built-in Python values into JSON data that is bounded and can always be written."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from handspan.model import limits
from handspan.model.charset import well_formed
from handspan.model.members import Members
from handspan.model.names import ANY_FIELD

PRINTABLE_INT = 10**100
_SETS = (set, frozenset)
_CONTAINERS = (dict, list, tuple, *_SETS)


@dataclass(frozen=True, slots=True, eq=False)
class Opaque:
    """Stands for something that is not data: a client, a lock, an iterator."""

    type_name: str
    unseen: tuple[str, ...] = ()
    """The names of the fields that it may hold."""


class Plain:
    """`data` is the JSON form of a value; the other attributes say what that form leaves out."""

    def __init__(self, value: Any) -> None:
        self.partial = False
        self.unseen: set[str] = set()
        self.skipped = 0
        """Values left out once the measuring limit was reached."""
        self.taken = 0
        self._chars = 0
        self._open: set[int] = set()
        self.data = self._convert(value, 0)

    def _convert(self, value: Any, depth: int) -> Any:
        self.taken += 1
        if isinstance(value, str):
            self._chars += len(value)
            return value if value.isascii() else well_formed(value)
        if isinstance(value, _CONTAINERS):
            return self._container(value, depth)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):
            return value if abs(value) < PRINTABLE_INT else self._marker("very large int")
        if isinstance(value, float):
            return value if math.isfinite(value) else _NOT_FINITE.get(value, "NaN")
        if isinstance(value, bytes | bytearray):
            return self._bytes(value)
        if isinstance(value, Opaque):
            self.unseen.update(value.unseen)
            return self._marker(value.type_name)
        return self._marker(type(value).__name__)

    def _container(self, value: Any, depth: int) -> Any:
        if id(value) in self._open:
            return self._marker("cycle")
        if depth >= limits.MEASURED_LEVELS:
            self.unseen.add(ANY_FIELD)
            return self._marker("too deep")
        self._open.add(id(value))
        if type(value) is Members:
            self.unseen.update(value.aliases)
        keys = list(value) if isinstance(value, dict) else None
        items: list[Any] = []
        for item in value if keys is None else value.values():
            if self.taken > limits.MEASURED_VALUES or self._chars > limits.MEASURED_CHARS:
                self.skipped += len(value) - len(items)
                self.unseen.add(ANY_FIELD)
                items.append(self._marker("too large"))
                break
            items.append(self._convert(item, depth + 1))
        self._open.discard(id(value))
        if keys is not None:
            return self._keyed(keys, items, depth)
        return sorted(items, key=str) if isinstance(value, _SETS) else items

    def _keyed(self, keys: list[Any], items: list[Any], depth: int) -> dict[str, Any]:
        keyed: dict[str, Any] = {}
        for key, item in zip(keys, items, strict=False):
            name = well_formed(key) if isinstance(key, str) else str(self._convert(key, depth + 1))
            self._chars += len(name)
            # 1 and "1" are two keys to Python, and one to JSON.
            keyed[f"{name} ({len(keyed)})" if name in keyed else name] = item
        return keyed

    def _bytes(self, value: bytes | bytearray) -> str:
        self._chars += len(value)
        if b"\0" not in value:
            try:
                return value.decode()
            except UnicodeDecodeError:
                pass
        return self._marker(f"{len(value)} bytes")

    def _marker(self, what: str) -> str:
        self.partial = True
        return f"<{well_formed(what)}>"


_NOT_FINITE = {math.inf: "Infinity", -math.inf: "-Infinity"}
