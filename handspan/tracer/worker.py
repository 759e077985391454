"""The queue between the program's threads and the one that counts, redacts and writes."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from handspan.model import limits
from handspan.tracer.guard import swallow

if TYPE_CHECKING:
    from opentelemetry import trace

    from handspan.model.measure import Gauge
    from handspan.model.records import Record
    from handspan.model.settings import Settings
    from handspan.tracer.inference.flow import Flow
    from handspan.tracer.outlets import Outlets

UNFINISHED_AFTER_NS = 1_000_000_000
_GATHER_SECONDS = 0.05
_WRITE_EVERY_BYTES = limits.MIB // 4


class Job(Protocol):
    """Something that will be one span."""

    start_ns: int
    end_ns: int | None
    size: int
    """Roughly the memory that it holds."""
    live: trace.Span | None
    """Its span in the program's own TracerProvider, which the worker ends."""

    @property
    def is_sampled(self) -> bool:
        """Whether its trace is one of those that go out."""

    def record(self, gauge: Gauge, settings: Settings) -> Record: ...


class Revision(NamedTuple):
    job: Job


class Worker:
    def __init__(self, make_outlets: Callable[[], Outlets], *, threaded: bool) -> None:
        self.lock = threading.RLock()
        """Held by whichever thread is doing the work."""
        self.outlets: Outlets | None = None
        self.flow: Flow | None = None
        """What infers agents, from the first model call on."""
        self._make_outlets = make_outlets
        self._queue: deque[Job | Revision | threading.Event] = deque()
        self._bytes = 0
        self._open: set[Job] = set()
        self._unspooled: set[Job] = set()
        """Open, and not yet in the spool as unfinished."""
        self._wake = threading.Event()
        self._hurry = threading.Event()
        self._asleep = True
        self._stopped = False
        self._threaded = threaded
        try:
            threading.Thread(target=self._serve, name="handspan", daemon=True).start()
        except RuntimeError:
            self._stopped = True  # The interpreter is shutting down, or has no thread to spare.

    def opened(self, job: Job) -> None:
        self._open.add(job)
        self._unspooled.add(job)
        self._rouse()

    def closed(self, job: Job) -> None:
        self.forget(job)
        self._queue.append(job)
        self._bytes += job.size
        if self._stopped or not self._threaded or self._bytes > limits.QUEUE_BYTES:
            self.drain()
        else:
            self._rouse()

    def revise(self, job: Job) -> None:
        """Spools a job again, because more is now known of it. Exports keep its first form."""
        self._queue.append(Revision(job))
        if self._stopped or not self._threaded:
            self.drain()
        else:
            self._rouse()

    def derive(self, job: Job, *, is_new: bool) -> None:
        """For a job's `record` to store another at once, before any flush can return."""
        with self.lock:
            self._ready().take(job, last=is_new)

    def forget(self, job: Job) -> None:
        """For an open job that turns out to be no record."""
        self._open.discard(job)
        self._unspooled.discard(job)

    def flush(self, timeout: float) -> bool:
        if self._stopped:
            self.drain()
            return True
        self._queue.append(done := threading.Event())
        self._hurry.set()
        self._wake.set()
        return done.wait(timeout)

    def stop(self, *, abandon: bool) -> None:
        """From here on, callers do the work. With `abandon`, what is still open never ends."""
        self._stopped = True
        self._wake.set()
        with self.lock:
            self.drain()
            self._spool_open_jobs(older_than_ns=0, last=abandon)

    def drain(self) -> None:
        """Does the queued work on this thread."""
        with self.lock:
            unwritten = 0
            while self._queue:
                job = self._queue.popleft()
                if isinstance(job, threading.Event):
                    self._ready().write()
                    job.set()
                    continue
                if isinstance(job, Revision):
                    self._ready().take(job.job, last=False)
                    continue
                self._bytes -= job.size
                unwritten += job.size
                self._ready().take(job, last=True)
                if unwritten >= _WRITE_EVERY_BYTES:
                    self._ready().write()
                    unwritten = 0
            self._bytes = 0
            if self.outlets:
                self.outlets.write()

    def _ready(self) -> Outlets:
        self.outlets = self.outlets or self._make_outlets()
        return self.outlets

    def _rouse(self) -> None:
        if self._asleep:
            self._asleep = False
            self._wake.set()

    def _serve(self) -> None:
        while not self._stopped:
            self._wake.clear()
            self._asleep = True
            if not (self._queue or self._unspooled or self._stopped):
                self._wake.wait()
            self._asleep = False
            # Waking for every call would cost the program more than the work does.
            self._hurry.wait(_GATHER_SECONDS)
            self._hurry.clear()
            try:
                self.drain()
                self._spool_open_jobs(UNFINISHED_AFTER_NS, last=False)
            except Exception as error:
                swallow("write records", error)

    def _spool_open_jobs(self, older_than_ns: int, *, last: bool) -> None:
        """So that a hang or a kill leaves the briefing behind."""
        due = time.time_ns() - older_than_ns
        with self.lock:
            for job in (self._open if last else self._unspooled).copy():
                if last or job.start_ns <= due:
                    self._unspooled.discard(job)
                    self._ready().take(job, last=last)
                    self._ready().write()
