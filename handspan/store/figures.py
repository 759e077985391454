"""A run's figures: what a check works out of it, so that the database can add up a report.

They are kept and replaced with the run's findings. A store holds one row for each run, with a
list for each column of the four tables below.
"""

from __future__ import annotations

import functools
import hashlib
import math
import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

from handspan.model.records import Kind, Shape, Status

Standing = Literal["over", "near", "within", "answer"]
"""A result against its budget. An `answer` is for a person, and has no budget."""
Loss = Literal["declared", "breached", "other", ""]
"""Whether a contract names a lost field, and if so whether it is counted as not kept already."""
NOWHERE = -1
RunFigures = dict[str, Any]
"""A run's row, by column. It holds only built-in values."""


class Crossing(NamedTuple):
    """A boundary, without its text."""

    place: int
    """Among its run's, from 0, in the order in which they started."""
    boundary_id: str
    kind: Kind
    sender: str
    agent: str
    hop: int
    status: Status
    ending: Status | Literal["unjudged"]
    is_open: bool
    source: str | None
    start_ns: int | None
    """None when its log had no clock."""
    duration_ms: float | None
    briefing_tokens: int | None
    result_tokens: int | None
    result_shape: Shape | None
    budget: int
    """0 unless it has a result that is for another agent."""
    standing: Standing | Literal[""]
    """Empty unless it ended well, with a result."""
    declared: int
    """The fields under `requires` or `keeps`."""
    kept: int
    """Those of them that were not breached."""
    is_breached: bool


class Hit(NamedTuple):
    """Where a finding counts. Its `place` and `hop` are `NOWHERE` if it is at a model call."""

    place: int
    hop: int
    sender: str
    agent: str
    fault: int
    harm: int
    """Its rank among the kinds of finding, from 0 for the worst."""
    loss: Loss
    field: str
    """The plain name of what was lost."""
    loser_place: int
    """With `loser_hop`, the earlier boundary that dropped the field, or `NOWHERE`."""
    loser_hop: int


class Account(NamedTuple):
    """A boundary's terms in the ledger. One with no `agent` is of the calls outside any."""

    turn: int
    sender: str
    agent: str | None
    boundaries: int
    without_calls: int
    returned: int | None
    handed_on: int | None
    paired_spent: int
    """This and the next are only set where both are known, so that their ratio is true."""
    paired_returned: int
    whole_calls: int
    """`whole_` is what it and those beneath it spent, unless one of its agent encloses it."""
    whole_without_usage: int
    whole_without_price: int
    whole_input_tokens: int | None
    whole_cached_tokens: int | None
    whole_output_tokens: int | None
    whole_usd: float | None
    resent_tokens: int | None
    resent_usd: float | None
    resent_unpriced: int
    resent_unknown: int
    handoff_tokens: int | None
    handoff_usd: float | None
    handoff_unpriced: int
    handoff_unknown: int


class Usage(NamedTuple):
    """What the agent of an account spent on one model, by its own calls."""

    turn: int
    hop: int
    sender: str
    agent: str | None
    model: str | None
    calls: int
    without_usage: int
    without_price: int
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    usd: float | None


TABLES = {
    "crossing": Crossing._fields,
    "hit": Hit._fields,
    "account": Account._fields,
    "usage": Usage._fields,
}
"""Each table's columns. In a run's row, their names start with the table's."""
_LISTS = [[f"{table}_{column}" for column in columns] for table, columns in TABLES.items()]
_ALL = [name for lists in _LISTS for name in lists]
_COUNTS = [n for n in _ALL if re.search("(tokens|budget|returned|handed_on|spent|unpriced)$", n)]
_DOLLARS = [name for name in _ALL if name.endswith("usd")]
_TOO_LARGE = 2**63


def run_figures(
    run_id: str,
    start_ns: int,
    name: str | None,
    tables: tuple[Sequence[Crossing], Sequence[Hit], Sequence[Account], Sequence[Usage]],
) -> RunFigures:
    row: RunFigures = {"run_id": run_id, "run_start_ns": start_ns, "run_name": name}
    for lists, rows in zip(_LISTS, tables, strict=True):
        if rows:
            row.update(zip(lists, zip(*rows, strict=True), strict=True))
    # A log may give any number. Their sum tells at once that all are as a column needs them.
    if type(total := _sum(row, _COUNTS)) is not int or abs(total) >= _TOO_LARGE:
        _fit(row, _COUNTS, int)
    if not abs(_sum(row, _DOLLARS)) < _TOO_LARGE:
        _fit(row, _DOLLARS, float)
    return row


def _sum(row: RunFigures, lists: Sequence[str]) -> float:
    try:
        total: float = sum(filter(None, chain.from_iterable(filter(None, map(row.get, lists)))))
    except OverflowError:
        return math.inf
    return total


def _fit(row: RunFigures, lists: Sequence[str], type_: type[int | float]) -> None:
    """What is too large, or not a number, becomes unknown."""
    for name in filter(row.__contains__, lists):
        row[name] = [
            type_(value) if value is not None and abs(value) < _TOO_LARGE else None
            for value in row[name]
        ]


@functools.lru_cache(maxsize=4096)
def hop_number(sender: str, agent: str) -> int:
    """Stands for the pair in SQL. It has 62 bits, so that a count can be added to it."""
    digest = hashlib.blake2b(ascii((sender, agent)).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 2
