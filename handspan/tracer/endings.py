"""What becomes of the queued records when the process forks, exits or is told to end."""

from __future__ import annotations

import _thread
import atexit
import functools
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from handspan.tracer.guard import guarded

if TYPE_CHECKING:
    from handspan.tracer.pipeline import Pipeline

lock = threading.RLock()
"""Held while the tracer is set up or started."""
started: WeakSet[Pipeline] = WeakSet()
"""Also those that were replaced, since a boundary that began under one still ends there."""
_FORK_SECONDS = 10.0
_forking = threading.local()
_pid = os.getpid()
_has_exited = False
_before_exit: list[Callable[[], None]] = []


def is_unannounced() -> bool:
    """Whether no exit handler may be counted on: in a forked child, or once ours has run."""
    return _has_exited or os.getpid() != _pid


@guarded("write records")
def drain() -> None:
    """Puts every finished boundary on disk. Unlike `flush`, it never waits on the network."""
    for pipeline in list(started):
        pipeline.worker.drain()


@guarded("write the last records")
def at_exit() -> None:
    global _has_exited
    _has_exited = True
    try:
        for pipeline in list(started):
            pipeline.stop(exiting=True)
    finally:
        while _before_exit:
            _before_exit.pop()()
        _recall_ctrl_c()


def _recall_ctrl_c() -> None:
    """Python ends by SIGINT after Ctrl-C, so that a shell's loop stops too, unless the last source
    that it ran with `exec` went well. Importing a dataclass does that, so this one must not."""
    # A prompt or Tkinter notes it there too, and goes on.
    last = None if hasattr(sys, "ps1") else getattr(sys, "last_traceback", None)
    if last and last.tb_frame.f_back is None and sys.last_type is KeyboardInterrupt:
        with suppress(KeyboardInterrupt):
            exec("raise KeyboardInterrupt")


@guarded("prepare for a sudden end")
def watch() -> None:
    """SIGTERM, `os._exit` and `os.exec*` run no exit handlers, so they must wait for the queue."""
    from handspan.tracer import sigterm

    finish = functools.partial(_finish, sigterm.PATIENCE_SECONDS)
    sigterm.watch(finish, _is_working)
    if not _before_exit:
        _before_exit.append(sigterm.stop)
        os._exit = _after(os._exit, finish, sigterm.stop)
        # All the others call these two. They may fail, so open calls are left open.
        os.execv, os.execve = _after(os.execv, drain), _after(os.execve, drain)


def _after(leave: Callable[..., Any], *steps: Callable[[], None]) -> Any:
    @functools.wraps(leave)
    def finishing(*args: Any, **kwargs: Any) -> None:
        try:
            for step in steps:
                step()
        finally:
            leave(*args, **kwargs)

    finishing.__module__ = "os"  # Where pickle will find it.
    return finishing


def _is_working() -> bool:
    return any(pipeline.worker.is_working_here() for pipeline in list(started))


def _finish(seconds: float) -> None:
    """On a thread of its own, since the program may have been halted holding a lock it needs."""
    if not started or _is_working():
        _salvage()
        return
    (done := threading.Lock()).acquire()

    def salvage() -> None:
        _salvage()
        done.release()

    with suppress(RuntimeError):
        _thread.start_new_thread(salvage, ())
        done.acquire(timeout=seconds)


@guarded("write the last records")
def _salvage() -> None:
    for pipeline in list(started):
        pipeline.salvage()


def _before_fork() -> None:
    """A child must not inherit a lock that the worker holds, ours or a library's."""
    held = _forking.held = []
    # The worker may in turn be waiting for this thread, so the wait has an end.
    if lock.acquire(timeout=_FORK_SECONDS):
        held.append(lock)
    for pipeline in list(started):
        if pipeline.worker.lock.acquire(timeout=_FORK_SECONDS):
            held.append(pipeline.worker.lock)


def _after_fork() -> None:
    for held in reversed(vars(_forking).pop("held", ())):
        held.release()


def _after_fork_in_child() -> None:
    global lock
    _after_fork()
    lock = threading.RLock()
    for pipeline in list(started):
        pipeline.forget_parent()
    started.clear()


atexit.register(at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
