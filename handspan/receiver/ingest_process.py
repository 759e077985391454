"""Scheduling the short ingest cycles that load received spans into the store and check them.

The cycles run in a child process. In a thread they would compete for the GIL with the requests,
which release it at every token count and would wait to get it back.
"""

from __future__ import annotations

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from handspan.receiver.responses import ThrottledLog
from handspan.spool.synced_writer import DurableSpool

_PAUSE_SECONDS = 0.2
"""The pause between cycles: long enough for a waiting command to try the lock at least twice."""
_RETRY_SECONDS = 1.0
_UNCHECKED_SECONDS = 5.0
"""How often runs are checked while spans keep arriving. Loading them has priority."""
_QUIET_SECONDS = 1.0
"""How long requests must pause to count as stopped. A shorter gap may be one slow request."""
_SHUTDOWN_SECONDS = 10.0


class IngestProcess:
    def __init__(self, store: str | None, spool: DurableSpool, log: ThrottledLog) -> None:
        """`store` is as the command line gave it."""
        self._store = store
        self._spool = spool
        self._log = log
        self._wanted = threading.Event()
        self._quiet_at = 0.0
        self._stopping = threading.Event()
        self._process: subprocess.Popen[str] | None = None
        self._thread = threading.Thread(target=self._run_cycles, daemon=True)
        self._thread.start()

    def request(self) -> None:
        self._quiet_at = time.monotonic() + _QUIET_SECONDS
        self._wanted.set()

    def stop(self) -> None:
        """Runs the last cycles. What they leave waits in the spool for the next reader."""
        self._spool.release()
        self._stopping.set()
        try:
            self._thread.join(_SHUTDOWN_SECONDS)
        finally:
            self._end_process()

    def _run_cycles(self) -> None:
        unchecked = failed = False
        check_by, pause = 0.0, _PAUSE_SECONDS
        while not self._stopping.wait(pause):
            fresh = self._wanted.is_set()
            if not (fresh or (unchecked and time.monotonic() >= self._quiet_at)):
                continue
            self._wanted.clear()
            # Keep the file after a failure, or a store that is down would leave one for each try.
            if not failed:
                self._spool.release()
            check = not fresh or (unchecked and time.monotonic() >= check_by)
            outcome = self._cycle(check=check, quiet=not fresh)
            if check or not unchecked:
                check_by = time.monotonic() + _UNCHECKED_SECONDS
            unchecked, failed = outcome.get("unchecked", unchecked), "unchecked" not in outcome
            if failed or "behind" in outcome:
                self._wanted.set()
            pause = _RETRY_SECONDS if "cause" in outcome else _PAUSE_SECONDS
        while self._wanted.is_set() and "behind" in self._cycle(check=False):
            pass

    def _cycle(self, *, check: bool, quiet: bool = False) -> dict[str, Any]:
        try:
            outcome = self._ask({"store": self._store, "check": check, "quiet": quiet})
        except (OSError, ValueError):
            self._end_process()
            outcome = {"cause": "the process that loads them ended.", "next_step": ""}
        if "cause" in outcome:
            cause = f"received spans are waiting in the spool: {outcome['cause']}"
            self._log.tell("ingest", cause, outcome["next_step"])
        return outcome

    def _ask(self, order: dict[str, Any]) -> dict[str, Any]:
        # In a session of its own, so that it survives Ctrl-C for a last cycle. EOF ends it.
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-m", "handspan.receiver.ingest_cycle"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        assert process.stdin is not None
        assert process.stdout is not None
        # Send it on stdin, not the command line, since a store's address may hold a password.
        print(json.dumps(order), file=process.stdin, flush=True)
        return dict(json.loads(process.stdout.readline()))

    def _end_process(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
