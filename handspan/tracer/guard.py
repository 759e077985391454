"""Where a fault of ours ends: one line in the log, and never an exception in the program."""

import functools
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

_LOG = logging.getLogger("handspan")
_said: set[str] = set()
listeners: list[Callable[[str, str], None]] = []
"""Each is told the topic and text of every warning."""

P = ParamSpec("P")
T = TypeVar("T")


def say(message: str) -> None:
    """Not `warnings.warn`, which a program may have turned into an exception."""
    with suppress(Exception):  # The log's handler is broken, and there is nowhere to say so.
        _LOG.warning("handspan: %s", message, exc_info=bool(os.environ.get("HANDSPAN_DEBUG")))


def warn_once(topic: str, message: str) -> None:
    if topic in _said:
        return
    _said.add(topic)
    say(message)
    for listener in listeners:
        with suppress(Exception):
            listener(topic, message)


def swallow(doing: str, error: BaseException) -> None:
    """Call it from `except Exception` around all of our own work."""
    try:
        cause = f"{type(error).__name__}: {error}"
    except Exception:
        cause = type(error).__name__
    warn_once(doing, f"could not {doing} ({cause}). The program is not affected.")


def guarded(doing: str) -> Callable[[Callable[P, T]], Callable[P, T | None]]:
    """The function gives None in place of raising. Never put the program's own call inside one."""

    def decorate(function: Callable[P, T]) -> Callable[P, T | None]:
        @functools.wraps(function)
        def guarding(*args: P.args, **kwargs: P.kwargs) -> T | None:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                swallow(doing, error)
                return None

        return guarding

    return decorate
