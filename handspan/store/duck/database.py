"""An open DuckDB store: adding spans, and reading runs and findings."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import duckdb
from pydantic_core import from_json, to_json

from handspan.config import folder
from handspan.model.errors import HandspanError
from handspan.model.records import Finding, Record
from handspan.model.spans import Span
from handspan.store.batches import Row, RunSize, rows_by_run, span_batches, span_of, spans_by_run
from handspan.store.duck import queries
from handspan.store.duck.checking import LocalChecks
from handspan.store.duck.connection import Held, is_damage, unusable
from handspan.store.duck.figures import DuckFigureSums, keep_figures
from handspan.store.duck.loading import every_foreign_span, ingest, load_spans, transaction
from handspan.store.duck.migrate import migrate
from handspan.store.duck.pruning import discard_draft, open_pruner
from handspan.store.duck.run_index import DuckRunIndex
from handspan.store.faults import Dated, Group, finding_of, groups_of, rows_to_keep
from handspan.store.figure_sums import Among, FigureSums
from handspan.store.figures import RunFigures
from handspan.store.observations import Count, Observations
from handspan.store.protocol import Loaded, Pruner, RunRecords, Table, nothing_recorded
from handspan.store.selection import Coverage, RunSummary, Scope, Selection, summaries_of

_FINDINGS_PER_INSERT = 1000
_ROWS_PER_FETCH = 2048
_CACHE_KEPT = "96 MiB"
_LONG_RUN = 100_000
"""In tokens. Whoever reads such a run may work on it for seconds."""


@contextmanager
def open_database(
    path: Path,
    *,
    create: bool,
    wait: float,
    ingest_seconds: float | None = None,
    lean: bool = False,
) -> Iterator[DuckStore]:
    database = path / folder.DATABASE
    try:
        if path.exists() and not path.is_dir():
            raise HandspanError(f"{path} is a file, and a store is a folder.")
        if not (create or database.exists() or (path / folder.SPOOL).exists()):
            raise nothing_recorded(path)
        folder.prepare(path)
    except OSError as error:
        raise HandspanError(f"the store {path} cannot be used: {error.strerror}.") from None
    with Held(database, wait, lean=lean) as held:
        connection = held.connection
        with suppress(OSError):
            database.chmod(0o600)
        discard_draft(path)
        try:
            migrate(connection, database)
            ingested = ingest(connection, path / folder.SPOOL, ingest_seconds, lean=lean)
            yield DuckStore(path, held, ingested, LocalChecks(held))
        except duckdb.Error as error:
            is_outside = isinstance(error, duckdb.OperationalError | duckdb.FatalException)
            if is_outside or is_damage(error):
                raise unusable(database, error) from None
            raise


@dataclass(frozen=True, slots=True)
class DuckStore:
    path: Path
    _held: Held
    ingested: Loaded
    checks: LocalChecks

    @property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        return self._held.connection

    def release(self) -> None:
        if not self.checks.is_contested:
            self._held.release()

    def add(self, records: Iterable[Record | Span]) -> Loaded:
        return sum(map(self._load, span_batches(records)), Loaded())

    def _load(self, spans: list[Span]) -> Loaded:
        with transaction(self._connection):
            return load_spans(self._connection, self.path / folder.SPOOL, spans)

    def runs(self, selection: Selection | None = None) -> list[RunSummary]:
        chosen = selection or Selection()
        given = chosen.filters()
        return chosen.narrow(summaries_of(self._streamed(queries.runs(given), given)))

    def _streamed(self, query: str, given: Mapping[str, Any]) -> Iterator[Row]:
        cursor = self._connection.execute(query, given)
        while rows := cursor.fetchmany(_ROWS_PER_FETCH):
            yield from rows

    def runs_of_traces(self, trace_ids: Sequence[str]) -> dict[str, list[tuple[str, int, int]]]:
        given = {"traces": to_json(list(trace_ids)).decode()}
        found: dict[str, list[tuple[str, int, int]]] = {}
        for row in self._connection.execute(queries.RUNS_OF_TRACES, given).fetchall():
            found.setdefault(row[0], []).append(row[1:])
        return found

    def index(self) -> DuckRunIndex:
        return DuckRunIndex(self._held, self.path / folder.SPOOL)

    def figure_sums(self, among: Among) -> FigureSums:
        return DuckFigureSums(self._held, among)

    def run_id_starting(self, prefix: str) -> str | None:
        rows = self._connection.execute(queries.RUN_IDS_FROM, [prefix]).fetchall()
        return str(rows[0][0]) if len(rows) == 1 else None

    def revision(self, run_id: str | None = None) -> str:
        rows = self._connection.execute(queries.REVISION, {"run": run_id}).fetchall()
        return str(rows[0][0]) if rows else "empty"

    def counts(self) -> dict[str, int]:
        return next(self.select(queries.COUNTS).named_rows())

    def rows(
        self, view: Literal["boundaries", "model_calls"], run_ids: Sequence[str], agent: str | None
    ) -> list[dict[str, Any]]:
        table = self._table(queries.VIEW_ROWS[view], _given(run_ids) | {"agent": agent})
        return [row | {"attributes": from_json(row["attributes"])} for row in table.named_rows()]

    def select(self, sql: str) -> Table:
        return self._table(sql)

    def _table(self, query: str, given: Mapping[str, Any] | None = None) -> Table:
        cursor = self._connection.execute(query, given)
        return Table([column[0] for column in cursor.description], cursor.fetchall())

    def records(self, run_ids: Sequence[str]) -> Iterator[RunRecords]:
        return (RunRecords.of(run_id, spans) for run_id, spans in self.spans(run_ids))

    def spans(self, run_ids: Sequence[str]) -> Iterator[tuple[str, list[Span]]]:
        sizes = self.sizes(run_ids)
        long = {size.run_id for size in sizes if size.tokens > _LONG_RUN}
        for run_id, spans in spans_by_run(sizes, self.span_rows):
            if run_id in long:
                self.release()
            yield run_id, spans

    def sizes(self, run_ids: Sequence[str]) -> list[RunSize]:
        return [RunSize(*row) for row in self._streamed(queries.RUN_SIZES, _given(run_ids))]

    def span_rows(self, sizes: Sequence[RunSize]) -> dict[str, list[Row]]:
        if not sizes:
            return {}
        run_ids, _, firsts, lasts = zip(*sizes, strict=True)
        given = _given(run_ids) | {"first": min(firsts), "last": max(lasts)}
        self._trim_cache()
        return rows_by_run(sizes, self._streamed(queries.SPANS, given))

    def _trim_cache(self) -> None:
        """DuckDB keeps all that it reads until it meets its limit. A limit that stood would make
        large texts fail, so it is lowered just for a moment."""
        [(limit,)] = self._connection.execute(queries.CACHE_LIMIT).fetchall()
        with suppress(duckdb.OutOfMemoryException):
            self._connection.execute(queries.SET_CACHE_LIMIT, [_CACHE_KEPT])
        self._connection.execute(queries.SET_CACHE_LIMIT, [limit])

    def everything(self) -> tuple[int, Iterator[Span]]:
        """How many spans there are, foreign ones included, and an iterator over them."""

        def read() -> Iterator[Span]:
            with self._connection.cursor() as cursor:
                yield from map(span_of, iter(cursor.execute(queries.EVERY_SPAN).fetchone, None))
            yield from every_foreign_span(self._connection)

        return self._connection.execute(queries.COUNT_EVERYTHING).fetchall()[0][0], read()

    def pruner(self) -> AbstractContextManager[Pruner]:
        return open_pruner(self.path, self._connection)

    def hash_keys(self) -> list[bytes]:
        return [key] if (key := folder.existing_hash_key(self.path)) else []

    def findings(self, run_ids: Sequence[str]) -> list[Finding]:
        return list(self.each_finding(run_ids))

    def each_finding(self, run_ids: Sequence[str] | None) -> Iterator[Finding]:
        return map(finding_of, self._streamed(queries.FINDINGS, _given(run_ids)))

    def groups(self, run_ids: Sequence[str] | None) -> list[Group]:
        return groups_of(self._streamed(queries.GROUPS, _given(run_ids)))

    def scope(self, run_ids: Sequence[str] | None) -> Scope:
        return Scope(*self._connection.execute(queries.SCOPE, _given(run_ids)).fetchall()[0])

    def coverage(self, run_ids: Sequence[str] | None) -> Coverage:
        return Coverage(*self._connection.execute(queries.COVERAGE, _given(run_ids)).fetchall()[0])

    def result_types(self) -> list[tuple[str, list[str], int]]:
        rows = self._connection.execute(queries.RESULT_TYPES).fetchall()
        return [(agent, from_json(types), count) for agent, types, count in rows]

    def count_observations(self, prefix: str, run_ids: Sequence[str] | None) -> list[Count]:
        given = _given(run_ids) | {"prefix": prefix}
        return [Count(*row) for row in self._streamed(queries.COUNT_OBSERVATIONS, given)]

    def unchecked_runs(
        self,
        rules: str,
        profiles: Mapping[str, Mapping[str, str]],
        habits: Mapping[str, str] | None = None,
    ) -> list[str]:
        return self.checks.unchecked_runs(rules, profiles, habits or {})

    def keep_findings(
        self,
        run_ids: Sequence[str],
        findings: Sequence[Dated],
        observed: Mapping[str, Observations] | None = None,
        *,
        complete: bool = True,
        figures: Sequence[RunFigures] = (),
    ) -> Collection[str]:
        current, changed = self.checks.standing(run_ids)
        run_ids = [*current, *changed]
        kept = set(run_ids)
        with transaction(self._connection):
            self._connection.execute(queries.FORGET_FINDINGS, _given(run_ids))
            self._connection.execute(queries.FORGET_OBSERVATIONS, _given(run_ids))
            self._connection.execute(queries.MARK_UNINDEXED, _given(run_ids))
            keep_figures(self._connection, self.path / folder.SPOOL, run_ids, figures)
            seen = [
                {"run_id": run_id, "subject": subject, "is_met": is_met}
                for run_id, observations in (observed or {}).items()
                if run_id in kept
                for subject, is_met in observations.items()
            ]
            if seen:
                self._connection.execute(queries.KEEP_OBSERVATIONS, [to_json(seen).decode()])
            if complete:
                self.checks.mark_checked(current)
            # DuckDB needs some 20 kB for each while it unpacks them.
            rows = rows_to_keep(dated for dated in findings if dated.finding.run_id in kept)
            while some := list(islice(rows, _FINDINGS_PER_INSERT)):
                given = {"findings": to_json(some).decode()}
                self._connection.execute(queries.KEEP_FINDINGS, given)
        return changed


def _given(run_ids: Sequence[str] | None) -> dict[str, Any]:
    return {"runs": None if run_ids is None else to_json(list(run_ids)).decode()}
