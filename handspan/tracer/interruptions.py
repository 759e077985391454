"""Telling a fault of ours from an exception of the program's that only landed in our code.

Ctrl-C is one. So is the time limit of a job queue or a test runner, which a signal handler raises
wherever the main thread happens to be. If we swallowed it, the job would run on.
"""

import inspect
from itertools import pairwise
from traceback import walk_tb
from types import FrameType


def is_interruption(error: BaseException) -> bool:
    if not isinstance(error, Exception):
        return type(error).__name__ != "PanicException"  # Each Rust extension has its own class.
    if isinstance(error, RecursionError):
        return False  # There may be no room on the stack to look.
    frames = (frame for frame, _ in walk_tb(error.__traceback__))
    return any(_handles_signal(inner, outer) for outer, inner in pairwise(frames))


def pass_on_interruption(error: BaseException) -> None:
    if is_interruption(error):
        raise error


def _handles_signal(frame: FrameType, caller: FrameType) -> bool:
    """A handler is given a number and the frame that it interrupts."""
    names, rest, _, values = inspect.getargvalues(frame)
    given = [values.get(name) for name in names]
    if rest and type(more := values.get(rest)) is tuple:
        given += more
    return any(type(first) is int and second is caller for first, second in pairwise(given))
