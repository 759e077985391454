"""Reading the spool into a store of any kind."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from handspan.model import spoolfile
from handspan.model.errors import HandspanError
from handspan.store.protocol import BATCH_BYTES, Loaded
from handspan.store.vetting import vetted


class Destination(Protocol):
    def offsets(self) -> dict[str, int]:
        """How far each spool file has been read."""

    def load(self, lines: bytes, offsets: Mapping[str, int]) -> Loaded:
        """Adds whole lines, and notes how far they reach: with them or after them, never before."""

    def forget(self, names: Sequence[str]) -> None:
        """Drops the offsets of files that are gone."""


class Fold:
    """One pass over the spool. The caller keeps other processes from making one meanwhile."""

    def __init__(self, spool: Path, destination: Destination, seconds: float | None = None) -> None:
        """After `seconds` it starts no further batch, and leaves the rest for the next pass."""
        self._deadline = None if seconds is None else time.monotonic() + seconds
        self._spool = spool
        self._destination = destination
        self._offsets = destination.offsets()
        self._moved: set[str] = set()
        self._lines = bytearray()
        self._loaded = Loaded()

    def run(self) -> Loaded:
        paths = sorted(self._spool.glob(spoolfile.PATTERN))
        finished = [path for path in paths if not self._loaded.stopped and self._read(path)]
        self._commit()
        for path in finished:
            with suppress(PermissionError, FileNotFoundError):
                path.unlink()
        if gone := [name for name in self._offsets if not (self._spool / name).exists()]:
            self._destination.forget(gone)
        return self._loaded

    def _read(self, path: Path) -> bool:
        """Takes the file's new, whole lines. True when its writer will add no more."""
        if (version := spoolfile.version_of(path)) is None:
            return False
        if version > spoolfile.VERSION:
            raise HandspanError(
                f"{path} was written by a newer handspan.", "Upgrade handspan to read it."
            )
        with path.open("rb") as file:
            finished = spoolfile.try_lock(file.fileno())
            file.seek(self._offsets.get(path.name, 0))
            while chunk := file.read(BATCH_BYTES) + file.readline():
                # A live writer may be in the middle of the last line; a dead one left it torn.
                whole = chunk if finished else chunk[: chunk.rfind(b"\n") + 1]
                if whole:
                    self._lines += whole if whole.endswith(b"\n") else whole + b"\n"
                    self._offsets[path.name] = self._offsets.get(path.name, 0) + len(whole)
                    self._moved.add(path.name)
                if len(self._lines) >= BATCH_BYTES:
                    self._commit()
                    if self._deadline is not None and time.monotonic() >= self._deadline:
                        self._loaded += Loaded(stopped=True)
                        return False
                if not chunk.endswith(b"\n"):
                    break
        return finished

    def _commit(self) -> None:
        if self._lines:
            reached = {name: self._offsets[name] for name in self._moved}
            self._loaded += self._destination.load(vetted(bytes(self._lines)), reached)
            self._lines.clear()
            self._moved.clear()
