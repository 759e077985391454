"""What every reading command does first: open the store, and bring its findings up to date."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from handspan.analyzers.checking import refresh_findings
from handspan.analyzers.overrides import findings_under
from handspan.cli.output import complain, progress
from handspan.dashboards.text import counted
from handspan.model.errors import HandspanError
from handspan.model.records import Finding
from handspan.model.settings import Settings
from handspan.store import RunSummary, Selection, Store, nothing_recorded, open_store


@dataclass(slots=True)
class Reading:
    store: Store
    settings: Settings
    failed: set[str] = field(default_factory=set)
    """The rules that raised, so that there may be faults which no finding names."""

    def runs(self, selection: Selection) -> list[RunSummary]:
        """The chosen runs with a boundary or a finding, oldest first; else those with model calls.

        Having nothing recorded is an error. A lone chatbot has no boundary, and no fault.
        """
        chosen = self.store.runs(selection)
        if runs := self.worth_showing(chosen) or [r for r in chosen if r.model_calls]:
            return runs
        if not any(run.boundaries or run.model_calls for run in self.store.runs()):
            raise nothing_recorded(self.settings.where)
        raise HandspanError("no run matches what you asked for.", "`handspan runs` lists them.")

    def worth_showing(self, runs: list[RunSummary]) -> list[RunSummary]:
        """Those with a boundary, and those in which a lone model call has a finding."""
        lone = [run.run_id for run in runs if run.model_calls and not run.boundaries]
        faulty = {finding.run_id for finding in self.store.findings(lone)} if lone else set()
        return [run for run in runs if run.boundaries or run.run_id in faulty]

    def findings(
        self, runs: list[RunSummary], selection: Selection, judged_by: Settings | None = None
    ) -> list[Finding]:
        """Oldest first. Under other settings they are worked out afresh, and not stored."""
        run_ids = [run.run_id for run in runs]
        outcome = findings_under(self.store, run_ids, self.settings, judged_by or self.settings)
        self.report(outcome.failures)
        return [finding for finding in outcome.findings if selection.covers(finding)]

    def report(self, failures: dict[str, str]) -> None:
        for rule in sorted(failures.keys() - self.failed):
            self.failed.add(rule)
            failure = failures[rule]
            complain(HandspanError(f"the rule {rule} failed: {failure}.", "The other rules ran."))


@contextmanager
def read_store(settings: Settings, *, create: bool = False) -> Iterator[Reading]:
    """Other processes wait while this is open: gather inside, print outside."""
    with open_store(settings, create=create) as store:
        if store.folded.damaged:
            complain(
                HandspanError(
                    f"skipped {counted(store.folded.damaged, 'damaged line')} in the spool.",
                    "A traced program was probably killed while writing. The rest was kept.",
                )
            )
        reading = Reading(store, settings)
        with progress("Checking runs") as advance:
            reading.report(refresh_findings(store, settings, advance))
        yield reading
