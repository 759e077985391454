"""Starting the process that sends a spool to its server, so that the program never has to."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from handspan.model import folder, spoolfile
from handspan.model.server import Server

if TYPE_CHECKING:
    from subprocess import Popen

# Leaves the shipper an orphan, so that a program which waits for all its children can end.
_DETACH = "import os, sys; os.fork() or os.execv(sys.argv[1], sys.argv[1:])"


def start_shipper(store: Path, server: Server) -> Popen[bytes] | None:
    """Unless the folder has one. It inherits the lock, so a pool of workers starts only one."""
    import subprocess

    with suppress(OSError, RuntimeError):
        if (lock := spoolfile.locked(store / folder.SHIPPER_LOCK)) is None:
            return None
        command = [sys.executable, "-P", "-m", "handspan.store.shipper", str(store)]
        if can_fork := hasattr(os, "fork"):
            command = [sys.executable, "-I", "-S", "-c", _DETACH, *command, str(lock)]
        try:
            started = subprocess.Popen(
                command,
                # Any user can read a command line, so the address goes by the environment.
                env=os.environ | {"HANDSPAN_STORE": server.url},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[lock] if can_fork else [],
                start_new_session=True,
            )
        finally:
            os.close(lock)
        if can_fork:
            started.wait()
        return started
    return None
