"""A ClickHouse store: opening it, loading this machine's spool, and reading runs and findings."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Literal

from pydantic_core import from_json, to_json

from handspan.config import folder
from handspan.config.server import Server
from handspan.model.errors import HandspanError
from handspan.model.records import Finding, Record, span_id_from
from handspan.model.spans import Span
from handspan.spool import spoolfile
from handspan.store.batches import Row, RunSize, rows_by_run, span_batches, spans_by_run
from handspan.store.clickhouse import queries
from handspan.store.clickhouse.checking import ServerChecks
from handspan.store.clickhouse.connection import Connection, connect
from handspan.store.clickhouse.figures import ServerFigureSums
from handspan.store.clickhouse.loading import finish_abandoned, load_spans
from handspan.store.clickhouse.migrate import migrate
from handspan.store.clickhouse.pruning import ServerPruner
from handspan.store.clickhouse.run_index import ServerRunIndex
from handspan.store.faults import Dated, Group, finding_of
from handspan.store.figure_sums import Among, FigureSums
from handspan.store.figures import RunFigures
from handspan.store.ingest import Ingest
from handspan.store.observations import Count, Observations
from handspan.store.protocol import Loaded, Pruner, RunRecords, StoreLockedError, Table
from handspan.store.selection import Coverage, RunSummary, Scope, Selection, summaries_of
from handspan.store.waiting import waiting

# These two file names are stored, so they keep the word that earlier releases used for ingest.
_OFFSETS = "folded.json"
_INGEST_LOCK = "fold.lock"
_RETRY_SECONDS = 0.05


@contextmanager
def open_server(
    server: Server,
    path: Path,
    *,
    create: bool,
    wait: float,
    ingest_seconds: float | None = None,
    lean: bool = False,
) -> Iterator[ClickHouseStore]:
    connection = connect(server)
    is_waiting = bool(spoolfile.sizes(path / folder.SPOOL))
    migrate(connection, create=create or is_waiting)
    to_server = _ToServer(connection, path / _OFFSETS)
    try:
        folder.prepare(path)
        share_hash_key(connection, path)
        ingested = finish_abandoned(connection)
        if is_waiting:
            with _ingest_lock(path, wait):
                ingested += Ingest(path / folder.SPOOL, to_server, ingest_seconds, lean=lean).run()
    except OSError as error:
        raise HandspanError(
            f"the spool {path} cannot be used: {error.strerror}.",
            "Set HANDSPAN_SPOOL to a folder that can be written.",
        ) from None
    store = ClickHouseStore(path, connection, ingested, to_server.offsets)
    with closing(store.checks):
        yield store


@contextmanager
def _ingest_lock(path: Path, wait: float) -> Iterator[None]:
    """Among this machine's processes only: the server is never locked."""
    deadline = time.monotonic() + wait
    while (lock := spoolfile.locked(path / _INGEST_LOCK)) is None:
        if time.monotonic() >= deadline:
            raise StoreLockedError(
                f"another process is still sending the spool in {path}.",
                "Try again shortly. Traced programs keep recording.",
            )
        with waiting(path / folder.SPOOL):
            time.sleep(_RETRY_SECONDS)
    try:
        yield
    finally:
        os.close(lock)


