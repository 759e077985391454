"""Adding up the sightings of one trace to boundaries and model calls."""

from __future__ import annotations

from collections.abc import Sequence

from handspan.model.records import Record
from handspan.model.spans import Span


def assemble(sightings: Sequence[Span], own: Sequence[Span]) -> list[Record]:
    """The records of one trace, whatever the order of its spans and however many have come.

    `own` are the spans that handspan itself recorded in that trace, without their content.
    """
    raise NotImplementedError
