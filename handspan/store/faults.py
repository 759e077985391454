"""Findings of one fault as one group, and what is kept with each so that SQL can add them up."""

from __future__ import annotations

import functools
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from handspan.model.records import Finding

FaultKey = tuple[str | None, ...]
FINDING_COLUMNS = tuple(column.name for column in fields(Finding))


@dataclass(frozen=True, slots=True)
class Group:
    """The findings of one fault, over many calls or runs."""

    worst: Finding
    """The one with the most tokens at stake; of equals, the newest."""
    times: int
    runs: int
    last_run_id: str
    tokens: int
    """At stake, over all of them."""


class Dated(NamedTuple):
    finding: Finding
    start_ns: int
    """That of its boundary."""


def fault_key(finding: Finding) -> FaultKey:
    """Two functions of one name are two places to fix; two lines of a log are not."""
    file = (finding.source or "").rpartition(":")[0]
    code = file if file.endswith(".py") else None
    return finding.rule, finding.severity, finding.sender, finding.agent, finding.field, code


def fault_number(finding: Finding) -> int:
    """Stands for its `fault_key` in SQL."""
    return _number(fault_key(finding))


def rows_to_keep(findings: Iterable[Dated]) -> Iterator[dict[str, Any]]:
    """`turn` counts a fault's findings within one run from 0, so the zeros count its runs."""
    turns: Counter[tuple[str, int]] = Counter()
    for finding, start_ns in sorted(findings, key=lambda f: (f.start_ns, f.finding.boundary_id)):
        row = {column: getattr(finding, column) for column in FINDING_COLUMNS}
        fault = fault_number(finding)
        yield row | {"start_ns": start_ns, "fault": fault, "turn": turns[finding.run_id, fault]}
        turns[finding.run_id, fault] += 1


def finding_of(row: Sequence[Any]) -> Finding:
    """The row has `FINDING_COLUMNS`."""
    return Finding(**dict(zip(FINDING_COLUMNS, row, strict=True)))


def groups_of(rows: Iterable[Sequence[Any]]) -> list[Group]:
    """A row has a group's four figures, and then its worst finding."""
    return [Group(finding_of(row[4:]), *row[:4]) for row in rows]


@functools.lru_cache(maxsize=4096)
def _number(key: FaultKey) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(key).encode(), digest_size=8).digest(), signed=True)
