"""Runs a page at a time, and totals over all of them, without reading any run's text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from handspan.model.records import SEVERITIES, Severity
from handspan.store.selection import RunSummary


@dataclass(frozen=True, slots=True)
class ListedRun:
    run: RunSummary
    place: int
    """Among the runs that match, from 1 for the newest."""
    failed: int
    unfinished: int
    findings: dict[Severity, int]


@dataclass(frozen=True, slots=True)
class RunPage:
    runs: tuple[ListedRun, ...] = ()
    """The newest first."""
    matching: int = 0
    newer: str | None = None
    """The run at which the page before this one starts."""
    older: str | None = None


@dataclass(frozen=True, slots=True)
class StoreTotals:
    runs: int
    boundaries: int
    agents: int
    failed: int
    result_tokens: int
    findings: dict[Severity, int]


def page_of_runs(rows: Sequence[Sequence[Any]], size: int) -> RunPage:
    if not rows:
        return RunPage()
    # The rows reach one page back and one run on, which is where the neighbouring pages start.
    first, matching = rows[0][:2]
    around = [
        ListedRun(
            RunSummary(run_id, name, label, started.replace(tzinfo=UTC), *counts[:3]),
            place,
            counts[3],
            counts[4],
            dict(zip(SEVERITIES, counts[5:], strict=True)),
        )
        for _, _, place, run_id, name, label, started, *counts in rows
    ]
    return RunPage(
        runs=tuple(listed for listed in around if first <= listed.place < first + size),
        matching=matching,
        newer=around[0].run.run_id if first > 1 else None,
        older=around[-1].run.run_id if around[-1].place == first + size else None,
    )


def totals_of(row: Sequence[Any]) -> StoreTotals:
    runs, boundaries, agents, failed, tokens, *findings = row
    return StoreTotals(
        runs, boundaries, agents, failed, tokens, dict(zip(SEVERITIES, findings, strict=True))
    )
