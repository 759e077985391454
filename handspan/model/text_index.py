"""Looking for many values in one long text, without reading it again for each."""

import re
from functools import cached_property
from itertools import pairwise

from handspan.model.values import stands_in
from handspan.model.words import SPACED, terms_in

_STRETCH = re.compile(f"[{SPACED}]+")
_SEARCHES_FIRST = 50
"""About as many searches as cost what building the index does."""


class TextIndex:
    def __init__(self, text: str) -> None:
        self._text = text
        self._searches = 0

    def has(self, value: str) -> bool:
        """As `stands_in`."""
        self._searches += 1
        if self._searches > _SEARCHES_FIRST:
            if value in self._terms:
                return True
            if not self._stretches.issuperset(_marks(value)):
                return False
        return stands_in(value, self._text)

    @cached_property
    def _terms(self) -> set[str]:
        return set(terms_in(self._text))

    @cached_property
    def _stretches(self) -> set[int]:
        return _marks(self._text)


def _marks(text: str) -> set[int]:
    """A hash of each stretch of letters and digits, and of each two that follow one another."""
    stretches = _STRETCH.findall(text)
    return {*map(hash, stretches), *map(hash, pairwise(stretches))}
