"""Judging runs as the store gave them, in this process or in a worker's.

As a program, it reads pickled tasks and answers each with its verdicts, until its input ends.
"""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from handspan.analyzers.engine.checking import Profiles, judged
from handspan.config.gc_tuning import seldom_collected
from handspan.config.settings import Settings
from handspan.store import RunRecords
from handspan.store.batches import RunRows, span_of
from handspan.store.faults import Dated
from handspan.store.figures import RunFigures
from handspan.store.observations import Observations


class Task(NamedTuple):
    runs: list[RunRows]
    store: Path
    settings: Settings
    profiles: Profiles
    observe: bool
    with_figures: bool = False


class Verdict(NamedTuple):
    run_id: str
    has_boundaries: bool
    findings: list[Dated]
    observed: Observations
    failures: dict[str, str]
    """The rules that raised, on this run or on an earlier one of its task."""
    figures: RunFigures | None = None


def verdicts_of(task: Task) -> Iterator[Verdict]:
    failures: dict[str, str] = {}
    runs = (RunRecords.of(run_id, map(span_of, rows)) for run_id, rows in task.runs)
    for run in judged(
        runs,
        task.settings,
        task.profiles,
        failures,
        observe=task.observe,
        with_figures=task.with_figures,
        store=task.store,
    ):
        records = run.records
        starts = {r.span_id: r.start_ns for r in (*records.boundaries, *records.model_calls)}
        dated = [Dated(finding, starts[finding.boundary_id]) for finding in run.findings]
        yield Verdict(
            records.run_id,
            bool(records.boundaries),
            dated,
            run.observed,
            dict(failures),
            run.figures,
        )


def main() -> None:
    # Answers go to a copy of stdout, so that a plugin rule that prints cannot corrupt them.
    with os.fdopen(os.dup(1), "wb") as answers, seldom_collected(), suppress(EOFError):
        os.dup2(2, 1)
        while True:
            pickle.dump(list(verdicts_of(pickle.load(sys.stdin.buffer))), answers)
            answers.flush()
