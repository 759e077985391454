"""Appending to this process's spool file, and having the spool folded or sent."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from handspan.model import folder, limits, spoolfile
from handspan.tracer.guard import warn_once
from handspan.tracer.shipping import start_shipper

if TYPE_CHECKING:
    from subprocess import Popen

    from handspan.model.server import Server

_ROTATE_BYTES = 32 * limits.MIB
# Every reader folds the spool first, so a small one is not worth slowing the program's exit.
_FOLD_BYTES = 8 * limits.MIB
_FOLD_FILES = 500
_FOLD_SECONDS = 10.0
_RETRY_SECONDS = 1.0
_NOTES_OF_LOSS = 97
"""Each process has its own note of what it lost, up to about this many."""


class Spool:
    def __init__(self, store: Path, server: Server | None = None) -> None:
        self._store = store
        self._server = server
        self._folder = store / folder.SPOOL
        self._descriptor: int | None = None
        self._inode = 0
        self._written = 0
        self._retry_at = 0.0
        self._folding: Popen[bytes] | None = None
        self.dropped = 0

    def write(self, lines: list[bytes]) -> None:
        """Lines that cannot be kept are counted, and warned of once."""
        try:
            if (descriptor := self._writable()) is None:
                self.dropped += len(lines)
                return
            rest = memoryview(b"".join(lines))
            self._written += len(rest)
            while rest:
                rest = rest[os.write(descriptor, rest) :]
        except OSError as error:
            self.dropped += len(lines)
            self.release()  # The last line may be torn, so nothing may follow it.
            self._pause(f"cannot write to {self._store}: {error.strerror}")
            return
        if self._written >= _ROTATE_BYTES:
            self.release()
            self._start_fold()

    def release(self) -> None:
        """Closes the file, which tells readers that it is complete. A later write opens another."""
        if self._descriptor is not None and self._status(self._descriptor):
            with suppress(OSError):
                os.close(self._descriptor)
        self._descriptor = None

    def close(self) -> None:
        self.release()
        sizes = spoolfile.sizes(self._folder)
        if sum(sizes) >= _FOLD_BYTES or len(sizes) >= _FOLD_FILES or (self._server and sizes):
            self._start_fold()
        if self._folding and not self._server:
            import subprocess

            with suppress(subprocess.TimeoutExpired):
                self._folding.wait(_FOLD_SECONDS)
        if self.dropped:
            lost = f"{self.dropped:,} records could not be kept in {self._store}."
            warn_once(f"dropped by {os.getpid() % _NOTES_OF_LOSS}", lost)

    def _status(self, descriptor: int) -> os.stat_result | None:
        """None if the program has closed our descriptor, whose number may now be its own file."""
        with suppress(OSError):
            if (status := os.fstat(descriptor)).st_ino == self._inode:
                return status
        return None

    def _writable(self) -> int | None:
        if self._descriptor is not None:
            status = self._status(self._descriptor)
            if status and status.st_nlink:
                return self._descriptor
            self.release()
        if time.monotonic() < self._retry_at:
            return None
        folder.prepare(self._store)
        if sum(spoolfile.sizes(self._folder)) >= limits.SPOOL_BYTES:
            self._pause(f"{self._folder} is full; any handspan command empties it")
            self._start_fold()
            return None
        path = self._folder / spoolfile.new_name()
        # A reader deletes a spool file that nobody has locked, so it is locked before it is named.
        draft = path if sys.platform == "win32" else path.with_suffix(".new")
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | getattr(os, "O_BINARY", 0)
        self._descriptor = os.open(draft, flags, 0o600)
        self._inode, self._written = os.fstat(self._descriptor).st_ino, 0
        spoolfile.try_lock(self._descriptor)
        if draft != path:
            draft.rename(path)
        if self._server:
            self._start_fold()
        return self._descriptor

    def _pause(self, cause: str) -> None:
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        warn_once("spool", f"{cause}. New records are dropped; the program is not affected.")

    def _start_fold(self) -> None:
        """In a process of its own, so that DuckDB's memory and lock never touch the program."""
        # In a frozen or embedding program, the executable is the program itself.
        is_python = Path(sys.executable or "").name.lower().startswith(("python", "pypy"))
        if not is_python or (self._folding and self._folding.poll() is None):
            return
        if self._server:
            self._folding = start_shipper(self._store, self._server)
            return
        import subprocess

        with suppress(OSError, RuntimeError):
            self._folding = subprocess.Popen(
                [sys.executable, "-P", "-m", "handspan.store", str(self._store)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
