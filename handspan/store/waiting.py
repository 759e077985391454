"""How a process that waits for the store tells the one that is loading the spool into it.

It holds a shared lock on the spool's folder, which ends with the process. Where there are no such
locks, the loader takes it that somebody always waits.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from handspan.spool import spoolfile


@contextmanager
def waiting(spool: Path) -> Iterator[None]:
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(spool, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
                # A child that was forked meanwhile would hold the lock past the close.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield


def is_awaited(spool: Path) -> bool:
    try:
        descriptor = os.open(spool, os.O_RDONLY)
    except OSError:  # As for any folder on Windows.
        return True
    try:
        return not spoolfile.try_lock(descriptor)
    finally:
        os.close(descriptor)
