"""Formatting figures and statuses, and making users' text safe to print."""

import re
from typing import Literal

from handspan.model.records import Boundary, Status
from handspan.model.spans import is_unjudged

_NAME_CHARS = 300
# Control characters, and the marks that reorder text on screen.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# What a CI runner obeys when it stands in a log.
_CI_COMMAND = re.compile(r"(?<![\w:]):(?=:[A-Za-z])|(?<=##)\[")
Ending = Status | Literal["unjudged", "running"]
ENDINGS: dict[Ending, str] = {
    "ok": "ok",
    "error": "failed",
    "unfinished": "unfinished",
    "unjudged": "no result sent",
    "running": "running",
}
RUNNING = "running"
"""A fact that a live page adds to an open boundary whose agent is at work. It is never stored."""


def inert(text: str, *, keep_lines: bool = False) -> str:
    """`text` with anything that a terminal would act on spelled out, as in `\\x1b`."""

    def spell(match: re.Match[str]) -> str:
        if keep_lines and match[0] in "\n\t":
            return match[0]
        return match[0].encode("unicode_escape").decode()

    return _CI_COMMAND.sub(r"\\\g<0>", _UNSAFE.sub(spell, text))


def clipped(text: str, chars: int = _NAME_CHARS) -> str:
    """Shortened in the middle, since names and paths tend to differ at their ends."""
    if len(text) <= chars:
        return text
    tail = (chars - 1) // 2
    return f"{text[: chars - 1 - tail]}…{text[-tail:]}"


def shortened(text: str, chars: int) -> str:
    """Its start, in at most `chars` with the mark that says so."""
    return text if len(text) <= chars else text[: chars - 1] + "…"


def inert_start(text: str, chars: int) -> str:
    """Its first `chars`, made inert, and a mark if there is more."""
    return inert(text[:chars]) + "…" * (len(text) > chars)


def figure(number: int | None) -> str:
    return "–" if number is None else f"{number:,}"


def counted(number: int, noun: str) -> str:
    """`1 run`, `1,200 boundaries`."""
    if number != 1:
        noun = noun[:-1] + "ies" if noun.endswith("ry") else noun + "s"
    return f"{number:,} {noun}"


def counted_findings(number: int, severity: str) -> str:
    """`2 errors`, `1 note`."""
    return counted(number, "note" if severity == "info" else severity)


def duration(milliseconds: float) -> str:
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms"
    if milliseconds < 120_000:
        return f"{milliseconds / 1000:.1f} s"
    return f"{milliseconds / 60_000:.0f} min"


def not_judged(boundaries: int) -> str:
    return (
        f"{counted(boundaries, 'boundary')} could not be judged: the tracer sent no result content."
    )


def ending_of(boundary: Boundary) -> Ending:
    if boundary.end_ns is None and RUNNING in boundary.facts:
        return "running"
    return "unjudged" if is_unjudged(boundary) else boundary.status
