"""Running the rules on runs."""

from __future__ import annotations

import functools
import gc
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from handspan.analyzers.engine.catalog import (
    all_rules,
    chosen_rules,
)
from handspan.analyzers.engine.field_profile import FieldProfile, profile_of
from handspan.analyzers.engine.habit_profile import PREFIX, HabitProfile, habits_in
from handspan.analyzers.engine.rule import Rule
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.engine.settled import Settled, is_long
from handspan.analyzers.engine.unmatched import observe_contracts
from handspan.analyzers.lineage.habits import observe_hops
from handspan.analyzers.lineage.runners import code_runners
from handspan.analyzers.review.findings import with_reviews
from handspan.analyzers.run_figures import figures_of
from handspan.config.settings import Settings
from handspan.model.records import SEVERITIES, Finding
from handspan.model.version import __version__
from handspan.payloads.checks import DROPPED_FIELD, normalize_rule_name
from handspan.payloads.names import plain_name
from handspan.store import RunRecords, Store
from handspan.store.figures import RunFigures
from handspan.store.observations import Observations

JUDGING_LAYERS = ("analyzers", "conventions", "payloads", "config", "model")
"""The packages whose code decides findings. A change to any makes the stored ones stale."""


def fingerprint(settings: Settings) -> str:
    """Changes whenever the same run could give other findings."""
    judged_by = (
        settings.budget,
        settings.select,
        settings.ignore,
        settings.thresholds,
        settings.agents,
    )
    digest = hashlib.blake2b(repr((__version__, judged_by)).encode(), digest_size=16)
    modules = (sys.modules.get(rule.check.__module__) for rule in all_rules().values())
    files = frozenset(file for module in modules if (file := getattr(module, "__file__", None)))
    digest.update(_digest_of_code(files))
    digest.update(repr(list(all_rules())).encode())
    return digest.hexdigest()


@functools.cache
def _digest_of_code(rule_files: frozenset[str]) -> bytes:
    """Read once: a process goes on running the code that it loaded, whatever is edited later."""
    package = Path(__file__).parents[2]
    sources = {source for layer in JUDGING_LAYERS for source in (package / layer).rglob("*.py")}
    sources.add(package / "analyzers" / "lineage" / "weights.json")
    digest = hashlib.blake2b()
    for source in sorted(filter(Path.is_file, sources | set(map(Path, rule_files))), key=str):
        digest.update(source.read_bytes())
    return digest.digest()


@dataclass(slots=True)
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """For each rule that raised, what it raised and where. The other rules still ran."""


def habits_of(store: Store) -> HabitProfile:
    return habits_in(store.count_observations(PREFIX, None))


class Profiles(NamedTuple):
    """What is usual, over all stored runs."""

    fields: FieldProfile | None = None
    habits: HabitProfile | None = None

    @classmethod
    def of(cls, store: Store, settings: Settings) -> Profiles:
        return cls(profile_of(store.result_types(), settings), habits_of(store))


def view_of(
    store: Path | None,
    records: RunRecords,
    settings: Settings,
    fields: FieldProfile | None = None,
    habits: HabitProfile | None = None,
) -> RunView:
    """A view of a run of that store. If the run is long, it has what its last check worked out."""
    view = RunView.of(records, settings, fields, habits)
    if store and is_long(records):
        view.earlier_work = Settled(store, fingerprint(settings), records)
    return view


class Judged(NamedTuple):
    records: RunRecords
    findings: list[Finding]
    observed: Observations
    figures: RunFigures | None = None


def check_runs(
    runs: Iterable[RunRecords], settings: Settings, field_profile: FieldProfile | None = None
) -> Outcome:
    outcome = Outcome()
    for run in judged(runs, settings, Profiles(field_profile), outcome.failures):
        outcome.findings += run.findings
    return outcome


def judged(
    runs: Iterable[RunRecords],
    settings: Settings,
    profiles: Profiles,
    failures: dict[str, str],
    *,
    observe: bool = False,
    with_figures: bool = False,
    store: Path | None = None,
) -> Iterator[Judged]:
    """Each run with its findings. A rule that raises is added to `failures`."""
    rules = chosen_rules(settings.select, settings.ignore)

    def judge(records: RunRecords) -> Judged:
        """A function of its own, so that parsed payloads are freed before the GC resumes."""
        findings: list[Finding] = []
        observed: Observations = {}

        def fail(rule: str, error: Exception) -> None:
            failures.setdefault(rule, f"{error!r} in run {records.run_id[:8]}")

        with view_of(store, records, settings, *profiles) as run:
            for rule in rules:
                try:
                    findings += _findings_of(rule, run)
                except Exception as error:
                    fail(rule.name, error)
            try:
                observed = observe_contracts(run) | observe_hops(run) if observe else {}
            except Exception as error:
                fail(DROPPED_FIELD.name, error)
            exact = list(_most_exact(findings, rules)) if findings else []
            if run.reviews:
                exact = with_reviews(run, exact, {rule.name for rule in rules})
            kept, figures = [f for f in exact if not _is_silenced(f, run)], None
            try:
                figures = figures_of(records, run, kept) if with_figures else None
            except Exception as error:
                fail("that works out sizes and costs", error)
            if run.earlier_work:
                run.earlier_work.save()
            return Judged(records, kept, observed, figures)

    for records in runs:
        with _gc_paused():
            run = judge(records)
        yield run


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Pauses the GC: parsed payloads live until the run is checked, so it could free nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _findings_of(rule: Rule, run: RunView) -> list[Finding]:
    findings = list(rule.check(run))
    # A finding may also be placed at a model call that is outside any boundary.
    places = {*run.by_id, *(call.span_id for call in run.model_calls)} if findings else set()
    for finding in findings:
        if finding.severity not in SEVERITIES or finding.boundary_id not in places:
            raise ValueError("a finding needs a severity, and a boundary of its run")
    if findings and rule.fix_for_a_runner:
        runners, fix = run.derived(code_runners), rule.fix_for_a_runner
        return [
            replace(f, fix=fix.format(agent=f.agent)) if f.sender in runners else f
            for f in findings
        ]
    return findings


def _most_exact(findings: list[Finding], rules: Iterable[Rule]) -> Iterator[Finding]:
    """Drops each finding that a more exact rule also has, at the same boundary and field."""
    rivals = {rule.name: rule.yields_to for rule in rules}
    fields: dict[tuple[str, str | None], set[str | None]] = defaultdict(set)
    for finding in findings:
        for place in _places(finding):
            fields[finding.rule, place].add(_field(finding))
    for finding in findings:
        rivalling = (
            fields.get((rival, place), set())
            for rival in rivals.get(finding.rule, ())
            for place in _places(finding)
        )
        field = _field(finding)
        if not any(named and (field is None or {field, None} & named) for named in rivalling):
            yield finding


def _places(finding: Finding) -> list[str]:
    return [finding.boundary_id, *filter(None, [finding.related_id])]


def _field(finding: Finding) -> str | None:
    return plain_name(finding.field.rpartition(".")[2]) if finding.field else None


def _is_silenced(finding: Finding, run: RunView) -> bool:
    concerned = (run.by_id.get(id_ or "") for id_ in (finding.boundary_id, finding.related_id))
    ignored: Sequence[str] = [
        name for boundary in concerned if boundary for name in run.contract(boundary).ignore or ()
    ]
    return finding.rule in map(normalize_rule_name, ignored)
