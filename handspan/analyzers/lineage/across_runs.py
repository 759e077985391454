"""Following on an open store: one value through many runs, or the newest run's request."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from handspan.analyzers.engine.checking import habits_of, view_of
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.engine.selection import RunSelector
from handspan.analyzers.lineage.following import Path, follow
from handspan.config.folder import given_hash_key
from handspan.store import Selection

REQUEST_VALUES_SHOWN = 40


@dataclass(slots=True)
class Search:
    runs: int
    paths: list[Path] = field(default_factory=list)
    """Oldest first."""
    unread: int = 0
    """How many briefings and results were cut, redacted or not captured."""


def search(
    reading: RunSelector,
    selection: Selection,
    wanted: str,
    advance: Callable[[int, int], object] | None = None,
) -> Search:
    """Follows a value or field through each run. `advance` is told the runs done and in all."""
    store, run_ids = reading.store, [run.run_id for run in reading.runs(selection)]
    habits, known = habits_of(store), [given_hash_key(), *store.hash_keys()]
    keys = [key for key in known if key] or known
    found = Search(len(run_ids))
    for done, records in enumerate(store.records(run_ids), start=1):
        with view_of(reading.store.path, records, reading.settings, habits=habits) as run:
            found.paths += next(filter(None, (list(follow(run, wanted, key)) for key in keys)), [])
        sides = (side for b in records.boundaries for side in (b.briefing, b.result) if side)
        found.unread += sum(side.text is None or side.cut or side.redacted for side in sides)
        if advance:
            advance(done, found.runs)
    return found


def newest_run(reading: RunSelector, selection: Selection) -> tuple[str, RunView]:
    """Its id, and a view that can be followed after the store is closed."""
    run_id = reading.runs(selection)[-1].run_id
    [records] = reading.store.records([run_id])
    return run_id, view_of(
        reading.store.path, records, reading.settings, habits=habits_of(reading.store)
    )
