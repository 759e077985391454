"""Leaving word in the store for `handspan doctor`."""

from contextlib import suppress
from pathlib import Path

waiting: list[tuple[str, str]] = []
"""Good news waits for the first record, so that merely importing an SDK writes nothing."""


def note(store: Path, topic: str, message: str, *, is_problem: bool = True) -> None:
    from handspan.model import notes

    with suppress(OSError):
        notes.leave(store, topic, message, is_problem=is_problem)


def tell(store: Path) -> None:
    while waiting:
        note(store, *waiting.pop(), is_problem=False)
