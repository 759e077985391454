"""Loading spans into the database in bulk, from spool files or from an importer."""

from __future__ import annotations

import glob
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection
from pydantic_core import from_json, to_json

from handspan.model import spoolfile
from handspan.model.assembly import assemble
from handspan.model.errors import HandspanError
from handspan.model.spans import Span, to_span
from handspan.store.duck import queries
from handspan.store.protocol import BATCH_BYTES, Loaded

_BATCH_PREFIX = "batch-"
_TRACES_PER_READ = 2000


@contextmanager
def transaction(connection: DuckDBPyConnection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


def span_of(row: Sequence[Any]) -> Span:
    trace_id, span_id, parent, name, start, end, attributes, content = row
    return Span(
        trace_id, span_id, parent, name, start, end, from_json(attributes), from_json(content)
    )


def load_lines(connection: DuckDBPyConnection, spool: Path, lines: bytes) -> Loaded:
    """Adds spool lines to the spans. Loading the same lines again changes nothing."""
    staged = _stage(connection, spool, lines)
    damaged = lines.count(b"\n") - staged
    if damaged:
        damaged = sum(1 for line in lines.split(b"\n") if line.strip()) - staged
    connection.execute(queries.DROP_SUPERSEDED)
    connection.execute(queries.KEEP_SIGHTINGS)
    traces = [trace_id for (trace_id,) in connection.execute(queries.SIGHTED_TRACES).fetchall()]
    loaded = Loaded(damaged=damaged) + _keep_staged(connection)
    for at in range(0, len(traces), _TRACES_PER_READ):
        loaded += _assemble(connection, spool, traces[at : at + _TRACES_PER_READ])
    return loaded


def _stage(connection: DuckDBPyConnection, spool: Path, lines: bytes) -> int:
    with tempfile.TemporaryDirectory(dir=spool, prefix=_BATCH_PREFIX) as scratch:
        batch = Path(scratch, "spans.json")
        batch.write_bytes(lines)
        connection.execute(queries.STAGE_SPANS, {"path": glob.escape(str(batch))})
    return int(connection.execute(queries.COUNT_STAGED).fetchall()[0][0])


def _keep_staged(connection: DuckDBPyConnection) -> Loaded:
    [(new, updated)] = connection.execute(queries.COUNT_ADDED).fetchall()
    connection.execute(queries.KEEP_STAGED)
    return Loaded(new, updated)


def _assemble(connection: DuckDBPyConnection, spool: Path, trace_ids: list[str]) -> Loaded:
    """Replaces the assembled records of those traces. One that a late span undoes is taken back."""
    given = {"traces": to_json(trace_ids).decode()}
    sightings: dict[str, list[Span]] = defaultdict(list)
    own: dict[str, list[Span]] = defaultdict(list)
    for spans, query in ((sightings, queries.SIGHTINGS), (own, queries.OWN_SPANS)):
        for row in connection.execute(query, given).fetchall():
            spans[row[0]].append(span_of(row))
    records = (record for id_ in trace_ids for record in assemble(sightings[id_], own[id_]))
    _stage(connection, spool, b"".join(spoolfile.encode(to_span(each)) for each in records))
    connection.execute(queries.FIND_UNDONE, given)
    [(undone,)] = connection.execute(queries.COUNT_UNDONE).fetchall()
    connection.execute(queries.DROP_UNDONE)
    connection.execute(queries.DROP_SUPERSEDED)
    return _keep_staged(connection) + Loaded(new=-undone)


class Fold:
    """One pass over the spool. How far each file was read is committed with its spans."""

    def __init__(self, connection: DuckDBPyConnection, spool: Path) -> None:
        self._connection = connection
        self._spool = spool
        self._offsets: dict[str, int] = dict(connection.execute(queries.FOLDED).fetchall())
        self._moved: set[str] = set()
        self._lines = bytearray()
        self._loaded = Loaded()

    def run(self) -> Loaded:
        self._clear_scratch()
        paths = sorted(self._spool.glob(spoolfile.PATTERN))
        finished = [path for path in paths if self._read(path)]
        self._commit()
        for path in finished:
            with suppress(PermissionError):
                path.unlink()
        if gone := [name for name in self._offsets if not (self._spool / name).exists()]:
            self._connection.execute(queries.FORGET_FOLDED, [gone])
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
                if not chunk.endswith(b"\n"):
                    break
        return finished

    def _commit(self) -> None:
        if not self._lines:
            return
        names = list(self._moved)
        with transaction(self._connection):
            loaded = load_lines(self._connection, self._spool, bytes(self._lines))
            self._loaded += loaded
            if loaded.damaged:
                self._connection.execute(queries.NOTE_DAMAGED, [loaded.damaged])
            self._connection.execute(queries.FORGET_FOLDED, [names])
            self._connection.execute(
                queries.NOTE_FOLDED, [names, [self._offsets[name] for name in names]]
            )
        self._lines.clear()
        self._moved.clear()

    def _clear_scratch(self) -> None:
        """Removes what a killed fold left. Only the holder of the database makes such files."""
        for scratch in self._spool.glob(f"{_BATCH_PREFIX}*"):
            for file in scratch.iterdir():
                file.unlink()
            scratch.rmdir()
