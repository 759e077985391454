"""One pass that tells whether a text needs a closer look. Most text does not."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_core import SchemaValidator


class Sieve:
    """Whether any of some patterns, in the syntax of Rust's `regex`, occurs in a text.

    pydantic runs them all as one automaton, at a byte a nanosecond or so however many there are.
    `re` would try each at each place.
    """

    def __init__(self, *clues: str) -> None:
        self._pattern = "|".join(clues)

    def catches(self, text: str) -> bool:
        # A string with a lone surrogate is invalid, which would read as "no match".
        subject = text if text.isascii() else text.encode(errors="replace")
        return self._validator.isinstance_python(subject)

    @cached_property
    def _validator(self) -> SchemaValidator:
        from pydantic_core import SchemaValidator, core_schema

        schema = core_schema.str_schema(pattern=self._pattern, regex_engine="rust-regex")
        return SchemaValidator(schema)
