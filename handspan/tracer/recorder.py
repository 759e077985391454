"""The tracer's one piece of global state, and its life: start, fork, flush and exit."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opentelemetry import trace

from handspan.model.server import Server
from handspan.model.settings import Capture, Settings, read_settings
from handspan.tracer import guard, provider, sampling, sandbox, scope
from handspan.tracer.guard import swallow, warn_once
from handspan.tracer.otlp import endpoint
from handspan.tracer.worker import Worker

if TYPE_CHECKING:
    from handspan.tracer.otlp.sender import OtlpSender
    from handspan.tracer.outlets import Outlets

_OTLP_SECONDS_AT_EXIT = 3.0


class Recorder:
    def __init__(self, settings: Settings, *, may_export: bool = True) -> None:
        self.settings = settings
        self.arguments: dict[str, Any] = {}
        """Those given to `init`."""
        self._may_export = may_export
        self._worker: Worker | None = None
        self._otlp: OtlpSender | None = None
        self._forked = False
        self.sampler = sampling.sampler_from_environment()
        self.started_by = sampling.parent_from_environment() if may_export else trace.INVALID_SPAN

    @property
    def worker(self) -> Worker:
        """Started by the first span, in each process."""
        if self._worker is None:
            with _lock:
                self._worker = self._worker or self._start()
        return self._worker

    def tracer(self) -> trace.Tracer | None:
        return provider.program_tracer(drain, _at_exit) if self._may_export else None

    def _start(self) -> Worker:
        # Our own threads belong to no agent.
        token = scope.active.set(None)
        try:
            may_vanish = self._may_vanish()
            self._otlp = self._sender(gathers=not may_vanish) if self._may_export else None
            return Worker(self._outlets, threaded=not may_vanish)
        finally:
            scope.active.reset(token)

    def _sender(self, *, gathers: bool) -> OtlpSender | None:
        url = self.settings.otlp_endpoint
        # The argument of `init` beats the variables, which beat the settings file.
        if not self.arguments.get("otlp_endpoint"):
            if endpoint.is_switched_off() or not (url or endpoint.is_named()):
                return None
            url = None if endpoint.is_named() else url
        from handspan.tracer.otlp.sender import OtlpSender

        return OtlpSender(url, gathers=gathers)

    def _outlets(self) -> Outlets:
        from handspan.tracer.outlets import Outlets

        _tell_news()
        return Outlets(self.settings, self._otlp)

    def _may_vanish(self) -> bool:
        """A forked child or a pool's worker ends with no exit handlers, so it writes at once."""
        processes = sys.modules.get("multiprocessing")
        if processes is None or processes.parent_process() is None:
            return self._forked
        from multiprocessing.util import Finalize

        Finalize(None, _at_exit, exitpriority=0)
        return self._forked or bool(processes.current_process().daemon)

    def flush(self, timeout: float) -> bool:
        if self._worker is None:
            return True
        deadline = time.monotonic() + timeout
        written = self._worker.flush(timeout)
        sent = self._otlp is None or self._otlp.flush(max(deadline - time.monotonic(), 0))
        return (
            written and sent and not (self._worker.outlets and self._worker.outlets.spool.dropped)
        )

    def stop(self, *, exiting: bool) -> None:
        if self._worker is None:
            return
        self._worker.stop(abandon=exiting)
        with self._worker.lock:
            if self._worker.outlets:
                self._worker.outlets.spool.close()
        if self._otlp:
            self._otlp.stop(_OTLP_SECONDS_AT_EXIT)

    def hold(self) -> None:
        if self._worker:
            self._worker.lock.acquire()
            _held.append(self._worker)

    def forget_parent(self) -> None:
        """In a forked child: the queue, the spool file and the threads are the parent's."""
        if self._worker and self._worker.outlets:
            self._worker.outlets.spool.release()
        self._worker = self._otlp = None
        self._forked = True


_lock = threading.RLock()
_held: list[Worker] = []
_news: list[tuple[str, str]] = []
_recorder: Recorder | None = None
_sandbox: sandbox.Sandbox | None = None
"""Kept here too, since a test may clear the environment."""
_pid = os.getpid()
_exited = False
_began_in: Path | None = None
"""Without `init`, the store lies here, even if the first call is made in a scratch folder."""
with suppress(OSError):
    _began_in = Path.cwd()


def current() -> Recorder | None:
    """None while handspan is switched off."""
    recorder = _recorder or _configure({}, again=False)
    return None if recorder.settings.disabled else recorder


