"""Keeping row groups small in bytes, and few.

Each checkpoint starts a row group, and DuckDB merges neighbours up to 2,048 rows whatever they
weigh. It unpacks a group whole to read or merge it, so large texts would take gigabytes, and it
packs a text again at each merge. It is therefore left to merge only while the whole store is
small. After that, the light groups at the end of each table are merged here.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from duckdb import DuckDBPyConnection, Error

from handspan.config import limits
from handspan.store.duck.queries import FORGET_STATE, NOTE_STATE, STATE

LOADED_STATE = "loaded_bytes"
_WRITES_STATE = "unmerged_writes"
_SMALL_STORE_BYTES = 16 * limits.MIB
_LIGHT_WRITE_BYTES = 2 * limits.MIB
_WRITES_PER_MERGE = 8
_FEWEST_GROUPS = 4
_GROUP_ROWS, _GROUP_BYTES = 2048, 8 * limits.MIB

_LET_MERGE = "SET max_vacuum_tasks = 100"
STOP_MERGING = "SET max_vacuum_tasks = 0"
_TABLES = """
SELECT table_name FROM duckdb_tables()
WHERE database_name = current_database() AND schema_name = 'internal'
    AND regexp_full_match(table_name, '[a-z_]+')
"""
_GROUP_SIZES = """
SELECT sum(count) FROM pragma_storage_info('internal.{}') WHERE column_path = '[0]'
GROUP BY row_group_id ORDER BY row_group_id
"""
_WEIGHTS = "SELECT sum(strlen(COLUMNS(*)::VARCHAR)) FROM internal.{} WHERE rowid >= ? AND rowid < ?"
# A checkpoint drops a group whose rows are all deleted.
_REWRITE = """
CREATE TEMP TABLE merged AS FROM internal.{table} WHERE rowid >= {first};
DELETE FROM internal.{table} WHERE rowid >= {first};
INSERT INTO internal.{table} FROM merged;
DROP TABLE merged
"""


@contextmanager
def merging(
    connection: DuckDBPyConnection, database: Path, log: Path, *, lean: bool
) -> Iterator[None]:
    """Around the use of a connection. With `lean` nothing is merged, since that unpacks text.

    Merging can wait, so it fails no command: the store may have no tables yet, or no room.
    """
    with suppress(Error, OSError):
        if not lean and is_small(connection, database):
            connection.execute(_LET_MERGE)
    yield
    with suppress(Error, OSError):  # There is no log if nothing was written.
        is_light = not lean and log.stat().st_size < _LIGHT_WRITE_BYTES
        if is_light and not is_small(connection, database):
            connection.execute(STOP_MERGING)
            _note_write(connection)


def note_loaded(connection: DuckDBPyConnection, size: int) -> None:
    """Counts the bytes of spans, since the file's size says little: text may pack to nothing."""
    if (total := _count(connection, LOADED_STATE)) < _SMALL_STORE_BYTES:
        _note(connection, LOADED_STATE, total + size)
        if total + size >= _SMALL_STORE_BYTES:
            connection.execute(STOP_MERGING)


def is_small(connection: DuckDBPyConnection, database: Path) -> bool:
    return max(database.stat().st_size, _count(connection, LOADED_STATE)) < _SMALL_STORE_BYTES


def _note_write(connection: DuckDBPyConnection) -> None:
    writes = (_count(connection, _WRITES_STATE) + 1) % _WRITES_PER_MERGE
    if not writes:
        connection.execute("CHECKPOINT")
    connection.begin()  # After a failure the connection is closed, which rolls this back.
    for (table,) in () if writes else connection.execute(_TABLES).fetchall():
        _merge_last_groups(connection, table)
    _note(connection, _WRITES_STATE, writes)
    connection.commit()


def _merge_last_groups(connection: DuckDBPyConnection, table: str) -> None:
    sizes = [size for (size,) in connection.execute(_GROUP_SIZES.format(table)).fetchall()]
    if len(sizes) < _FEWEST_GROUPS or sum(sizes[-_FEWEST_GROUPS:]) > _GROUP_ROWS:
        return
    first = end = sum(sizes)
    groups = weight = 0
    for size in reversed(sizes):
        if end - first + size > _GROUP_ROWS:
            break
        [weights] = connection.execute(_WEIGHTS.format(table), [first - size, first]).fetchall()
        if (weight := weight + sum(filter(None, weights))) > _GROUP_BYTES:
            break
        first, groups = first - size, groups + 1
    if groups >= _FEWEST_GROUPS:
        connection.execute(_REWRITE.format(table=table, first=first))


def _count(connection: DuckDBPyConnection, name: str) -> int:
    return next((int(value) for (value,) in connection.execute(STATE, [name]).fetchall()), 0)


def _note(connection: DuckDBPyConnection, name: str, count: int) -> None:
    connection.execute(FORGET_STATE, [name])
    connection.execute(NOTE_STATE, [name, str(count)])
