"""Runs' figures in DuckDB: keeping them, and its dialect for adding them up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection
from pydantic_core import to_json

from handspan.config.limits import MIB
from handspan.store.duck import queries
from handspan.store.duck.connection import Held
from handspan.store.duck.loading import Staging
from handspan.store.figure_queries import LIST, Dialect
from handspan.store.figure_sums import Among, FigureSums, Row
from handspan.store.figures import RunFigures


def keep_figures(
    connection: DuckDBPyConnection,
    spool: Path,
    run_ids: Sequence[str],
    figures: Sequence[RunFigures],
) -> None:
    """Replaces those of the runs, and keeps no others. Call it inside a transaction."""
    staging, kept = Staging(connection, spool, lean=False), set(run_ids)
    staging.rows(queries.FORGET_FIGURES, {"runs": to_json(list(run_ids)).decode()})
    if lines := [to_json(row) for row in figures if row["run_id"] in kept]:
        types = (f"{name}: '{type_}'" for name, type_, *_ in staging.rows(queries.FIGURE_TYPES))
        # DuckDB reserves twice this for each thread.
        longest = max(2 * max(map(len, lines)), MIB)
        query = queries.KEEP_FIGURES.format(types=", ".join(types), longest=longest)
        staging.from_lines(query, b"\n".join(lines))


def unnested(table: str, columns: Sequence[str], where: str) -> str:
    lists = ", ".join(f"unnest({table}_{column}) AS {column}" for column in columns)
    return f"SELECT run_id, run_start_ns, {lists} FROM internal.figures WHERE {where}"


class DuckFigureSums(FigureSums):
    dialect = Dialect(
        runs="internal.figures",
        unnested=unnested,
        each="unnest",
        quotient="divide",
        low_median="quantile_disc({}, 0.5)",
        fine_sum="fsum",
    )

    def __init__(self, held: Held, among: Among) -> None:
        super().__init__(among)
        self._held = held

    def _rows(
        self, sql: str, given: dict[str, Any], lists: Mapping[str, Sequence[str]]
    ) -> list[Row]:
        given |= {name: to_json(members).decode() for name, members in lists.items()}
        return self._held.connection.execute(LIST.sub(queries.LISTED, sql), given).fetchall()
