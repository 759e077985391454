"""How a boundary ended, where its status alone would mislead."""

from typing import Literal

from handspan.model.records import Boundary, Status
from handspan.model.spans import CONVENTION

Ending = Status | Literal["unjudged"]

ENDINGS: dict[Ending, str] = {
    "ok": "ok",
    "error": "failed",
    "unfinished": "unfinished",
    "unjudged": "no result sent",
}


def ending_of(boundary: Boundary) -> Ending:
    """`unjudged` is stored as `unfinished`: another tracer saw it end, and sent no result."""
    seen_to_end = CONVENTION in boundary.facts and boundary.end_ns is not None
    return "unjudged" if seen_to_end and boundary.status == "unfinished" else boundary.status
