"""The index of runs in ClickHouse, where a term is the start of its table's primary key.

An entry and its terms carry the version of the findings that they were made after. The entry is
written last, so it never stands without its terms, whoever else is indexing the same run.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from handspan.store.clickhouse import queries
from handspan.store.clickhouse.connection import Connection
from handspan.store.clickhouse.figures import typed, unnested
from handspan.store.index_queries import Dialect
from handspan.store.run_index import Entry, RunIndex
from handspan.store.terms import number_of


class ServerRunIndex(RunIndex):
    dialect = Dialect(
        entries=queries.ENTRIES,
        key="run_id",
        has_terms=queries.HAS_TERMS,
        unnested=unnested,
        each="arrayJoin",
        has="has",
    )

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._versions: dict[str, int] = {}

    def waiting(self) -> list[str]:
        self._versions = dict(self._connection.rows(queries.UNINDEXED))
        return list(self._versions)

    def keep(self, run_ids: Sequence[str], entries: Sequence[Entry]) -> None:
        stamps = {id_: {"run_id": id_, "version": self._versions[id_]} for id_ in run_ids}
        numbers = {term: number_of(term) for term in set().union(*(e.terms for e in entries))}
        self._connection.insert(
            "internal_terms",
            (stamps[e.columns["run_id"]] | {"term": numbers[t]} for e in entries for t in e.terms),
        )
        columns = {entry.columns["run_id"]: entry.columns for entry in entries}
        self._connection.insert(
            "internal_entries", (stamps[id_] | columns.get(id_, {"gone": True}) for id_ in run_ids)
        )

    def _rows(self, sql: str, given: dict[str, Any]) -> list[tuple[Any, ...]]:
        return self._connection.rows(typed(sql, given), None, **given)
