"""Keeping the stored findings up to date."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import closing

from handspan.analyzers.engine.catalog import broken_plugins, check_rule_names
from handspan.analyzers.engine.checking import Profiles, fingerprint, habits_of
from handspan.analyzers.engine.pipeline import Pipeline
from handspan.analyzers.engine.worker import Verdict
from handspan.config.settings import Settings
from handspan.store import Store

_PASSES = 4
"""Each takes the runs that came during the last one. Under steady traffic some always have."""
_BRIEF_RUNS = 2000
_TOKENS_A_SECOND = 500_000
"""About the most that the rules get through."""


def refresh_findings(
    store: Store, settings: Settings, advance: Callable[[int, int], None] | None = None
) -> dict[str, str]:
    """Checks the runs that changed, or all when the rules or settings did. Returns the failures.

    The store is released meanwhile, so ask it again for whatever was read before. `advance` is
    told how many runs are done, and of how many.
    """
    failures: dict[str, str] = {}
    growing: set[str] = set()
    with closing(store.checks):
        for _ in range(_PASSES):
            profiles, unchecked = _out_of_date(store, settings)
            # A run that grew while it was judged would do so again. Its findings are recent.
            if not (unchecked := [run_id for run_id in unchecked if run_id not in growing]):
                break
            pipeline = Pipeline(store, settings, profiles, to_keep=True, advance=advance)
            for verdicts in pipeline.verdicts(unchecked):
                growing.update(_keep(store, verdicts, failures))
            # Checking the runs counted their habits. Those that break one are checked again.
            if failures or not (pipeline.has_released or habits_of(store) != profiles.habits):
                break
    return failures | broken_plugins()


def refresh_briefly(store: Store, settings: Settings, seconds: float) -> bool:
    """Like `refresh_findings`, but stops after about `seconds`. True if it should run again."""
    failures: dict[str, str] = {}
    with closing(store.checks):
        profiles, unchecked = _out_of_date(store, settings)
        if not unchecked:
            return False
        pipeline = Pipeline(store, settings, profiles, to_keep=True)
        tokens = round(seconds * _TOKENS_A_SECOND)
        verdicts = pipeline.verdicts_for(seconds, unchecked[:_BRIEF_RUNS], tokens)
        growing = _keep(store, verdicts, failures)
    # A rule that fails leaves its runs unchecked, however often it is tried.
    if failures:
        return False
    return len(verdicts) - len(growing) < len(unchecked) or habits_of(store) != profiles.habits


def _out_of_date(store: Store, settings: Settings) -> tuple[Profiles, list[str]]:
    check_rule_names(settings)
    profiles = Profiles.of(store, settings)
    run_ids = store.unchecked_runs(fingerprint(settings), profiles.fields or {}, profiles.habits)
    return profiles, run_ids


def _keep(store: Store, verdicts: Sequence[Verdict], failures: dict[str, str]) -> Collection[str]:
    """Adds to `failures`. Returns the runs that changed while they were judged."""
    if not verdicts:
        return ()
    for verdict in verdicts:
        failures |= verdict.failures | failures
    return store.keep_findings(
        [verdict.run_id for verdict in verdicts],
        [finding for verdict in verdicts for finding in verdict.findings],
        {verdict.run_id: verdict.observed for verdict in verdicts},
        complete=not failures,
        figures=[verdict.figures for verdict in verdicts if verdict.figures],
    )
