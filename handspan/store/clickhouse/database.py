"""An open ClickHouse store: adding spans, and reading runs and findings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from pydantic_core import from_json

from handspan.model import folder
from handspan.model.records import Finding, Record, run_id_from
from handspan.model.spans import Span
from handspan.store.batches import line_batches, spans_by_run
from handspan.store.clickhouse import keys, queries
from handspan.store.clickhouse.checking import Checks
from handspan.store.clickhouse.connection import Connection
from handspan.store.clickhouse.loading import load_lines
from handspan.store.clickhouse.pruning import ServerPruner
from handspan.store.paging import RunPage, StoreTotals, page_of_runs, totals_of
from handspan.store.protocol import Loaded, RunRecords, Table
from handspan.store.pruning import Pruner
from handspan.store.selection import RunSummary, Selection, summaries_of

_EPOCH = datetime.fromtimestamp(0, UTC)


class ClickHouseStore:
    def __init__(
        self,
        path: Path,
        connection: Connection,
        folded: Loaded,
        offsets: Callable[[], Mapping[str, int]],
    ) -> None:
        self.path = path
        self.folded = folded
        self._connection = connection
        self._offsets = offsets
        self._checks = Checks(connection)

    def add(self, records: Iterable[Record | Span]) -> Loaded:
        return sum((load_lines(self._connection, b) for b in line_batches(records)), Loaded())

    def runs(self, selection: Selection | None = None) -> list[RunSummary]:
        chosen = selection or Selection()
        since = chosen.since and (chosen.since - _EPOCH) // timedelta(microseconds=1)
        asked = {"label": chosen.label, "agent": chosen.agent, "invocation": chosen.invocation}
        given = {name: v for name, v in (asked | {"since": since}).items() if v is not None}
        rows = self._connection.rows(queries.runs(given), None, **given)
        return chosen.narrow(summaries_of(rows))

    def runs_of_traces(self, trace_ids: Sequence[str]) -> dict[str, list[tuple[str, int, int]]]:
        found: dict[str, list[tuple[str, int, int]]] = {}
        for row in self._connection.rows(queries.RUNS_OF_TRACES, trace_ids):
            found.setdefault(row[0], []).append(row[1:])
        return found

    def page(
        self, size: int, start: str | None = None, search: str = "", *, named: bool = True
    ) -> RunPage:
        query = queries.RUN_ORDER_MATCHING if search else queries.RUN_ORDER
        searched = {"search": search, "keyed": run_id_from("key", search), "named": named}
        near = self._connection.rows(query, None, size=size, start=start or "", **searched)
        figures = self._connection.rows(queries.RUN_FIGURES, [r[-1] for r in near], named=named)
        by_run = {run_id: rest for run_id, *rest in figures}
        return page_of_runs([(*row, *by_run[row[-1]]) for row in near if row[-1] in by_run], size)

    def totals(self) -> StoreTotals:
        return totals_of(self._connection.rows(queries.STORE_TOTALS)[0])

    def run_id_starting(self, prefix: str) -> str | None:
        rows = self._connection.rows(queries.RUN_IDS_FROM, prefix=prefix)
        return str(rows[0][0]) if len(rows) == 1 else None

    def revision(self, run_id: str | None = None) -> str:
        query = queries.REVISION if run_id is None else queries.REVISION_OF_RUN
        [(spans, *digests)] = self._connection.rows(query, run=run_id or "")
        return "-".join(map(str, (spans, *digests))) if spans else "empty"

    def counts(self) -> dict[str, int]:
        columns, [row] = self._connection.table(queries.COUNTS)
        return dict(zip(columns, row, strict=True))

    def pruner(self) -> AbstractContextManager[Pruner]:
        return nullcontext(ServerPruner(self._connection, self.path / folder.SPOOL, self._offsets))

    def hash_keys(self) -> list[bytes]:
        return keys.hash_keys(self._connection)

    def keep_hash_key(self, key: bytes) -> None:
        keys.keep_hash_key(self._connection, key)
        keys.share_hash_key(self._connection, self.path)

    def rows(
        self, view: Literal["boundaries", "model_calls"], run_ids: Sequence[str], agent: str | None
    ) -> list[dict[str, Any]]:
        columns, values = self._connection.table(
            queries.VIEW_ROWS[view], run_ids, agent=agent or "", anyone=agent is None
        )
        rows = (dict(zip(columns, row, strict=True)) for row in values)
        return [row | {"attributes": from_json(row["attributes"])} for row in rows]

    def select(self, sql: str) -> Table:
        return self._connection.table(sql)

    def records(self, run_ids: Sequence[str]) -> Iterator[RunRecords]:
        return (RunRecords.of(run_id, spans) for run_id, spans in self.spans(run_ids))

    def spans(self, run_ids: Sequence[str]) -> Iterator[tuple[str, list[Span]]]:
        sizes = self._connection.rows(queries.RUN_SIZES, run_ids) if run_ids else []
        return spans_by_run(sizes, lambda batch: self._connection.rows(queries.SPANS, batch))

    def findings(self, run_ids: Sequence[str]) -> list[Finding]:
        if not run_ids:
            return []
        columns, rows = self._connection.table(queries.FINDINGS, run_ids)
        return [Finding(**dict(zip(columns, row, strict=True))) for row in rows]

    def result_types(self) -> list[tuple[str, list[str], int]]:
        rows = self._connection.rows(queries.RESULT_TYPES)
        return [(agent, from_json(types), count) for agent, types, count in rows]

    def unchecked_runs(self, rules: str, habits: Mapping[str, Mapping[str, str]]) -> list[str]:
        return self._checks.unchecked_runs(rules, habits)

    def keep_findings(
        self, run_ids: Sequence[str], findings: Sequence[Finding], *, complete: bool = True
    ) -> None:
        self._checks.keep_findings(run_ids, findings, complete=complete)
