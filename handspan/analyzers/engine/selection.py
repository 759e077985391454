"""Which runs and rules the options select, and their findings, for commands and the API."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain

from handspan.analyzers.engine.catalog import chosen_rules
from handspan.analyzers.engine.checking import Profiles
from handspan.analyzers.engine.findings import Findings, FreshFindings, StoredFindings
from handspan.analyzers.engine.pipeline import Pipeline
from handspan.analyzers.engine.spill import SpillList
from handspan.config.options import positive
from handspan.config.settings import Settings
from handspan.model.errors import HandspanError
from handspan.store import RunSummary, Scope, Selection, Store
from handspan.store.figures import RunFigures

RuleNames = str | Iterable[str] | None


@dataclass(frozen=True, slots=True)
class Judgement:
    findings: Findings
    scope: Scope
    run_ids: list[str] | None
    """Oldest first. None for the whole store, whose runs need not be listed to be judged."""
    failures: dict[str, str] = field(default_factory=dict)
    """For each rule that raised, what it raised and where."""
    figures: Iterable[RunFigures] | None = None
    """The runs' figures, if they were asked for and the stored ones do not apply."""


@dataclass(frozen=True, slots=True)
class RunSelector:
    """Selects runs in an open store, whose findings must be up to date with `settings`."""

    store: Store
    settings: Settings
    when_empty: HandspanError
    how_to_list: str

    def active(self, selection: Selection) -> list[RunSummary]:
        """The selected runs with a boundary or a model call, oldest first. Raises if none."""
        if runs := [run for run in self.store.runs(selection) if run.boundaries or run.model_calls]:
            return runs
        counts = self.store.counts()
        if counts["boundaries"] or counts["model_calls"]:
            raise HandspanError("no run matches what you asked for.", self.how_to_list)
        raise self.when_empty

    def runs(self, selection: Selection) -> list[RunSummary]:
        """The runs worth showing. If there are none, as for a plain chatbot, all active runs."""
        active = self.active(selection)
        return self.worth_showing(active) or active

    def worth_showing(self, runs: list[RunSummary]) -> list[RunSummary]:
        """Those with a boundary, and those in which a lone model call has a finding."""
        lone = [run.run_id for run in runs if run.model_calls and not run.boundaries]
        faulty = {finding.run_id for finding in self.store.each_finding(lone)} if lone else set()
        return [run for run in runs if run.boundaries or run.run_id in faulty]

    def judge(
        self, selection: Selection, settings: Settings | None = None, *, with_figures: bool = False
    ) -> Judgement:
        """Under other settings than the project's, findings are worked out afresh, not stored."""
        if settings and settings != self.settings:
            return self._afresh(selection, settings, with_figures)
        if selection == Selection() and (scope := self.store.scope(None)).runs:
            return Judgement(StoredFindings(self.store, None, selection), scope, None)
        run_ids = [run.run_id for run in self.runs(selection)]
        findings = StoredFindings(self.store, run_ids, selection)
        return Judgement(findings, self._scope(run_ids), run_ids)

    def run_ids(self, judgement: Judgement) -> list[str]:
        return judgement.run_ids or [run.run_id for run in self.runs(Selection())]

    def _afresh(self, selection: Selection, settings: Settings, with_figures: bool) -> Judgement:
        active = [run.run_id for run in self.active(selection)]
        profiles = Profiles.of(self.store, self.settings)
        findings, failures, shown = FreshFindings(), dict[str, str](), set[str]()
        pipeline = Pipeline(
            self.store, settings, profiles, to_keep=False, with_figures=with_figures
        )
        figures: SpillList[RunFigures] = SpillList()
        for verdict in chain.from_iterable(pipeline.verdicts(active)):
            found = (dated.finding for dated in verdict.findings)
            findings.add(verdict.run_id, list(filter(selection.covers, found)))
            failures = verdict.failures | failures
            if verdict.figures:
                figures.append(verdict.figures)
            if verdict.has_boundaries or verdict.findings:
                shown.add(verdict.run_id)
        run_ids = [run_id for run_id in active if run_id in shown] or active
        return Judgement(
            findings, self._scope(run_ids), run_ids, failures, figures if with_figures else None
        )

    def _scope(self, run_ids: list[str]) -> Scope:
        return replace(self.store.scope(run_ids), runs=len(run_ids))


def overridden(
    settings: Settings, select: RuleNames, ignore: RuleNames, budget: int | None, prefix: str = ""
) -> Settings:
    """`select` replaces the settings' choice, and `ignore` adds to it. Flags have a `prefix`."""
    if budget is not None:
        settings = replace(settings, budget=positive(budget, f"{prefix}budget"))
    if selected := _names(select, "select"):
        settings = replace(settings, select=selected, ignore=())
    settings = replace(settings, ignore=settings.ignore + _names(ignore, "ignore"))
    chosen_rules(settings.select, settings.ignore)
    return settings


def _names(given: RuleNames, option: str) -> tuple[str, ...]:
    try:
        text = given if isinstance(given, str) else " ".join(given or ())
    except TypeError:
        raise HandspanError(f"{option} must be a rule's name, or a list of them.") from None
    return tuple(text.replace(",", " ").split())
