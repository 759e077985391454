"""The queue between the program's threads and the one that counts, redacts and writes."""

from __future__ import annotations

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any

from handspan.config import limits
from handspan.config.clock import time
from handspan.payloads.measure import tokens
from handspan.tracer import background_threads, patches
from handspan.tracer.guard import is_interruption, swallow, warn_once
from handspan.tracer.pipeline.backpressure import Backpressure
from handspan.tracer.pipeline.job import Job, Revision

if TYPE_CHECKING:
    from handspan.tracer.pipeline.sinks import Sinks


class Wakeup:
    """A wake-up signal between threads, built on a bare lock.

    An `Event` is not used: its inner lock stays held if a signal handler raises at a bad moment.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lock.acquire()

    def wake(self) -> None:
        try:
            self._lock.release()
        except RuntimeError:
            return  # A wake-up is pending already.

    def wait(self, seconds: float = -1) -> bool:
        """Whether it was woken since the last wait."""
        return self._lock.acquire(timeout=seconds)


_UNFINISHED_AFTER_SECONDS = 1.0
_GATHER_SECONDS = 0.05
_PAUSE_SECONDS, _PATIENT_PAUSES = 0.005, 400
_WRITE_EVERY_BYTES = limits.MIB
"""Each batch costs about a millisecond, to get the vocabulary back into the processor's cache."""
_QUEUE_FULL = (
    "an event loop makes calls faster than they can be written. Some records are dropped, and "
    "counted; the program is not affected."
)


def _in_event_loop() -> bool:
    """Whether an event loop runs on this thread. asyncio, uvloop and Trio all set these hooks."""
    return sys.get_asyncgen_hooks().firstiter is not None


