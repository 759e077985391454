"""Loading the spool into a store of any kind, and pricing its model calls on the way."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Protocol, cast

from handspan.config import limits
from handspan.conventions.prices import cost_of
from handspan.model import attributes as attr
from handspan.model.errors import HandspanError
from handspan.model.records import ModelCall
from handspan.model.spans import COST, RECORD, Span, from_span
from handspan.spool import spoolfile
from handspan.spool.validation import span_in
from handspan.store.protocol import BATCH_BYTES, LEAN_BATCH_BYTES, Loaded
from handspan.store.waiting import is_awaited

_LONGEST_LINE = 32 * limits.MIB
_STREAM_BYTES = limits.MIB
"""A pass that finds this much is likely to be followed by more."""
_LINGER_SECONDS, _POLL_SECONDS = 0.3, 0.01


def _add_price(span: Span) -> None:
    """Adds the cost to a model call that waits for one."""
    attributes = cast("dict[str, Any]", span.attributes)
    if attributes[RECORD] != "model_call" or not attributes.pop(attr.PRICE_PENDING, False):
        return
    if isinstance(call := from_span(span), ModelCall) and (cost := cost_of(call)) is not None:
        attributes[COST] = cost


class Destination(Protocol):
    def offsets(self) -> dict[str, int]:
        """How far each spool file has been read."""

    def load(self, spans: Sequence[Span], damaged: int, offsets: Mapping[str, int]) -> Loaded:
        """Adds the spans, and notes how far they reach: with them or after them, never before.

        `damaged` is how many lines among theirs were no span.
        """

    def forget(self, names: Sequence[str]) -> None:
        """Drops the offsets of files that are gone."""


class Ingest:
    """Loads the spool. The caller keeps other processes from doing so meanwhile."""

    def __init__(
        self,
        spool: Path,
        destination: Destination,
        seconds: float | None = None,
        *,
        lean: bool = False,
    ) -> None:
        """With `seconds`, it starts no batch after that time, or once another process waits.

        Until then it also follows a stream of spans, unless it is `lean`: to close the store and
        open it again costs as much as loading some hundreds.
        """
        self._follows = seconds is not None and not lean
        self._deadline = None if seconds is None else time.monotonic() + seconds
        self._batch_bytes = LEAN_BATCH_BYTES if lean else BATCH_BYTES
        self._spool = spool
        self._destination = destination
        self._offsets = destination.offsets()
        self._moved: set[str] = set()
        self._spans: list[Span] = []
        self._bytes = self._damaged = self._bytes_of_pass = 0
        self._loaded = Loaded()

    def run(self) -> Loaded:
        self._pass()
        while self._follows and self._bytes_of_pass >= _STREAM_BYTES and not self._loaded.stopped:
            is_last = not self._more_comes()
            self._pass()  # Also for a process that waits, which would have to load it otherwise.
            if is_last:
                break
        return self._loaded

    def _more_comes(self) -> bool:
        """Waits for that briefly. False too when the store has to be left."""
        until = time.monotonic() + _LINGER_SECONDS
        while not self._must_stop() and time.monotonic() < until:
            if sum(spoolfile.sizes(self._spool)) - sum(self._offsets.values()) >= _STREAM_BYTES:
                return True
            time.sleep(_POLL_SECONDS)
        return False

    def _must_stop(self) -> bool:
        if self._deadline is None:
            return False
        return time.monotonic() >= self._deadline or (self._follows and is_awaited(self._spool))

    def _pass(self) -> None:
        self._bytes_of_pass = 0
        paths = sorted(self._spool.glob(spoolfile.PATTERN))
        finished = [path for path in paths if not self._loaded.stopped and self._read(path)]
        self._commit()
        for path in finished:
            with suppress(PermissionError, FileNotFoundError):
                path.unlink()
        if gone := [name for name in self._offsets if not (self._spool / name).exists()]:
            self._destination.forget(gone)
            self._offsets = {n: at for n, at in self._offsets.items() if n not in gone}

    def _read(self, path: Path) -> bool:
        """Takes the file's new, whole lines. True when its writer will add no more."""
        if (version := spoolfile.version_of(path)) is None or not path.is_file():
            return False
        if version > spoolfile.VERSION:
            raise HandspanError(
                f"{path} was written by a newer handspan.", "Upgrade handspan to read it."
            )
        with path.open("rb", buffering=limits.MIB) as file:
            finished = spoolfile.try_lock(file.fileno())
            reached = file.seek(self._offsets.get(path.name, 0))
            for line, length in _lines(file):
                # A live writer may be in the middle of the last line; a dead one left it torn.
                if not (finished or line.endswith(b"\n")):
                    break
                self._take(line)
                self._offsets[path.name] = reached = reached + length
                self._moved.add(path.name)
                if self._bytes >= self._batch_bytes:
                    self._commit()
                    if self._must_stop():
                        self._loaded += Loaded(stopped=True)
                        return False
        return finished

    def _take(self, line: bytes) -> None:
        self._bytes += len(line)
        if span := span_in(line):
            _add_price(span)
            self._spans.append(span)
        elif line.strip():
            self._damaged += 1

    def _commit(self) -> None:
        if self._moved:
            reached = {name: self._offsets[name] for name in self._moved}
            self._loaded += self._destination.load(self._spans, self._damaged, reached)
            self._loaded += Loaded(damaged=self._damaged)
            self._bytes_of_pass += self._bytes
            self._spans, self._bytes, self._damaged = [], 0, 0
            self._moved.clear()


def _lines(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each line and its length. Of one that is too long to be a span, only the two ends."""
    while line := file.readline(_LONGEST_LINE):
        length = len(line)
        if length == _LONGEST_LINE:
            start = line[:1]
            while not line.endswith(b"\n") and (line := file.readline(limits.MIB)):
                length += len(line)
            line = start + line[-1:]
        yield line, length
