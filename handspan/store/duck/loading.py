"""Loading spans into the database in bulk, from spool files or from an importer."""

from __future__ import annotations

import glob
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection
from pydantic_core import to_json

from handspan.store.batches import assembled_lines, trace_batches
from handspan.store.duck import queries
from handspan.store.folding import Fold
from handspan.store.protocol import Loaded

_BATCH_PREFIX = "batch-"


@contextmanager
def transaction(connection: DuckDBPyConnection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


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
    for batch in trace_batches(traces):
        loaded += _assemble(connection, spool, batch)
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
    sightings = connection.execute(queries.SIGHTINGS, given).fetchall()
    own = connection.execute(queries.OWN_SPANS, given).fetchall()
    _stage(connection, spool, assembled_lines(sightings, own))
    connection.execute(queries.FIND_UNDONE, given)
    [(undone,)] = connection.execute(queries.COUNT_UNDONE).fetchall()
    connection.execute(queries.DROP_UNDONE)
    connection.execute(queries.DROP_UNCHANGED)
    return _keep_staged(connection) + Loaded(new=-undone)


def fold(connection: DuckDBPyConnection, spool: Path, seconds: float | None) -> Loaded:
    # What a killed fold left. Only the holder of the database makes such files.
    for scratch in spool.glob(f"{_BATCH_PREFIX}*"):
        for file in scratch.iterdir():
            file.unlink()
        scratch.rmdir()
    return Fold(spool, _ToDatabase(connection, spool), seconds).run()


@dataclass(frozen=True, slots=True)
class _ToDatabase:
    """How far each file was read is committed with its spans."""

    _connection: DuckDBPyConnection
    _spool: Path

    def offsets(self) -> dict[str, int]:
        return dict(self._connection.execute(queries.FOLDED).fetchall())

    def load(self, lines: bytes, offsets: Mapping[str, int]) -> Loaded:
        with transaction(self._connection):
            loaded = load_lines(self._connection, self._spool, lines)
            if loaded.damaged:
                self._connection.execute(queries.NOTE_DAMAGED, [loaded.damaged])
            self.forget(list(offsets))
            self._connection.execute(queries.NOTE_FOLDED, [list(offsets), list(offsets.values())])
        return loaded

    def forget(self, names: Sequence[str]) -> None:
        self._connection.execute(queries.FORGET_FOLDED, [names])
