"""Opening the store briefly, and noticing changes without opening it."""

from __future__ import annotations

import hashlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from handspan.analyzers.engine.checking import fingerprint
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.config import folder
from handspan.config.settings import Settings
from handspan.dashboards.live.running import RunningAgents, held_files
from handspan.dashboards.report.records import OpenBoundary
from handspan.spool import spoolfile
from handspan.store import EmptyStoreError, Store, open_store

_WAIT_SECONDS = 2.0
_REMEMBERED_REVISIONS = 100
_RUNNING_SECONDS = 30
"""How long an answer is good while an agent is running: a log goes quiet without a change."""

Stamp = frozenset[tuple[Path, int, int]]


class NothingRecordedError(Exception):
    """There is no store yet, or no run in it."""


@dataclass(frozen=True, slots=True)
class StoreSession:
    store: Store
    settings: Settings
    complete: bool
    """False when a rule failed."""
    running: Sequence[OpenBoundary] = ()

    def running_in(self, run_id: str | None) -> list[OpenBoundary]:
        """None stands for every run."""
        return [each for each in self.running if run_id in (None, each.run_id)]

    def revision(self, run_id: str | None = None) -> str:
        """Changes with the records, and when an agent's program dies, which leaves no record."""
        stored = self.store.revision(run_id)
        if running := self.running_in(run_id):
            return f"{stored}-{hashlib.blake2b(ascii(running).encode(), digest_size=8).hexdigest()}"
        return stored


class StoreWatcher:
    def __init__(self, settings: Callable[[], Settings]) -> None:
        # Read for each session: with stale settings, `serve` and `check` would undo each other.
        self.settings = settings
        self._one_at_a_time = threading.Lock()
        self._agents = RunningAgents()
        self._checked: tuple[Stamp, str] | None = None
        self._revisions: dict[str | None, tuple[object, float, str]] = {}

    @contextmanager
    def session(self, advance: Callable[[int, int], None] | None = None) -> Iterator[StoreSession]:
        """Other processes wait while this is open: gather inside, render outside."""
        settings = self.settings()
        if not (settings.server or settings.store.is_file() or _stamp(settings.store)):
            raise NothingRecordedError
        try:
            with self._one_at_a_time:
                earlier = self._agents.open_spans(settings.store)
                stamp = _stamp(settings.store)
                with open_store(settings, wait=_WAIT_SECONDS) as store:
                    running = self._agents.among(store, settings, earlier)
                    complete = self._check(store, settings, stamp, advance)
                    yield StoreSession(store, settings, complete, running)
        except EmptyStoreError:
            raise NothingRecordedError from None

    def _check(
        self,
        store: Store,
        settings: Settings,
        stamp: Stamp,
        advance: Callable[[int, int], None] | None,
    ) -> bool:
        """Whether every rule ran. `stamp` is from before the store was opened.

        Even to find no run unchecked takes time by the store's size, so the same files are spared.
        """
        state = stamp, fingerprint(settings)
        if not settings.server and state == self._checked and stamp == _stamp(settings.store):
            return True
        complete = not refresh_findings(store, settings, advance)
        self._checked = state if complete else None
        return complete

    def revision(self, run_id: str | None = None) -> str:
        """Opens the store only if one of its files has changed since the last answer.

        Other machines write to a server too, so its answer is good for a second at most.
        """
        # Take the stamp first, so that a write during the session is noticed next time.
        settings = self.settings()
        stamp = _stamp(settings.store), held_files(settings.store)
        known = self._revisions.get(run_id)
        if known and known[0] == stamp and time.monotonic() < known[1]:
            return known[2]
        with self.session() as session:
            revision = session.revision(run_id)
            good_for = 1 if settings.server else _RUNNING_SECONDS if session.running else math.inf
        if len(self._revisions) >= _REMEMBERED_REVISIONS:
            self._revisions.clear()
        self._revisions[run_id] = stamp, time.monotonic() + good_for, revision
        return revision


def _stamp(store: Path) -> Stamp:
    seen = set()
    for path in (store / folder.DATABASE, *(store / folder.SPOOL).glob(spoolfile.PATTERN)):
        with suppress(FileNotFoundError, NotADirectoryError):
            status = path.stat()
            seen.add((path, status.st_size, status.st_mtime_ns))
    return frozenset(seen)
