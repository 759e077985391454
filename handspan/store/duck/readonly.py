"""Users' own SQL, which may read the store and nothing else."""

from pathlib import Path

import duckdb

from handspan.model import folder
from handspan.model.errors import HandspanError
from handspan.store.duck.connection import connect
from handspan.store.protocol import ABOUT_VIEWS, Table, not_one_select

_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)


def query(store: Path, sql: str) -> Table:
    with connect(store / folder.DATABASE, sandboxed=True) as connection:
        try:
            statements = connection.extract_statements(sql)
            if len(statements) != 1 or statements[0].type not in _READING:
                raise not_one_select()
            relation = connection.sql(sql)
            columns = relation.columns
            # Reading a zoned time as an object needs pytz; its text says the same.
            cells = (
                f"#{at}::VARCHAR" if "WITH TIME ZONE" in str(kind) else f"#{at}"
                for at, kind in enumerate(relation.types, start=1)
            )
            if any("WITH TIME ZONE" in str(kind) for kind in relation.types):
                relation = relation.project(", ".join(cells))
            return Table(columns, relation.fetchall())
        except duckdb.Error as error:
            raise HandspanError(f"the query failed. {str(error).strip()}", ABOUT_VIEWS) from None
