"""Bringing a database up to today's format.

Migrations are the numbered files in `migrations/`. They are only ever added to, and each runs
in one transaction. The format version is the number of the last one applied.
"""

from pathlib import Path

from duckdb import DuckDBPyConnection

from handspan.model.errors import HandspanError
from handspan.store.duck import queries

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))


def format_version(connection: DuckDBPyConnection) -> int:
    if not connection.execute(queries.HAS_MIGRATIONS).fetchall():
        return 0
    return int(connection.execute(queries.FORMAT_VERSION).fetchall()[0][0])


def known_version(connection: DuckDBPyConnection, database: Path) -> int:
    """The database's format, unless it is newer than ours."""
    version = format_version(connection)
    if version > len(MIGRATIONS):
        raise HandspanError(
            f"{database} has format {version}; this handspan reads up to {len(MIGRATIONS)}.",
            "Upgrade handspan. The store was not changed.",
        )
    return version


def migrate(connection: DuckDBPyConnection, database: Path) -> None:
    version = known_version(connection, database)
    for number, migration in enumerate(MIGRATIONS[version:], start=version + 1):
        connection.begin()
        connection.execute(queries.CREATE_MIGRATIONS)
        connection.execute(migration.read_text(encoding="utf-8"))
        connection.execute(queries.NOTE_MIGRATION, [number, migration.stem])
        connection.commit()
