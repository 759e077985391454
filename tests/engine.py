"""One DuckDB engine for many tests' stores, since starting one costs more than most tests do.

Each store is still its own file, attached and locked for just as long as it is open. The tests
of the store itself, and every subprocess, start an engine for each opening as users do.
"""

import hashlib
import shutil
import threading
from collections import Counter
from contextlib import contextmanager, suppress

import duckdb

from handspan.config import folder
from handspan.store import open_store
from handspan.store.duck import connection
from handspan.store.duck.connection import connect


class Engine:
    def __init__(self, scratch):
        with open_store(scratch, create=True):
            self._migrated = scratch / folder.DATABASE
        self._engine = duckdb.connect(config=connection._NO_DOWNLOADS | {"threads": 1})
        self._users = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def connect(self, database, **options):
        """Stands in for the store's `connect`, which is left any file that gives trouble."""
        name = "store_" + hashlib.sha1(bytes(database.resolve())).hexdigest()
        if not self._attach(database, name):
            with connect(database, **options) as own:
                yield own
            return
        try:
            with self._engine.cursor() as cursor:
                cursor.execute(f"USE {name}")
                yield cursor
        finally:
            with self._lock:
                self._users[name] -= 1
                if not self._users[name]:
                    self._engine.execute(f"DETACH {name}")

    def _attach(self, database, name):
        with self._lock, suppress(duckdb.Error, OSError, UnicodeError):
            if not self._users[name]:
                if not database.exists():
                    shutil.copy(self._migrated, database)
                path = str(database).replace("'", "''")
                self._engine.execute(f"ATTACH '{path}' AS {name}")
            self._users[name] += 1
            return True
        return False
