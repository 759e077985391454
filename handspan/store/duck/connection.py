"""Opening the DuckDB file, which one process at a time may hold.

Pruning and repair replace the file. DuckDB opens a file and then locks it, so a process caught
between the two would write to the old one. Opening and replacing therefore both lock the folder.
"""

from __future__ import annotations

import os
import random
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from handspan.config import folder
from handspan.model.errors import HandspanError
from handspan.store.duck.merging import merging
from handspan.store.protocol import LOCK_WAIT_SECONDS, StoreLockedError
from handspan.store.waiting import waiting

STORAGE_VERSION = "v1.4.0"
"""Environments with different DuckDBs may share a store, so its file suits the oldest of them."""
_NO_DOWNLOADS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# A query may write in DuckDB's folder for temporary files, so there is none.
_SANDBOX = """
SET temp_directory = ''; SET enable_external_access = false; SET lock_configuration = true
"""
_LOCKED = re.compile(r"set lock|used by another process|already open in", re.IGNORECASE)
_DAMAGED = re.compile(
    r"Corrupt |not a valid DuckDB|read enough bytes|^Serialization Error|replaying WAL"
)
_TOO_NEW = re.compile(r"created with an? newer version of DuckDB")
_THREADS = 4
"""Each thread has buffers of its own, so on many cores DuckDB's default multiplies the memory."""
_ATTACHED = """
SELECT database_name, path, 'reattached' IN (SELECT database_name FROM duckdb_databases())
FROM duckdb_databases() WHERE database_name = current_database()
"""
# The empty `reattached` records that this was done: before 1.5, DuckDB shows no file's options.
_REATTACH = """
ATTACH ':memory:' AS meanwhile; USE meanwhile; DETACH "{name}";
ATTACH '{path}' AS "{name}" (ROW_GROUP_SIZE 2048); USE "{name}"; DETACH meanwhile;
ATTACH ':memory:' AS reattached
"""
_RETURN_SECONDS = 120.0
"""How long a process waits to get the store back, since it has work that would be lost."""
_ONE_OPENER = threading.Lock()


@contextmanager
def folder_lock(store: Path, *, exclusive: bool = False) -> Iterator[None]:
    """Shared for opening the database, `exclusive` for replacing it. Hold it only briefly."""
    with ExitStack() as stack:
        # On Windows an open file cannot be replaced at all. Some file systems have no locks.
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(store, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
                # A child that was forked meanwhile would hold the lock past the close.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield


class StoreDamagedError(HandspanError):
    """The database's file is not as DuckDB left it."""


@contextmanager
def connect(
    database: Path, *, wait: float = LOCK_WAIT_SECONDS, sandboxed: bool = False
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A sandboxed connection can neither write nor reach any other file."""
    deadline = time.monotonic() + wait
    while True:
        try:
            connection = _opened(database, sandboxed)
            break
        except duckdb.Error as error:
            if not _LOCKED.search(str(error)):
                raise unusable(database, error) from None
            if time.monotonic() >= deadline:
                raise _locked(database, error) from None
            with waiting(database.with_name(folder.SPOOL)):
                time.sleep(random.uniform(0.02, 0.1))
    try:
        yield connection
    finally:
        connection.close()


class Held(ExitStack):
    """A connection that can be closed, to give other processes a turn, and opens when next used."""

    def __init__(self, database: Path, wait: float, *, lean: bool = False) -> None:
        super().__init__()
        self._database = database
        self._lean = lean
        self._connection: duckdb.DuckDBPyConnection | None = self._open(wait)

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """Never keep it: it is another after a release."""
        if self._connection is None:
            self._connection = self._open(_RETURN_SECONDS)
        return self._connection

    def release(self) -> None:
        self._connection = None
        self.close()

    def _open(self, wait: float) -> duckdb.DuckDBPyConnection:
        path = self._database
        connection = self.enter_context(connect(path, wait=wait))
        self.enter_context(merging(connection, path, log_of(path), lean=self._lean))
        return connection


def _opened(database: Path, sandboxed: bool) -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = dict(_NO_DOWNLOADS)
    config["threads"] = min(os.cpu_count() or 1, _THREADS)
    config["max_vacuum_tasks"] = 0  # Until `merging` has found the store small.
    if not (sandboxed or database.exists()):
        _create(database)
    with _ONE_OPENER, folder_lock(database.parent):
        connection = duckdb.connect(database, read_only=sandboxed, config=config)
        try:
            if sandboxed:
                connection.execute(_SANDBOX)
            else:
                _use_small_row_groups(connection)
        except BaseException:
            connection.close()
            raise
    return connection


def _create(database: Path) -> None:
    """Under another name, since a kill or a full disk would leave a file that cannot be opened."""
    draft = database.with_name(f"{database.name}.new")
    with _ONE_OPENER, folder_lock(database.parent, exclusive=True):
        if not database.exists():
            for leftover in (draft, log_of(database)):
                if leftover.exists():
                    leftover.unlink()
            config: dict[str, Any] = {**_NO_DOWNLOADS, "threads": 1}
            config["storage_compatibility_version"] = STORAGE_VERSION
            duckdb.connect(draft, config=config).close()
            draft.rename(database)


def log_of(database: Path) -> Path:
    """Where DuckDB keeps what it has committed and not yet written to the file."""
    return database.with_name(f"{database.name}.wal")


def _use_small_row_groups(connection: duckdb.DuckDBPyConnection) -> None:
    """A checkpoint rewrites the last row groups in memory, and by default each has 122,880 rows.

    Only ATTACH can say otherwise. Connections of one process share the file, so the first does it.
    """
    [(name, path, is_done)] = connection.execute(_ATTACHED).fetchall()
    if not is_done:
        quoted = {"name": name.replace('"', '""'), "path": path.replace("'", "''")}
        connection.execute(_REATTACH.format(**quoted))


def is_damage(error: Exception) -> bool:
    return _DAMAGED.search(str(error)) is not None


def unusable(database: Path, error: Exception) -> HandspanError:
    cause = str(error).partition("\n")[0].rstrip(".!")
    if _TOO_NEW.search(str(error)):
        return HandspanError(
            f"{database} was written by a newer DuckDB than this one, {duckdb.__version__}.",
            "Run `pip install --upgrade duckdb`. Traced programs keep recording.",
        )
    if is_damage(error):
        return StoreDamagedError(
            f"{database} is damaged: {cause}.",
            "`handspan doctor --repair` moves it aside, and makes a new one of what can still be "
            "read and of the spool. Traced programs keep recording.",
        )
    return HandspanError(
        f"the store's database cannot be used: {cause}.",
        f"Check the permissions and free space in {database.parent}. The spool is kept.",
    )


def _locked(database: Path, error: Exception) -> StoreLockedError:
    holder = re.search(r"PID (\d+)", str(error))
    who = f"process {holder[1]}" if holder else "another process"
    return StoreLockedError(
        f"{database} is locked by {who}.",
        "Close the program that has it open, and try again. Traced programs keep recording.",
    )
