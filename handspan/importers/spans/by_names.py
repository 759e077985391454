"""Working something out once for all the spans that have the same attribute names."""

import functools
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
Names = tuple[str, ...]

_REMEMBERED_CHARS = 10_000


def by_names(work_out: Callable[[Names, Names], T]) -> Callable[[Names, Names], T]:
    """Anyone may send names, so only those of a usual size are remembered."""
    remembered = functools.lru_cache(maxsize=256)(work_out)

    def ask(names: Names, sides: Names) -> T:
        is_usual = sum(map(len, names)) <= _REMEMBERED_CHARS
        return (remembered if is_usual else work_out)(names, sides)

    return ask
