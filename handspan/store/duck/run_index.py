"""The index of runs in DuckDB.

Terms are written in sorted batches, so the bounds of each row group lead a search to one group a
batch. Batches of like size are merged, which keeps their count logarithmic. An entry gets a new
number whenever it is written, and the next merge drops the terms of its old one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from handspan.store.duck import queries
from handspan.store.duck.connection import Held
from handspan.store.duck.figures import unnested
from handspan.store.duck.loading import Staging, transaction
from handspan.store.index_queries import Dialect
from handspan.store.run_index import Entry, RunIndex
from handspan.store.terms import number_of

_NEXT_NUMBER = "next_entry"


class DuckRunIndex(RunIndex):
    dialect = Dialect(
        entries="internal.entries",
        key="number",
        has_terms=queries.HAS_TERMS,
        unnested=unnested,
        each="unnest",
        has="list_contains",
    )

    def __init__(self, held: Held, spool: Path) -> None:
        self._held = held
        self._spool = spool

    @property
    def _staging(self) -> Staging:
        return Staging(self._held.connection, self._spool, lean=False)

    def waiting(self) -> list[str]:
        return [run_id for (run_id,) in self._staging.rows(queries.UNINDEXED)]

    def keep(self, run_ids: Sequence[str], entries: Sequence[Entry]) -> None:
        run = self._staging.rows
        with transaction(self._staging.connection):
            for forget in (queries.FORGET_ENTRIES, queries.MARK_INDEXED):
                run(forget, {"runs": to_json(list(run_ids)).decode()})
            if not entries:
                return
            first = next((int(value) for (value,) in run(queries.STATE, [_NEXT_NUMBER])), 0)
            run(queries.FORGET_STATE, [_NEXT_NUMBER])
            run(queries.NOTE_STATE, [_NEXT_NUMBER, str(end := first + len(entries))])
            holders: dict[str, list[int]] = defaultdict(list)
            for number, entry in enumerate(entries, start=first):
                for term in entry.terms:
                    holders[term].append(number)
            rows = (entry.columns | {"number": n} for n, entry in enumerate(entries, start=first))
            self._insert(queries.KEEP_ENTRIES, rows)
            terms = ({"batch": first, "term": number_of(t), "numbers": holders[t]} for t in holders)
            self._insert(queries.KEEP_TERMS, terms)
            self._merge(first, end)

    def _insert(self, query: str, rows: Iterable[dict[str, Any]]) -> None:
        if lines := b"\n".join(map(to_json, rows)):
            self._staging.from_lines(query, lines)

    def _merge(self, newest: int, end: int) -> None:
        """A batch is named by its first entry's number, so the names also give the sizes."""
        start = newest
        for (batch,) in self._staging.rows(queries.BATCHES_BEFORE, [newest]):
            if start - batch > end - start:
                break
            start = batch
        if start < newest:
            for step in queries.MERGE_TERMS:
                self._staging.rows(step.format(batch=start))

    def _rows(self, sql: str, given: dict[str, Any]) -> list[tuple[Any, ...]]:
        return self._staging.rows(sql, given)
