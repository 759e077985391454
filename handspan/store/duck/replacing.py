"""Keeping processes from opening the database while another file takes its name.

DuckDB opens a file and then locks it. A process that the swap caught between the two would hold
the old file, and what it wrote would be lost. So opening and swapping both lock the folder.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def undisturbed(store: Path, *, alone: bool = False) -> Iterator[None]:
    """Many may open at once; whoever swaps is `alone`. Either holds it for a moment only."""
    with ExitStack() as stack:
        # On Windows an open file cannot be replaced at all. Some file systems have no locks.
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(store, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
                # A child that was forked meanwhile would hold the lock past the close.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield
