"""ClickHouse's dialect for adding up runs' figures, which lie in the row of their findings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from handspan.store.clickhouse.connection import Connection
from handspan.store.figure_queries import LIST, Dialect
from handspan.store.figure_sums import Among, FigureSums, Row
from handspan.store.index_queries import PARAMETER

_TYPES = {str: "String", int: "Int64"}
_RUNS = "internal_findings FINAL"
# All lists go in the one table beside the query, each member behind its list's name.
_LISTED = r"(SELECT substring(id, length('\1:') + 1) AS member FROM given WHERE id LIKE '\1:%')"


def typed(sql: str, given: dict[str, Any]) -> str:
    """With each `$name` as ClickHouse writes a parameter."""
    return PARAMETER.sub(lambda name: f"{{{name[1]}:{_TYPES[type(given[name[1]])]}}}", sql)


def unnested(table: str, columns: Sequence[str], where: str) -> str:
    arrays = ", ".join(f"{table}_{column} AS {column}" for column in columns)
    names = ", ".join(columns)
    return f"SELECT run_id, run_start_ns, {names} FROM {_RUNS} ARRAY JOIN {arrays} WHERE {where}"


class ServerFigureSums(FigureSums):
    dialect = Dialect(
        runs=_RUNS,
        unnested=unnested,
        each="arrayJoin",
        quotient="intDiv",
        low_median="quantileExactLow(0.5)({})",
        fine_sum="sumKahan",
    )

    def __init__(self, connection: Connection, among: Among) -> None:
        super().__init__(among)
        self._connection = connection

    def _rows(
        self, sql: str, given: dict[str, Any], lists: Mapping[str, Sequence[str]]
    ) -> list[Row]:
        members = [f"{name}:{member}" for name in lists for member in lists[name]]
        query = typed(LIST.sub(_LISTED, sql), given)
        return self._connection.rows(query, members if lists else None, **given)
