"""Writing the last records when SIGTERM is about to end a program that has no handler for it.

The program cannot tell: `signal.getsignal` still gives `SIG_DFL`, a handler that it sets replaces
ours, and it dies of the signal itself. Python runs a handler only when the main thread is back from
C code, so faulthandler also hears the signal, at once, and wakes a thread that ends the process.
"""

from __future__ import annotations

import faulthandler
import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import BuiltinFunctionType
from typing import Any

PATIENCE_SECONDS = 8.0
"""The longest that an ending waits for the last records. Docker's SIGKILL comes after ten."""


class _Default(int):
    """A handler that is equal to `SIG_DFL`, which the `signal` module then gives in its place."""

    def __int__(self) -> int:
        raise TypeError  # Or `signal.signal` would set the real one.

    def __call__(self, number: int, frame: object) -> None:
        if _watch:
            _watch.halt()
        else:
            _die()


class _Watch:
    def __init__(self, finish: Callable[[], None], is_working: Callable[[], bool]) -> None:
        self._finish, self._is_working = finish, is_working
        self.heard = False
        self._ear, self._bell = os.pipe()
        self._pipe = os.fstat(self._bell)
        os.set_blocking(self._bell, False)
        threading.Thread(target=self._listen, name="handspan-sigterm", daemon=True).start()
        self._pythons = self._ours = 0

    def arm(self) -> None:
        """Unless the program, or a C library in it, has a handler."""
        if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL or _handler():
            return
        if self._ours:
            _unregister(signal.SIGTERM)
        if halts := threading.current_thread() is threading.main_thread():
            _set_in_python(signal.SIGTERM, _Default())
        self._pythons = _handler()
        _register(signal.SIGTERM, self._bell, all_threads=False, chain=halts)
        self._ours = _handler()

    def halt(self) -> None:
        """Keeps the main thread from going on with a program that has been told to end."""
        self.heard = True
        if self._is_ours(self._bell):
            os.write(self._bell, b"\n")
            if self._is_working():
                return  # It was interrupted in our own work, which it must finish first.
            time.sleep(PATIENCE_SECONDS)
        _die()

    def _listen(self) -> None:
        with suppress(OSError):
            if self._is_ours(self._ear) and os.read(self._ear, 1) and self._is_ours(self._ear):
                self.heard = True
        if self.heard:
            try:
                self._finish()
            finally:
                _die()
        if _watch is self:  # The program closed the pipe, and may use its number again.
            stop()

    def disarm(self) -> None:
        # Unregistering puts back what we found, over whatever the program has set since.
        known = (self._ours, self._pythons, signal.SIG_DFL, signal.SIG_IGN)
        if self._ours and (handler := _handler()) in known:
            _unregister(signal.SIGTERM)
            _set_handler(signal.SIG_DFL if handler == self._ours else handler)
        self._ours = 0

    def close(self) -> None:
        self.disarm()
        for descriptor in filter(self._is_ours, (self._bell, self._ear)):
            os.close(descriptor)

    def _is_ours(self, descriptor: int) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.fstat(descriptor), self._pipe)
        return False


_watch: _Watch | None = None
_forking = threading.local()
# `signal.signal` calls this module's, also where a program has imported it by name.
_signal: Any = sys.modules["_signal"]
_set_in_python = _signal.signal
_register: Any = getattr(faulthandler, "register", None)  # Windows has neither.
_unregister: Any = getattr(faulthandler, "unregister", None)


def watch(finish: Callable[[], None], is_working: Callable[[], bool]) -> None:
    """Has `finish` called before the process dies. It must return within our patience."""
    global _watch
    # Under gevent a thread is no thread, and process 1 does not die of SIGTERM.
    has_threads = isinstance(threading.get_ident, BuiltinFunctionType)
    if _watch or sys.platform == "win32" or not has_threads or os.getpid() == 1:
        return
    with suppress(ImportError, AttributeError, OSError, RuntimeError, ValueError):
        _handler()  # Raises where there is no ctypes.
        _watch = _Watch(finish, is_working)
        _watch.arm()
        if _signal.signal is _set_in_python:
            _signal.signal = _rearming(_set_in_python)
            faulthandler.register = _making_way(faulthandler.register)
            faulthandler.unregister = _rearming(_making_way(faulthandler.unregister))


def _rearming(set_handler: Callable[..., Any]) -> Any:
    """A handler often ends by putting the default back and raising the signal again."""

    @functools.wraps(set_handler)
    def setting(*args: Any, **kwargs: Any) -> Any:
        earlier = set_handler(*args, **kwargs)
        if _watch:
            with suppress(OSError, RuntimeError, ValueError):
                _watch.arm()
        return earlier

    return setting


def _making_way(change: Callable[..., Any]) -> Any:
    """faulthandler has one place for each signal, and the program has the right to it."""

    @functools.wraps(change)
    def changing(*args: Any, **kwargs: Any) -> Any:
        if _watch and (args[0] if args else kwargs.get("signum")) == signal.SIGTERM:
            _watch.disarm()
        return change(*args, **kwargs)

    return changing


def stop() -> None:
    """Leaves the signal as it would be without us."""
    global _watch
    ended, _watch = _watch, None
    if ended:
        ended.close()
        if ended.heard:
            _die()  # A program that reached its end meanwhile must not exit as if all were well.


def _before_fork() -> None:
    """Until a child has its default back, its signal would ring the parent's bell."""
    _forking.mask = _watch and signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})


def _after_fork() -> None:
    if (mask := vars(_forking).pop("mask", None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _after_fork_in_child() -> None:
    if _watch:
        _watch.heard = False
    stop()
    _after_fork()


def _handler() -> int:
    """The address of the real handler, which a C library may have set unknown to Python."""
    return int(_c_function("PyOS_getsig", 1)(signal.SIGTERM))


def _set_handler(address: int) -> None:
    """`signal.signal` only works on the main thread."""
    _c_function("PyOS_setsig", 2)(signal.SIGTERM, address)


@functools.cache
def _c_function(name: str, arguments: int) -> Any:
    import ctypes

    kind = ctypes.PYFUNCTYPE(ctypes.c_size_t, *(ctypes.c_int, ctypes.c_size_t)[:arguments])
    return kind((name, ctypes.pythonapi))


def _die() -> None:
    _set_handler(signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
    signal.raise_signal(signal.SIGTERM)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
