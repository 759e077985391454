"""Opening the DuckDB file, which one process at a time may hold."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from handspan.model.errors import HandspanError
from handspan.store.protocol import LOCK_WAIT_SECONDS, StoreLockedError

_NO_DOWNLOADS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_SANDBOX = {"enable_external_access": False, "lock_configuration": True}
_LOCKED = re.compile(r"set lock|used by another process|already open in", re.IGNORECASE)


@contextmanager
def connect(
    database: Path, *, wait: float = LOCK_WAIT_SECONDS, sandboxed: bool = False
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A sandboxed connection can neither write nor reach any other file."""
    deadline = time.monotonic() + wait
    while True:
        try:
            connection = duckdb.connect(
                database,
                read_only=sandboxed,
                config={**_NO_DOWNLOADS, **(_SANDBOX if sandboxed else {})},
            )
            break
        except duckdb.Error as error:
            if not _LOCKED.search(str(error)):
                raise unusable(database, error) from None
            if time.monotonic() >= deadline:
                raise _locked(database, error) from None
            time.sleep(random.uniform(0.02, 0.1))
    try:
        yield connection
    finally:
        connection.close()


def unusable(database: Path, error: Exception) -> HandspanError:
    cause = str(error).partition("\n")[0].rstrip(".!")
    return HandspanError(
        f"the store's database cannot be used: {cause}.",
        f"Check the permissions and free space there. If {database} is damaged, move it aside; "
        "a new one will be made.",
    )


def _locked(database: Path, error: Exception) -> StoreLockedError:
    holder = re.search(r"PID (\d+)", str(error))
    who = f"process {holder[1]}" if holder else "another process"
    return StoreLockedError(
        f"{database} is locked by {who}.",
        "Close the program that has it open, and try again. Traced programs keep recording.",
    )
