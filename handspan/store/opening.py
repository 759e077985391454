"""From the settings to the kind of store that they name."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path

from handspan.model.settings import Settings
from handspan.store.duck import readonly
from handspan.store.duck.connection import LOCK_WAIT_SECONDS
from handspan.store.duck.database import open_database
from handspan.store.protocol import Store, Table


def open_store(
    where: Settings | Path, *, create: bool = False, wait: float = LOCK_WAIT_SECONDS
) -> AbstractContextManager[Store]:
    """The store, migrated and with its spool folded in. Others may be locked out: be brief."""
    path = where if isinstance(where, Path) else where.store
    return open_database(path, create=create, wait=wait)


def query(settings: Settings, sql: str) -> Table:
    """A user's own SQL, which may read the store and nothing else."""
    return readonly.query(settings.store, sql)
