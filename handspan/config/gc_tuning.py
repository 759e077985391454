"""Fewer garbage collections in bulk work, where each would rescan the batch being built."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 500_000


@contextmanager
def seldom_collected() -> Iterator[None]:
    """Makes garbage collection rarer.

    It affects every thread, so never use it in a traced program.
    """
    usual = gc.get_threshold()
    gc.set_threshold(_NEW_OBJECTS, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def start_not_rescanned() -> Iterator[None]:
    """Leaves all that exists by now, such as modules, out of garbage collections.

    It suits a server, whose garbage may hold a whole request and so has to be collected as often.
    """
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