class _ToServer:
    """Offsets are noted after the insert. Losing them costs a second, harmless, insert."""

    def __init__(self, connection: Connection, path: Path) -> None:
        self._connection = connection
        self._path = path

    def offsets(self) -> dict[str, int]:
        try:
            return dict(from_json(self._path.read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}

    def load(self, spans: Sequence[Span], damaged: int, offsets: Mapping[str, int]) -> Loaded:
        loaded = load_spans(self._connection, spans)
        if damaged:
            batch = span_id_from(repr(sorted(offsets.items())))
            row = {"topic": "damaged_lines", "name": batch, "value": str(damaged)}
            self._connection.insert("internal_state", [row])
        self._path.write_bytes(to_json({**self.offsets(), **offsets}))
        return loaded

    def forget(self, names: Sequence[str]) -> None:
        offsets = self.offsets()
        self._path.write_bytes(to_json({n: offsets[n] for n in offsets.keys() - set(names)}))


class ClickHouseStore:
    def __init__(
        self,
        path: Path,
        connection: Connection,
        ingested: Loaded,
        offsets: Callable[[], Mapping[str, int]],
    ) -> None:
        self.path = path
        self.ingested = ingested
        self._connection = connection
        self._offsets = offsets
        self.checks = ServerChecks(connection)

    def release(self) -> None:
        """The server is never locked."""

    def add(self, records: Iterable[Record | Span]) -> Loaded:
        return sum((load_spans(self._connection, b) for b in span_batches(records)), Loaded())

    def runs(self, selection: Selection | None = None) -> list[RunSummary]:
        chosen = selection or Selection()
        given = chosen.filters()
        rows = self._connection.rows(queries.runs(given), None, **given)
        return chosen.narrow(summaries_of(rows))

    def runs_of_traces(self, trace_ids: Sequence[str]) -> dict[str, list[tuple[str, int, int]]]:
        found: dict[str, list[tuple[str, int, int]]] = {}
        for row in self._connection.rows(queries.RUNS_OF_TRACES, trace_ids):
            found.setdefault(row[0], []).append(row[1:])
        return found

    def index(self) -> ServerRunIndex:
        return ServerRunIndex(self._connection)

    def figure_sums(self, among: Among) -> FigureSums:
        return ServerFigureSums(self._connection, among)

    def run_id_starting(self, prefix: str) -> str | None:
        rows = self._connection.rows(queries.RUN_IDS_FROM, prefix=prefix)
        return str(rows[0][0]) if len(rows) == 1 else None

    def revision(self, run_id: str | None = None) -> str:
        query = queries.REVISION if run_id is None else queries.REVISION_OF_RUN
        [(spans, *digests)] = self._connection.rows(query, run=run_id or "")
        return "-".join(map(str, (spans, *digests))) if spans else "empty"

    def counts(self) -> dict[str, int]:
        return next(self.select(queries.COUNTS).named_rows())

    def pruner(self) -> AbstractContextManager[Pruner]:
        return nullcontext(ServerPruner(self._connection, self.path / folder.SPOOL, self._offsets))

    def hash_keys(self) -> list[bytes]:
        return hash_keys(self._connection)

    def keep_hash_key(self, key: bytes) -> None:
        keep_hash_key(self._connection, key)
        share_hash_key(self._connection, self.path)

    def rows(
        self, view: Literal["boundaries", "model_calls"], run_ids: Sequence[str], agent: str | None
    ) -> list[dict[str, Any]]:
        table = self._connection.table(
            queries.VIEW_ROWS[view], run_ids, agent=agent or "", anyone=agent is None
        )
        return [row | {"attributes": from_json(row["attributes"])} for row in table.named_rows()]

    def select(self, sql: str) -> Table:
        return self._connection.table(sql)

    def records(self, run_ids: Sequence[str]) -> Iterator[RunRecords]:
        return (RunRecords.of(run_id, spans) for run_id, spans in self.spans(run_ids))

    def spans(self, run_ids: Sequence[str]) -> Iterator[tuple[str, list[Span]]]:
        return spans_by_run(self.sizes(run_ids), self.span_rows)

    def sizes(self, run_ids: Sequence[str]) -> list[RunSize]:
        rows = self._connection.rows(queries.RUN_SIZES, run_ids) if run_ids else []
        return [RunSize(*row) for row in rows]

    def span_rows(self, sizes: Sequence[RunSize]) -> dict[str, list[Row]]:
        run_ids = [size.run_id for size in sizes]
        return rows_by_run(sizes, self._connection.rows(queries.SPANS, run_ids) if sizes else ())

    def findings(self, run_ids: Sequence[str]) -> list[Finding]:
        return list(self.each_finding(run_ids)) if run_ids else []

    def each_finding(self, run_ids: Sequence[str] | None) -> Iterator[Finding]:
        rows = self._connection.stream(queries.FINDINGS, run_ids or (), every=run_ids is None)
        return map(finding_of, rows)

    def groups(self, run_ids: Sequence[str] | None) -> list[Group]:
        faults = self._connection.rows(queries.FAULTS, run_ids or (), every=run_ids is None)
        found = self._connection.rows(queries.WORST_FINDINGS, {row[1] for row in faults})
        worst = {row[0]: finding_of(row[1:]) for row in found}
        # Another checker may have taken a fault away between the two questions.
        seen = [(row[2], Group(worst[row[0]], *row[3:])) for row in faults if row[0] in worst]
        seen.sort(key=lambda s: (s[0], s[1].worst.rule, s[1].worst.field is None, s[1].worst.field))
        return [group for _, group in seen]

    def scope(self, run_ids: Sequence[str] | None) -> Scope:
        return Scope(*self._connection.rows(queries.SCOPE, run_ids or (), every=run_ids is None)[0])

    def coverage(self, run_ids: Sequence[str] | None) -> Coverage:
        [row] = self._connection.rows(queries.COVERAGE, run_ids or (), every=run_ids is None)
        return Coverage(*(int(count or 0) for count in row))

    def result_types(self) -> list[tuple[str, list[str], int]]:
        rows = self._connection.rows(queries.RESULT_TYPES)
        return [(agent, from_json(types), count) for agent, types, count in rows]

    def count_observations(self, prefix: str, run_ids: Sequence[str] | None) -> list[Count]:
        rows = self._connection.rows(
            queries.COUNT_OBSERVATIONS, run_ids or (), every=run_ids is None, prefix=prefix
        )
        return [Count(*row) for row in rows]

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
        seen = observed or {}
        return self.checks.keep_findings(run_ids, findings, seen, figures, complete=complete)


def hash_keys(connection: Connection) -> list[bytes]:
    """The fleet's shared key first, then those that machines used before they received it."""
    return [bytes.fromhex(key) for (key,) in connection.rows(queries.HASH_KEYS)]


def keep_hash_key(connection: Connection, key: bytes) -> None:
    if key not in hash_keys(connection):
        connection.insert("internal_state", [{"topic": "hash_key", "name": key.hex(), "value": ""}])


def share_hash_key(connection: Connection, store: Path) -> None:
    """Gives the server this machine's key, and takes the fleet's for programs that start later."""
    ours, known = folder.existing_hash_key(store), hash_keys(connection)
    if ours and ours not in known:
        keep_hash_key(connection, ours)
    if known and known[0] != ours:
        folder.replace_hash_key(store, known[0])
