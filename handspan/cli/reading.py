"""What every reading command does first: open the store, and bring its findings up to date."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from handspan.analyzers.engine.coverage import gaps_in
from handspan.analyzers.engine.findings import StoredFindings
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.analyzers.engine.selection import RunSelector
from handspan.cli.output import complain, progress
from handspan.config.settings import Settings
from handspan.dashboards.text import counted
from handspan.model.errors import HandspanError
from handspan.model.records import Finding
from handspan.spool import diagnostics
from handspan.store import (
    EmptyStoreError,
    RunSummary,
    Selection,
    Store,
    nothing_recorded,
    open_store,
)


@dataclass(frozen=True, slots=True)
class Reading(RunSelector):
    failed: set[str] = field(default_factory=set)
    """The rules that raised, so some findings may be missing."""

    def findings(self, runs: list[RunSummary], selection: Selection) -> list[Finding]:
        """The stored ones, oldest first."""
        return list(StoredFindings(self.store, [run.run_id for run in runs], selection))

    def report(self, failures: dict[str, str]) -> None:
        for rule in sorted(failures.keys() - self.failed):
            self.failed.add(rule)
            failure = failures[rule]
            complain(HandspanError(f"the rule {rule} failed: {failure}.", "The other rules ran."))


@contextmanager
def _opened(settings: Settings, *, create: bool) -> Iterator[Store]:
    """Where nothing was recorded, the error gives the reason if one is known."""
    gaps = None
    try:
        with open_store(settings, create=create) as store:
            try:
                yield store
            except EmptyStoreError:
                gaps = gaps_in(store, settings, None)
                raise
    except EmptyStoreError as error:
        gaps = gaps_in(None, settings, None) if gaps is None else gaps
        notes = diagnostics.read(settings.store)
        left_out = (note.message for note in notes if note.topic == diagnostics.NOTHING_KEPT)
        reasons = " ".join([*map(str, gaps), *left_out])
        raise EmptyStoreError(str(error), reasons or error.next_step) from None


@contextmanager
def read_store(
    settings: Settings, *, create: bool = False, check: bool = True
) -> Iterator[Reading]:
    """Other processes wait while this is open: gather inside, print outside."""
    with _opened(settings, create=create) as store:
        if store.ingested.damaged:
            complain(
                HandspanError(
                    f"skipped {counted(store.ingested.damaged, 'damaged line')} in the spool.",
                    "A traced program was probably killed while writing. The rest was kept.",
                )
            )
        reading = Reading(
            store, settings, nothing_recorded(settings.where), "`handspan runs` lists them."
        )
        if check:
            with progress("Checking runs") as advance:
                reading.report(refresh_findings(store, settings, advance))
        yield reading
