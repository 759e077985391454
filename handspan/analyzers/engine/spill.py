"""A list that may outgrow memory, and then spills to disk."""

from __future__ import annotations

import pickle
import weakref
from array import array
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Generic, TypeVar

from handspan.config.limits import MIB

T = TypeVar("T")

_BYTES_IN_MEMORY = 16 * MIB


class SpillList(Generic[T]):
    """An append-only list that moves to an anonymous temporary file once it is large."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._edges = array("Q", [0])
        self._is_at_end = True
        weakref.finalize(self, self._file.close)

    def append(self, item: T) -> None:
        if not self._is_at_end:
            self._file.seek(self._edges[-1])
            self._is_at_end = True
        self._edges.append(self._edges[-1] + self._file.write(pickle.dumps(item)))

    def __len__(self) -> int:
        return len(self._edges) - 1

    def __getitem__(self, at: int) -> T:
        self._is_at_end = False
        self._file.seek(start := self._edges[at])
        item: T = pickle.loads(self._file.read(self._edges[at + 1] - start))
        return item

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))