def init(
    *,
    store: str | os.PathLike[str] | None = None,
    capture: Capture | None = None,
    otlp_endpoint: str | None = None,
    export_content: bool | None = None,
    label: str | None = None,
    budget: int | None = None,
    encoding: str | None = None,
    disabled: bool | None = None,
) -> None:
    """Sets where and what to record. Optional, and it may be called again.

    An argument beats the environment, which beats the settings file. A bad argument raises
    `ValueError`; a bad variable or file is warned of, and the program goes on.
    """
    _configure(dict(locals()), again=True)


def flush(timeout: float = 5.0) -> bool:
    """Waits until every finished boundary is on disk and, with OTLP, sent. False if one is not."""
    try:
        return _recorder is None or _recorder.flush(timeout)
    except Exception as error:
        swallow("flush", error)
        return False


def store() -> Path | Server | None:
    """The store that `init` was given or a test has, if any."""
    if _recorder and (_sandbox or _recorder.arguments.get("store")):
        return _recorder.settings.server or _recorder.settings.store
    return None


@contextmanager
def diverted(test: sandbox.Sandbox) -> Iterator[None]:
    """Sets the recorder aside for one that writes to a test's store alone, whatever `init` says."""
    global _recorder, _sandbox
    drain()
    with sandbox.entered(test):
        with _lock:
            earlier = _recorder, _sandbox
            arguments = _recorder.arguments if _recorder else {}
            _recorder, _sandbox = None, test
        try:
            _configure(arguments, again=True)
            yield
        finally:
            with _lock:
                own, (_recorder, _sandbox) = _recorder, earlier
            if own:
                own.stop(exiting=False)


def _configure(arguments: dict[str, Any], *, again: bool) -> Recorder:
    global _recorder
    with _lock:
        if _recorder is not None and not again:
            return _recorder
        if test := _sandbox or sandbox.current():
            own = arguments | {"store": test.store, "disabled": False}
            recorder = Recorder(_settings(test.project, own), may_export=False)
        else:
            recorder = Recorder(_settings(None if again else _began_in, arguments))
        earlier, recorder.arguments = _recorder, arguments
        if os.getpid() != _pid:
            recorder.forget_parent()
        _recorder = recorder
    try:
        if earlier:
            earlier.stop(exiting=False)
        if not recorder.settings.disabled:
            from handspan.tracer.threads import follow_threads

            follow_threads()
    except Exception as error:
        swallow("start tracing", error)
    return recorder


def _settings(here: Path | None, arguments: dict[str, Any]) -> Settings:
    try:
        settings, problems = read_settings(here, **arguments)
    except OSError as error:
        swallow("find the working folder, so nothing is recorded", error)
        return Settings(disabled=True)
    for problem in problems:
        # The broken setting may be the very one that asks for privacy.
        private = "capture" in str(problem).lower() or "TOML" in str(problem)
        if private and arguments.get("capture") is None:
            settings = replace(settings, capture="structure")
        outcome = "Until it is mended, no text is captured." if private else "It is ignored."
        warn_once(str(problem), f"{problem} {outcome}")
    return settings


def note(topic: str, message: str, *, is_problem: bool = True) -> None:
    """Leaves word in the store for `handspan doctor`."""
    from handspan.model import notes

    if (recorder := _recorder) and not recorder.settings.disabled:
        with suppress(OSError):
            notes.leave(recorder.settings.store, topic, message, is_problem=is_problem)


def note_when_started(topic: str, message: str) -> None:
    """Good news waits for the first record, so that merely importing an SDK writes nothing."""
    _news.append((topic, message))
    if _recorder and _recorder._worker and _recorder._worker.outlets:
        _tell_news()


def _tell_news() -> None:
    while _news:
        note(*_news.pop(), is_problem=False)


def drain() -> None:
    """Puts every finished boundary on disk. Unlike `flush`, it never waits on the network."""
    try:
        if _recorder and _recorder._worker:
            _recorder._worker.drain()
    except Exception as error:
        swallow("write records", error)


def _at_exit() -> None:
    global _exited
    if _exited:
        return
    _exited = True
    try:
        if _recorder:
            _recorder.stop(exiting=True)
    except Exception as error:
        swallow("write the last records", error)


def _before_fork() -> None:
    """A child must not inherit a lock that the worker holds, ours or a library's."""
    _lock.acquire()
    if _recorder:
        _recorder.hold()


def _after_fork() -> None:
    while _held:
        _held.pop().lock.release()
    _lock.release()


def _after_fork_in_child() -> None:
    _after_fork()
    if _recorder:
        _recorder.forget_parent()


guard.listeners.append(note)
atexit.register(_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
