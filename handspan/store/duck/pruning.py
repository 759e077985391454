"""Pruning a DuckDB store, by copying what stays into a new file that then takes its name.

DELETE would leave the file as large as it was, with the text still in it. Until the rename the
store is untouched, so a kill or a full disk costs nothing but the draft.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

import duckdb
from pydantic_core import to_json

from handspan.config import folder
from handspan.model.errors import HandspanError
from handspan.store.batches import trace_batches
from handspan.store.duck import pruning_queries as queries
from handspan.store.duck.connection import folder_lock
from handspan.store.duck.loading_queries import OWN_SPANS
from handspan.store.duck.merging import STOP_MERGING
from handspan.store.duck.queries import CACHE_LIMIT, SET_CACHE_LIMIT
from handspan.store.protocol import Holding
from handspan.store.pruning import foreign_spans_of, scrub_ingested

_IDS_AT_ONCE = 20_000
T = TypeVar("T")


def _draft_of(store: Path) -> Path:
    return Path(f"{(store / folder.DATABASE).resolve()}.pruning")


def discard_draft(store: Path) -> None:
    """Only the holder of the database makes a draft, so an existing one is from a killed prune."""
    draft = _draft_of(store)
    for path in (draft, Path(f"{draft}.wal")):
        with suppress(OSError):
            path.unlink()


@contextmanager
def open_pruner(store: Path, connection: duckdb.DuckDBPyConnection) -> Iterator[DuckPruner]:
    pruner = DuckPruner(store, connection)
    try:
        # A write-ahead log that outlived the old file would be replayed into the new one.
        connection.execute(queries.CHECKPOINT)
        connection.execute(STOP_MERGING)
        connection.execute(queries.SPARE_MEMORY)
        yield pruner
    except (duckdb.OperationalError, duckdb.FatalException, OSError) as error:
        cause = str(error).partition("\n")[0].rstrip(".!")
        raise HandspanError(
            f"the store {store} could not be pruned: {cause}.",
            "Pruning needs free space for a copy of what stays. Make room, or prune more at once.",
        ) from None
    finally:
        if pruner.holds_database:
            discard_draft(store)


class DuckPruner:
    def __init__(self, store: Path, connection: duckdb.DuckDBPyConnection) -> None:
        self._store = store
        self._connection = connection
        self._database = (store / folder.DATABASE).resolve()
        self._draft = _draft_of(store)
        self.holds_database = True
        self._drafted_without: Sequence[Holding] | None = None

    def holdings(self) -> list[Holding]:
        def read() -> list[Holding]:
            rows = iter(self._connection.execute(queries.HOLDINGS).fetchone, None)
            return [Holding(*row) for row in rows]

        return self._in_little_memory(read)

    def size(self) -> int:
        return self._database.stat().st_size

    def size_without(self, gone: Sequence[Holding]) -> int:
        if gone != self._drafted_without:
            self._in_little_memory(lambda: self._copy(gone))
            self._drafted_without = gone
        return self._draft.stat().st_size

    def remove(self, gone: Sequence[Holding]) -> None:
        self.size_without(gone)
        offsets = dict(self._connection.execute(queries.OFFSETS).fetchall())
        scrub_ingested(self._store / folder.SPOOL, offsets)
        old = self._database.stat()
        self._draft.chmod(old.st_mode)
        with folder_lock(self._store, exclusive=True):
            if sys.platform == "win32":
                self._connection.close()
            else:
                with suppress(PermissionError):  # As when root prunes a service's store.
                    os.chown(self._draft, old.st_uid, old.st_gid)
            self._draft.replace(self._database)
            self.holds_database = False
            self._connection.close()

    def _in_little_memory(self, work: Callable[[], T]) -> T:
        """DuckDB keeps all that it reads until it meets its limit, but large texts need more."""
        [(before,)] = self._connection.execute(CACHE_LIMIT).fetchall()
        try:
            for limit in queries.MEMORY_LIMITS:
                with suppress(duckdb.OutOfMemoryException):
                    self._connection.execute(SET_CACHE_LIMIT, [limit])
                    return work()
        finally:
            # Not RESET, after which DuckDB 1.x still enforces the cap.
            self._connection.execute(SET_CACHE_LIMIT, [before])
        return work()

    def _copy(self, gone: Sequence[Holding]) -> None:
        """Every table and view, so that a user's own come along."""
        run = self._connection.execute
        run(queries.DETACH_DRAFT)
        discard_draft(self._store)
        self._note_gone(gone)
        [(name,)] = run(queries.DATABASE_NAME).fetchall()
        tables = run(queries.TABLES).fetchall()
        run(queries.attach_draft(str(self._draft)))
        self._draft.chmod(0o600)
        run(queries.copy_schema(name))
        weight = 0
        for schema, table, columns in tables:
            if schema == "internal" and table in queries.WITH_TEXT:
                weight += self._copy_in_steps(table, columns)
            else:
                run(queries.copy_rows(schema, table, columns))
        run(queries.NOTE_WEIGHT, [str(weight)])
        run(queries.FINISH_DRAFT)

    def _copy_in_steps(self, table: str, columns: list[str]) -> int:
        """Gives the bytes copied. A checkpoint ends each step, and so bounds its row group."""
        run = self._connection.execute
        steps = run(queries.steps_of(table, columns)).fetchall()
        for first, last, _ in steps:
            run(queries.copy_step(table, columns, first, last))
        return sum(weight for *_, weight in steps)

    def _note_gone(self, gone: Sequence[Holding]) -> None:
        run = self._connection.execute
        run(queries.NOTHING_GONE)
        self._note("runs", (each.id for each in gone if each.is_run))
        self._note("traces", (each.id for each in gone if not each.is_run))
        run(queries.NOTE_WHOLE_TRACES)
        if shared := [trace_id for (trace_id,) in run(queries.SHARED_TRACES).fetchall()]:
            runs = {each.id for each in gone if each.is_run}
            for batch in trace_batches(shared):
                given = {"traces": to_json(batch).decode()}
                rows = (
                    run(query, given).fetchall() for query in (queries.FOREIGN_SPANS, OWN_SPANS)
                )
                self._note("foreign", foreign_spans_of(runs, *rows))

    def _note(self, what: str, ids: Iterator[str]) -> None:
        query = queries.NOTE_GONE.format(what=what)
        while some := list(islice(ids, _IDS_AT_ONCE)):
            self._connection.execute(query, [to_json(some).decode()])
