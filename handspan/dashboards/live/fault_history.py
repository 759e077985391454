"""What a fault's own page shows: its worst case, its rate over time and by label, and its runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from handspan.analyzers.engine.findings import FreshFindings, ranked
from handspan.analyzers.engine.strip_content import strip_finding
from handspan.dashboards.live.filters import Filters
from handspan.dashboards.live.finding import ChosenRuns
from handspan.dashboards.live.watching import StoreSession
from handspan.dashboards.report.addresses import address_of
from handspan.dashboards.report.gathering import Subject, faults_of
from handspan.dashboards.report.records import Limits, ReportedFault
from handspan.dashboards.text import clipped
from handspan.model.records import Finding
from handspan.store import Selection
from handspan.store.faults import fault_key
from handspan.store.run_index import Names, RunAtHop

LISTED_RUNS = 50
_LABELS = 12
_MOST_PERIODS = 36
_MESSAGE_CHARS = 240
_DAY = 86_400
_PERIODS = {
    1: "second",
    10: "10 seconds",
    60: "minute",
    300: "5 minutes",
    900: "15 minutes",
    3600: "hour",
    6 * 3600: "6 hours",
    _DAY: "day",
    7 * _DAY: "7 days",
    30 * _DAY: "30 days",
    365 * _DAY: "365 days",
}
_WORST_CASE = Limits(faults=1, excerpt_chars=6000)


class NoSuchFaultError(Exception):
    """No stored finding has the address."""


@dataclass(frozen=True, slots=True)
class Rate:
    having: int
    runs: int
    """Those in which the fault's agent took part."""

    @classmethod
    def of(cls, runs: Sequence[RunAtHop]) -> Rate:
        return cls(sum(run.times > 0 for run in runs), len(runs))


@dataclass(frozen=True, slots=True)
class Sighting:
    run: RunAtHop
    message: str


@dataclass(frozen=True, slots=True)
class FaultHistory:
    address: str
    fault: ReportedFault
    rate: Rate
    times: int
    first_seen: datetime
    last_seen: datetime
    period: str
    over_time: list[tuple[datetime, Rate]]
    """Every period from the first run to the last, each by its start."""
    by_label: list[tuple[str | None, Rate]]
    """The most recently used first."""
    more_labels: int
    sightings: list[Sighting]
    """A page of the runs that have it, the newest first."""
    matching: int
    """How many of those pass the filters."""
    names: Names
    place: int
    """That of the first of them, from 1."""
    newer: str | None
    older: str | None

    @property
    def highest_percent(self) -> int:
        """A round top for the chart's scale."""
        top = max(100 * rate.having / rate.runs for _, rate in self.over_time if rate.runs)
        return next(percent for percent in (2, 4, 10, 20, 50, 100) if top <= percent)


def fault_history(
    session: StoreSession, address: str, start: str | None, filters: Filters, *, content: bool
) -> FaultHistory:
    """`start` is the id of the run at which the list begins. `filters` narrow only the list."""
    store, chosen = session.store, ChosenRuns.of(session, filters, content=content)
    found = [g.worst for g in ranked(store.groups(None)) if address in _addresses(g.worst, content)]
    by_id: dict[str, RunAtHop] = {}
    for finding in found:
        for run in chosen.index.runs_at_hop(finding, content=content):
            earlier = by_id.get(run.run_id)
            by_id[run.run_id] = run._replace(times=run.times + (earlier.times if earlier else 0))
    runs = sorted(by_id.values(), key=lambda run: (run.start_ns, run.run_id), reverse=True)
    if not (having := [run for run in runs if run.times]):
        raise NoSuchFaultError
    passing = set(chosen.index.run_ids(chosen.choice)) if filters else by_id
    listed = [run for run in having if run.run_id in passing]
    at = next((place for place, run in enumerate(listed) if run.run_id == start), 0)
    seconds = _period_of(runs)
    labels = _by_label(runs)
    return FaultHistory(
        address=address,
        fault=_worst_case(session, found[0], content),
        rate=Rate(len(having), len(runs)),
        times=sum(run.times for run in having),
        first_seen=having[-1].started_at,
        last_seen=having[0].started_at,
        period=_PERIODS[seconds],
        over_time=_over_time(runs, seconds),
        by_label=labels[:_LABELS],
        more_labels=len(labels[_LABELS:]),
        sightings=_sightings(session, listed[at : at + LISTED_RUNS], found, content),
        matching=len(listed),
        names=chosen.index.names(),
        place=at + 1,
        newer=listed[max(at - LISTED_RUNS, 0)].run_id if at else None,
        older=next((run.run_id for run in listed[at + LISTED_RUNS :]), None),
    )


def _addresses(finding: Finding, content: bool) -> set[str]:
    """Without content, an address that is made of a key would let a reader test guesses at it."""
    return {address_of(strip_finding(finding)), *([address_of(finding)] if content else [])}


def _worst_case(session: StoreSession, worst: Finding, content: bool) -> ReportedFault:
    alone = FreshFindings()
    alone.add(worst.run_id, [worst])
    subject = Subject([worst.run_id], alone, Selection(), session.settings, content=content)
    faults = faults_of(session.store, subject, _WORST_CASE)
    if not faults:
        raise NoSuchFaultError
    return faults[0]


def _sightings(
    session: StoreSession, runs: Sequence[RunAtHop], found: Sequence[Finding], content: bool
) -> list[Sighting]:
    keys, messages = set(map(fault_key, found)), dict[str, str]()
    for finding in session.store.findings([run.run_id for run in runs]):
        if fault_key(finding) in keys:
            shown = finding if content else strip_finding(finding)
            messages.setdefault(finding.run_id, clipped(shown.message, _MESSAGE_CHARS))
    return [Sighting(run, messages.get(run.run_id, "")) for run in runs]


def _by_label(runs: Sequence[RunAtHop]) -> list[tuple[str | None, Rate]]:
    labelled: dict[str | None, list[RunAtHop]] = defaultdict(list)
    for run in runs:
        labelled[run.label or None].append(run)
    return [(label, Rate.of(alike)) for label, alike in labelled.items()]


def _period_of(runs: Sequence[RunAtHop]) -> int:
    """The shortest, in seconds, that leaves few enough periods. `runs` come newest first."""
    length = (runs[0].start_ns - runs[-1].start_ns) / 1e9
    return next((each for each in _PERIODS if length / each < _MOST_PERIODS), max(_PERIODS))


def _over_time(runs: Sequence[RunAtHop], seconds: int) -> list[tuple[datetime, Rate]]:
    periods = [run.start_ns // (seconds * 10**9) for run in runs]
    ran = Counter(periods)
    had = Counter(period for period, run in zip(periods, runs, strict=True) if run.times)
    return [
        (datetime.fromtimestamp(period * seconds, UTC), Rate(had[period], ran[period]))
        for period in range(periods[-1], periods[0] + 1)
    ]
