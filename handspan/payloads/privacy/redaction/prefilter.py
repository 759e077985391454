"""One pass that tells whether a text needs a closer look. Most text does not."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

_UNCOPIED_CHARS = 100_000
"""The longest string scanned in place, since Python then caches its UTF-8.

Longer ones are copied.
"""


class Prefilter:
    """Whether any of some patterns, in the syntax of Rust's `regex`, occurs in a text.

    pydantic runs them all as one automaton, at a byte a nanosecond or so however many there are.
    `re` would try each at each place.
    """

    def __init__(self, *clues: str) -> None:
        self._pattern = "|".join(clues)

    def catches(self, text: str) -> bool:
        matches = _matching(self._pattern)
        # A string with a lone surrogate is invalid, which would read as "no match".
        return matches(text if is_scanned_in_place(text) else text.encode(errors="replace"))


def any_of(clues: Iterable[str | tuple[str, str]]) -> str:
    """One pattern for some words, or for literals that each have a pattern after them.

    Those that start alike share that start. The automaton is built as it reads, and each new step
    costs it in proportion to the alternatives that are open.
    """
    ends, rests = set(), defaultdict(list)
    for clue in clues:
        literal, after = (clue, "") if isinstance(clue, str) else clue
        if literal:
            rests[literal[0]].append((literal[1:], after))
        else:
            ends.add(after)
    options = [re.escape(first) + _after(rest) for first, rest in sorted(rests.items())]
    return f"(?:{'|'.join([*options, *sorted(ends)])})"


def _after(rests: list[tuple[str, str]]) -> str:
    return any_of(rests) if len(rests) > 1 else f"{re.escape(rests[0][0])}(?:{rests[0][1]})"


def is_scanned_in_place(text: str) -> bool:
    """Whether native code can read the text without a copy. Then it has no lone surrogate."""
    return text.isascii() or (len(text) <= _UNCOPIED_CHARS and _matching("")(text))


@functools.cache
def _matching(pattern: str) -> Callable[[str | bytes], bool]:
    from pydantic_core import SchemaValidator, core_schema

    schema = core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
    return SchemaValidator(schema).isinstance_python