class Worker:
    def __init__(self, make_sinks: Callable[[], Sinks], *, threaded: bool) -> None:
        self.lock = threading.RLock()
        """Held by whichever thread is doing the work."""
        self.sinks: Sinks | None = None
        self.flow: Any = None
        """The `inference.flow.Flow`, from the first model call on."""
        self._make_sinks = make_sinks
        self._queue: deque[Job | Revision | threading.Event] = deque()
        self._bytes = self._taken = self._in_hand = 0
        self._drains = 0
        """How many calls of `drain` are running. A signal handler's traced call can nest one."""
        self._has_late_jobs = False
        """A signal handler's call queued a job in the middle of a drain, which must take it too."""
        self._backpressure = Backpressure()
        self._caller_wants_lock = False
        """A caller waits for the lock. Locks are not fair, so the worker stops after its batch."""
        self._open: set[Job] = set()
        self._unspooled: dict[Job, float] = {}
        """The open jobs that are not yet spooled as unfinished, each with the time it opened."""
        self._wake, self._hurry = Wakeup(), Wakeup()
        self._asleep = True
        self._stopped = False
        self._threaded = threaded
        self._is_serving = False
        self._recent_texts: deque[str] = deque(maxlen=4)
        self._dropped: deque[None] = deque()
        """One item for each job that found no room and is not yet counted. Threads share it."""

    def start(self) -> None:
        """Starts the worker's thread, after making its imports on the program's thread.

        An import on another thread can show the program a half-loaded package.
        """
        try:
            with self.lock:
                self._drains += 1
                try:
                    self._ready()
                finally:
                    self._drains -= 1
        except Exception as error:
            swallow("start tracing", error)
        finally:
            self._is_serving = True
            if not background_threads.start("handspan", self._run):
                self._is_serving, self._stopped = False, True

    def opened(self, job: Job) -> None:
        self._open.add(job)
        self._unspooled[job] = time.monotonic()
        self._wake_if_idle()
        if patches.are_deferred:
            patches.retry()

    def closed(self, job: Job) -> None:
        """Queues a finished job. If the queue is full, the caller waits or the job is dropped.

        Only an event loop's job is dropped, since pausing the loop would stall all its tasks.
        """
        self.forget(job)
        if job.long_texts and _in_event_loop():
            self._discount_shared(job)
        if self._bytes > limits.LOOP_QUEUE_BYTES and not self._stopped and _in_event_loop():
            self._drop(job)
            return
        self._queue.append(job)
        self._bytes += job.size
        if self._stopped or not (self._threaded or _in_event_loop()):
            self.drain()
            return
        if self._asleep:
            self._wake_if_idle()
        if self._bytes > self._backpressure.room:
            self._make_room()

    def revise(self, job: Job) -> None:
        """Spools a job again, because more is now known of it. Exports keep its first form."""
        self._queue.append(Revision(job))
        if self._stopped or not (self._threaded or _in_event_loop()):
            self.drain()
        else:
            self._wake_if_idle()

    def derive(self, job: Job, *, is_new: bool) -> None:
        """Records a job at once from inside another job's `record`, before any flush can return."""
        with self.lock:
            self._ready().take(job, last=is_new)

    def forget(self, job: Job) -> None:
        """Stops tracking an open job, because it has ended or turns out to need no record."""
        self._open.discard(job)
        self._unspooled.pop(job, None)

    def flush(self, timeout: float) -> bool:
        if self._stopped:
            self.drain()
            return True
        self._queue.append(done := threading.Event())
        self._hurry.wake()
        self._wake.wake()
        return done.wait(timeout)

    def stop(self, *, abandon: bool) -> None:
        """Stops the thread, so callers do the work from now on.

        With `abandon`, open jobs never end.
        """
        self._stopped = True
        with self.lock:
            self._drains = 0  # A drain that this interrupts may never go on.
            self.drain()
            self._spool_open_jobs(older_than=0, last=abandon)
        if not abandon:
            self._wake.wake()

    def give_up(self) -> int:
        """Empties the queue and returns how many records are unwritten. It takes no lock."""
        queued = sum(not isinstance(job, threading.Event | Revision) for job in self._queue.copy())
        self._queue.clear()
        measured = self.sinks.unwritten if self.sinks else 0
        return queued + self._in_hand + measured + len(self._unspooled) + len(self._dropped)

    def disown(self) -> None:
        """Drops the parent's work in a forked child, which may be in the middle of `drain`."""
        self._queue.clear()
        if self.sinks:
            self.sinks.spool.release()

    def is_working_here(self) -> bool:
        return bool(self.lock._is_owned())  # type: ignore[attr-defined]

    def drain(self, until: Callable[[], bool] = bool) -> None:
        """Does on this thread the work that is queued by now, unless `until` ends it sooner."""
        with self.lock:
            goal, outer = self._taken + len(self._queue), self._drains
            # A signal handler's call must not meet half-imported modules, or nest without end.
            if outer >= (2 if self.sinks and tokens.is_loaded() else 1):
                self._has_late_jobs = True
                return
            try:
                self._drains = outer + 1
                while self._queue and self._taken < goal and not until():
                    is_warm, began = tokens.is_loaded(), time.thread_time()
                    size = self._take(_WRITE_EVERY_BYTES if is_warm else 1)
                    self._ready().write()
                    self._backpressure.worked(
                        size * is_warm, (time.thread_time() - began) * is_warm
                    )
                    if self._has_late_jobs:
                        self._has_late_jobs, goal = False, self._taken + len(self._queue)
            finally:
                self._drains = outer
            if not self._queue:
                self._bytes = 0
                self._recent_texts.clear()

    def _make_room(self) -> None:
        """The queue is full, so the caller is held back: in many short pauses, not one long one.

        It would rather wait than work, since the tokenizer takes 16 MiB for a second thread.
        An event loop is never held back, since all its other tasks would wait too.
        """
        if _in_event_loop():
            self._hurry.wake()
            return
        pause = Wakeup()
        for _ in range(0 if self.is_working_here() else _PATIENT_PAUSES):
            if self._has_room() or self._stopped or not self._is_serving:
                break
            self._hurry.wake()
            pause.wait(_PAUSE_SECONDS)
        if not self._has_room():
            self._caller_wants_lock = True
            self.drain(until=self._has_room)

    def _discount_shared(self, job: Job) -> None:
        """Takes strings shared with recent jobs off the job's size, so that each counts once."""
        for text in job.long_texts:
            if id(text) in map(id, self._recent_texts.copy()):
                job.size -= len(text)
            else:
                self._recent_texts.append(text)

    def _drop(self, job: Job) -> None:
        self._dropped.append(None)
        if job.live:
            job.live.end(job.end_ns)

    def _count_dropped(self, sinks: Sinks) -> None:
        if count := len(self._dropped):
            sinks.spool.lose(count, "queue_full")
            for _ in range(count):
                self._dropped.pop()
            warn_once("queue_full", _QUEUE_FULL)

    def _has_room(self) -> bool:
        return self._bytes <= self._backpressure.room

    def _take(self, most: int) -> int:
        """Works through about that many bytes of the queue, and gives how many it was."""
        sinks, size = self._ready(), 0
        sinks.prepare(self._next_jobs(most))
        while self._queue and size < most:
            self._count_dropped(sinks)
            job = self._queue.popleft()
            try:
                if isinstance(job, threading.Event):
                    sinks.write()
                    job.set()
                elif isinstance(job, Revision):
                    sinks.take(job.job, last=False)
                else:
                    self._in_hand = 1
                    sinks.take(job, last=True)
                    self._in_hand = 0
                    self._bytes -= job.size
                    size += job.size
            except BaseException as error:
                if is_interruption(error):
                    self._queue.appendleft(job)
                raise
            self._taken += 1
        return size

    def _next_jobs(self, most: int) -> Iterator[Job]:
        # By index: the program's threads go on appending, which would break an iterator.
        for at in takewhile(lambda at: at < len(self._queue), count()):
            if not isinstance(job := self._queue[at], threading.Event | Revision):
                yield job
                if (most := most - job.size) <= 0:
                    return

    def _ready(self) -> Sinks:
        self.sinks = self.sinks or self._make_sinks()
        return self.sinks

    def _wake_if_idle(self) -> None:
        if self._asleep:
            self._asleep = False
            self._wake.wake()

    def _run(self) -> None:
        try:
            self._serve()
        finally:
            self._is_serving = False

    def _serve(self) -> None:
        while not self._stopped:
            background_threads.unlist()
            self._wake.wait(0)
            self._asleep = True
            if not (self._queue or self._unspooled or self._stopped):
                self._wake.wait()
            self._asleep = False
            # Waking for every call would cost the program more than the work does.
            is_awaited = self._hurry.wait(_GATHER_SECONDS)
            self._caller_wants_lock = False
            try:
                if self._queue:
                    # Provisional lines record a job twice, which inference (`flow`) cannot allow.
                    if not (is_awaited or tokens.is_loaded() or self.flow):
                        with self.lock:
                            self._ready().write_provisional(self._next_jobs(limits.QUEUE_BYTES))
                    self.drain(until=lambda: self._caller_wants_lock)
                self._spool_open_jobs(_UNFINISHED_AFTER_SECONDS, last=False)
            except BaseException as error:
                swallow("write records", error)

    def _spool_open_jobs(self, older_than: float, *, last: bool) -> None:
        """Spools open jobs as unfinished, so that their briefings survive a hang or a kill."""
        due = time.monotonic() - older_than
        with self.lock:
            waited = [job for job, since in self._unspooled.copy().items() if since <= due]
            for job in self._open.copy() if last else waited:
                self._unspooled.pop(job, None)
                if last:
                    self._open.discard(job)
                self._ready().take(job, last=last)
            if self.sinks:
                self.sinks.write()
