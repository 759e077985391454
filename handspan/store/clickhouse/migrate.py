"""Bringing a database up to today's format, which is the number of the last migration applied."""

import re
from pathlib import Path

from handspan.model.errors import HandspanError
from handspan.store.clickhouse import queries
from handspan.store.clickhouse.connection import Connection
from handspan.store.protocol import VIEWS, nothing_recorded

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))


def migrate(connection: Connection, *, create: bool) -> None:
    server = connection.server
    tables = connection.outside_database(queries.TABLES).split()
    if "internal_migrations" not in tables:
        if not create:
            raise nothing_recorded(str(server))
        if taken := [view for view in VIEWS if view in tables]:
            raise HandspanError(
                f"{server} already has a table named {taken[0]}, which is not handspan's.",
                "Name a database of its own; it is made if it does not exist.",
            )
        # Asked first, since a user who was given a database may not be allowed to make one.
        if connection.outside_database(queries.HAS_DATABASE) == "0":
            connection.outside_database(queries.CREATE_DATABASE)
        connection.run(queries.CREATE_MIGRATIONS)
    [(version,)] = connection.rows(queries.FORMAT_VERSION)
    if version > len(MIGRATIONS):
        raise HandspanError(
            f"{server} has format {version}; this handspan reads up to {len(MIGRATIONS)}.",
            "Upgrade handspan. The store was not changed.",
        )
    for number, migration in enumerate(MIGRATIONS[version:], start=version + 1):
        script = re.sub(r"(?m)^[ \t]*--.*\n", "", migration.read_text(encoding="utf-8"))
        for statement in filter(str.strip, re.split(r"(?m);$", script)):
            connection.run(statement)
        connection.insert("internal_migrations", [{"version": number, "name": migration.stem}])
