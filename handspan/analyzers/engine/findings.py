"""The findings of any number of runs, stored or computed afresh, and grouping them by fault."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, Protocol, TypeVar

from handspan.analyzers.engine.catalog import rule_or_default
from handspan.analyzers.engine.rule import CONCERNS
from handspan.analyzers.engine.spill import SpillList
from handspan.model.records import SEVERITIES, Finding, Severity
from handspan.store import RunRecords, Selection, Store
from handspan.store.faults import Group, fault_key

_RUNS_PER_READ = 1000
K = TypeVar("K", bound=Hashable)


class Findings(Protocol):
    def __iter__(self) -> Iterator[Finding]:
        """Oldest first. Ask the store nothing else until they are all read."""

    def groups(self) -> list[Group]:
        """The worst first."""

    def of(self, run_ids: Sequence[str]) -> Iterable[Finding]: ...


@dataclass(frozen=True, slots=True)
class StoredFindings:
    store: Store
    run_ids: Sequence[str] | None
    """None for every run."""
    selection: Selection

    def __iter__(self) -> Iterator[Finding]:
        return filter(self.selection.covers, self.store.each_finding(self.run_ids))

    def groups(self) -> list[Group]:
        return ranked(g for g in self.store.groups(self.run_ids) if self.selection.covers(g.worst))

    def of(self, run_ids: Sequence[str]) -> Iterable[Finding]:
        return filter(self.selection.covers, self.store.findings(run_ids))


class FreshFindings:
    def __init__(self) -> None:
        self._by_run: SpillList[list[Finding]] = SpillList()
        self._places: dict[str, int] = {}

    def add(self, run_id: str, findings: list[Finding]) -> None:
        if findings:
            self._places[run_id] = len(self._by_run)
            self._by_run.append(findings)

    def __iter__(self) -> Iterator[Finding]:
        return chain.from_iterable(self._by_run)

    def groups(self) -> list[Group]:
        return grouped(self)

    def of(self, run_ids: Sequence[str]) -> Iterable[Finding]:
        places = (self._places[id_] for id_ in run_ids if id_ in self._places)
        return chain.from_iterable(self._by_run[place] for place in places)


def with_findings(
    read: Callable[[Sequence[str]], Iterable[RunRecords]],
    run_ids: Sequence[str],
    findings: Findings,
) -> Iterator[tuple[RunRecords, list[Finding]]]:
    """Pairs each run with its findings. Those come first, so a long run finds the store free."""
    for at in range(0, len(run_ids), _RUNS_PER_READ):
        found: dict[str, list[Finding]] = defaultdict(list)
        for finding in findings.of(some := run_ids[at : at + _RUNS_PER_READ]):
            found[finding.run_id].append(finding)
        yield from ((run, found[run.run_id]) for run in read(some))


class Tally:
    """Counts a fault's findings, given oldest first. Keeps only the worst and the newest."""

    __slots__ = ("_runs", "_times", "_tokens", "_worst", "newest")

    def __init__(self, first: Finding) -> None:
        self._worst = self.newest = first
        self._times, self._tokens = 1, first.tokens or 0
        self._runs = {first.run_id: None}

    def add(self, finding: Finding) -> None:
        self.newest = finding
        if (finding.tokens or 0) >= (self._worst.tokens or 0):
            self._worst = finding
        self._times += 1
        self._tokens += finding.tokens or 0
        self._runs.setdefault(finding.run_id)

    def group(self) -> Group:
        last_run_id = next(reversed(self._runs))
        return Group(self._worst, self._times, len(self._runs), last_run_id, self._tokens)


def tallied(findings: Iterable[Finding], key: Callable[[Finding], K]) -> dict[K, Tally]:
    """In the order in which each key first came."""
    tallies: dict[K, Tally] = {}
    for finding in findings:
        if tally := tallies.get(named := key(finding)):
            tally.add(finding)
        else:
            tallies[named] = Tally(finding)
    return tallies


def grouped(findings: Iterable[Finding]) -> list[Group]:
    """Groups by rule, hop and field, the worst first. `findings` come oldest first."""
    return ranked(tally.group() for tally in tallied(findings, fault_key).values())


def rank_of(rule: str, severity: Severity) -> tuple[int, int]:
    """The order of findings wherever they are listed: by their rule's concern, then severity."""
    return CONCERNS.index(rule_or_default(rule).concern), SEVERITIES.index(severity)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: rank_of(finding.rule, finding.severity))


def ranked(groups: Iterable[Group]) -> list[Group]:
    def rank(group: Group) -> tuple[int, ...]:
        worst = group.worst
        return *rank_of(worst.rule, worst.severity), -group.times, -(worst.tokens or 0)

    return sorted(groups, key=rank)


def findings_by(groups: Iterable[Group], member: Literal["rule", "severity"]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for group in groups:
        counts[getattr(group.worst, member)] += group.times
    return counts
