"""Opening a log, or saying why it cannot be opened."""

from __future__ import annotations

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from handspan.importers.logfile import LogFile, shown
from handspan.model.errors import HandspanError


@contextmanager
def open_log(path: Path, on_read: Callable[[int], None] = lambda _: None) -> Iterator[LogFile]:
    """Opens only a regular file: reading a pipe could wait for ever."""
    try:
        if path.exists() and not path.is_file():
            raise HandspanError(
                f"{shown(path)} is not a regular file.", "Save the log to a file and import that."
            )
        with path.open("rb") as file:
            yield LogFile(path, file, on_read)
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: OSError) -> HandspanError:
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        return HandspanError(f"{shown(path)} does not exist.", "Name a log, or a folder of logs.")
    return HandspanError(f"{shown(path)} cannot be read: {error.strerror or error}.")
