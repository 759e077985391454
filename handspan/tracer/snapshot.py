"""Copying a briefing or result on the caller's thread, since the program may change it later.

The copy is a pickle of built-in values only. The pickler walks those at C speed, is safe from
cycles, and asks `reducer_override` about every other object. So no object's own `__reduce__`,
`__repr__` or `__iter__` ever runs, and no iterator is consumed. The bytes never leave the process.
"""

from __future__ import annotations

import pickle
from collections import deque
from types import SimpleNamespace
from typing import Any

from handspan.model import limits
from handspan.model.members import Items, Members
from handspan.model.names import ANY_FIELD
from handspan.model.plain import Opaque
from handspan.tracer.interruptions import pass_on_interruption
from handspan.tracer.objects import aliases_of, data_in

Snapshot = str | bytes
"""A string stands for itself, and bytes are a pickle."""

_REUSED_UP_TO_BYTES = 100_000
"""A pickler's table of objects never shrinks, and is cleared after each use."""


def take(value: Any) -> Snapshot:
    if type(value) is str:
        return value
    try:
        return _pickled(value)
    except Exception as error:  # Too deep for the pickler, or another thread changed it meanwhile.
        pass_on_interruption(error)
    try:
        return _pickled(_bounded(value, limits.MEASURED_LEVELS, {}))
    except Exception as error:
        pass_on_interruption(error)
        return _pickled(Opaque(type(value).__name__, (ANY_FIELD,)))


def thaw(snapshot: Snapshot) -> Any:
    return snapshot if isinstance(snapshot, str) else pickle.loads(snapshot)


def holds_objects(snapshot: Snapshot) -> bool:
    """Whether it was taken of more than built-in values. The pickle then names our own classes."""
    return isinstance(snapshot, bytes) and Members.__module__.encode() in snapshot


def _same(value: Any) -> Any:
    return value


class _Pickler(pickle.Pickler):
    def __init__(self) -> None:
        self.written: list[bytes] = []
        super().__init__(SimpleNamespace(write=self.written.append), 5)

    def reducer_override(self, value: Any) -> Any:
        if value is _same or value is Members or value is Items or value is Opaque:
            return NotImplemented
        data = data_in(value)
        # Contents follow their container, so that an object which refers to itself is a cycle.
        if type(data) is dict:
            cls: type = type(value)
            return Members, (), aliases_of(cls), None, iter(data.items())
        if type(data) is list:
            return Items, (), None, iter(data)
        if type(data) is Opaque:
            return Opaque, (data.type_name, data.unseen)
        return _same, (data,)


_idle: deque[_Pickler] = deque(maxlen=8)
"""Setting one up costs as much as pickling 4 kB. One that is in use, or has failed, is not here."""


def _pickled(value: Any) -> bytes:
    try:
        pickler = _idle.pop()
    except IndexError:
        pickler = _Pickler()
    pickler.dump(value)
    taken = b"".join(pickler.written)
    if len(taken) <= _REUSED_UP_TO_BYTES:
        pickler.written.clear()
        pickler.clear_memo()
        _idle.append(pickler)
    return taken


def _bounded(value: Any, levels: int, copies: dict[int, tuple[Any, Any]]) -> Any:
    """A copy that is no deeper than `levels`."""
    if value is None or type(value) in (str, int, float, bool, bytes):
        return value
    if id(value) in copies:
        return copies[id(value)][1]
    if levels == 0:
        return Opaque("too deep", (ANY_FIELD,))
    data = data_in(value)
    if type(data) is dict:
        members = Members()
        copies[id(value)] = value, members
        for key, item in data.items():
            members[_bounded(key, levels - 1, copies)] = _bounded(item, levels - 1, copies)
        return members
    if type(data) is list:
        items = Items()
        copies[id(value)] = value, items
        items += [_bounded(item, levels - 1, copies) for item in data]
        return items
    return data


UNREADABLE = _pickled(Opaque("unreadable", (ANY_FIELD,)))
