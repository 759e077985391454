"""`python -m handspan.store FOLDER` folds a store's spool, if no one holds its database.

The tracer starts this, so that DuckDB is never loaded into the traced process.
"""

import sys
from contextlib import suppress
from pathlib import Path

from handspan.store import StoreLockedError, open_store
from handspan.store.shipper import hear_signals

hear_signals()
with suppress(StoreLockedError), open_store(Path(sys.argv[1]), wait=0):
    pass
