"""The runs that an address chooses: a page of them, their totals, and their report."""

from __future__ import annotations

from dataclasses import dataclass, replace

from handspan.analyzers.engine.findings import StoredFindings
from handspan.config.charset import well_formed
from handspan.config.folder import given_hash_key
from handspan.dashboards.live.filters import Filters
from handspan.dashboards.live.indexing import current_index
from handspan.dashboards.live.watching import NothingRecordedError, StoreSession
from handspan.dashboards.report.gathering import Subject, gather
from handspan.dashboards.report.records import Limits, Report
from handspan.payloads.privacy.hashed_structure import hashed
from handspan.payloads.search.values import canonical
from handspan.store.run_index import Choice, RunIndex, RunPage, Sums

RUNS_INDEXED_AT_ONCE = 4000


@dataclass(frozen=True, slots=True)
class ChosenRuns:
    """Usable while its session is open."""

    session: StoreSession
    index: RunIndex
    choice: Choice

    @classmethod
    def of(cls, session: StoreSession, filters: Filters, *, content: bool) -> ChosenRuns:
        """Raises `BadFilterError`, or `StillIndexingError` if it should be asked again."""
        store, hashes = session.store, []
        if filters.q and content:
            keys = filter(None, (given_hash_key(), *store.hash_keys()))
            hashes = [hashed(canonical(well_formed(filters.q)), key) for key in keys]
        choice = Choice(filters.selection(), filters.q, hashes, content)
        # A rule that fails has every run checked again for each page, so parts would never end.
        most = RUNS_INDEXED_AT_ONCE if session.complete else None
        return cls(session, current_index(store, most), choice)

    def page(self, size: int, start: str | None = None) -> RunPage:
        """`start` is a whole id. The page has no runs only if the filters leave none."""
        page = self.index.page(self.choice, size, start)
        if not page.runs and start:
            # That run no longer matches, which does not mean that none does.
            return self.page(size)
        if not page.runs and not self.index.page(Choice(), 1).runs:
            raise NothingRecordedError
        return page

    def through(self, page: RunPage) -> ChosenRuns:
        """Without the runs that are newer than the page, so that a link to it keeps its meaning."""
        first = page.runs[0].run.run_id if page.newer else None
        return replace(self, choice=replace(self.choice, through=first))

    def sums(self) -> Sums:
        return self.index.sums(self.choice)

    def report(self, limits: Limits) -> Report:
        session, selection = self.session, self.choice.selection
        is_of_all = self.choice == Choice(content=self.choice.content)
        run_ids = None if is_of_all else self.index.run_ids(self.choice)
        subject = Subject(
            run_ids,
            StoredFindings(session.store, run_ids, selection),
            selection,
            session.settings,
            session.complete,
            content=self.choice.content,
            with_lone_calls=True,
            running=session.running,
        )
        return gather(session.store, subject, limits)
