"""Starting a spool file, so that no reader takes it for one whose writer has gone."""

import os
import sys
from pathlib import Path

from handspan.model import spoolfile


def created(path: Path) -> int:
    """A descriptor that appends to the new file and holds its lock."""
    # A reader deletes a spool file that nobody has locked, so it is locked before it is named.
    draft = path if sys.platform == "win32" else path.with_suffix(".new")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | getattr(os, "O_BINARY", 0)
    descriptor = os.open(draft, flags, 0o600)
    try:
        spoolfile.try_lock(descriptor)
        if draft != path:
            draft.rename(path)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
