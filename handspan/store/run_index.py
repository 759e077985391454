"""The index of runs: an entry for each, by which runs are found, listed and added up.

An entry is out of date once its run has been checked again. Whoever reads the index first brings
it up to date, so neither loading nor checking waits for it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from handspan.config.charset import well_formed
from handspan.model.records import SEVERITIES, Finding, Severity, run_id_from
from handspan.store import index_queries as queries
from handspan.store.faults import fault_key
from handspan.store.selection import RunSummary, Selection
from handspan.store.terms import folded, number_of, terms_sought

_EPOCH = datetime.fromtimestamp(0, UTC)


class Entry(NamedTuple):
    columns: dict[str, Any]
    """Those of the table of entries, by name."""
    terms: set[str]


@dataclass(frozen=True, slots=True)
class Choice:
    """Which entries a question is about."""

    selection: Selection = field(default_factory=Selection)
    """Its `run` and `invocation` are not used."""
    search: str = ""
    hashes: Sequence[str] = ()
    """What `capture="structure"` may have stored in place of the search."""
    content: bool = True
    """False to neither search nor give captured text, which includes a run's name and key."""
    through: str | None = None
    """Only this run and older ones."""


@dataclass(frozen=True, slots=True)
class ListedRun:
    run: RunSummary
    place: int
    """Among the runs that match, from 1 for the newest."""
    failed: int
    unfinished: int
    findings: dict[Severity, int]
    opening: str | None = None
    """The first words of its request."""


@dataclass(frozen=True, slots=True)
class RunPage:
    runs: tuple[ListedRun, ...] = ()
    """The newest first."""
    matching: int = 0
    newer: str | None = None
    """The run at which the page before this one starts."""
    older: str | None = None


class Sums(NamedTuple):
    """Over all chosen runs. With an agent chosen, over what it sends or receives in them."""

    runs: int
    boundaries: int
    agents: int
    failed: int
    result_tokens: int
    findings: dict[Severity, int]


class Names(NamedTuple):
    """What a form offers to filter by."""

    labels: list[str]
    agents: list[str]
    rules: list[str]


class RunAtHop(NamedTuple):
    run_id: str
    name: str | None
    label: str | None
    start_ns: int
    times: int
    """How many findings of one fault it has."""

    @property
    def started_at(self) -> datetime:
        return _EPOCH + timedelta(microseconds=self.start_ns // 1000)


class RunIndex(ABC):
    """Each store keeps the entries in its own way, and answers the same questions."""

    dialect: queries.Dialect

    @abstractmethod
    def waiting(self) -> list[str]:
        """The runs whose entry is missing or out of date."""

    @abstractmethod
    def keep(self, run_ids: Sequence[str], entries: Sequence[Entry]) -> None:
        """Replaces the entries of runs that `waiting` gave. One without an entry is gone."""

    @abstractmethod
    def _rows(self, sql: str, given: dict[str, Any]) -> list[tuple[Any, ...]]:
        """`given` has just the parameters that the query names, as `$name`."""

    def page(self, choice: Choice, size: int, start: str | None = None) -> RunPage:
        """The chosen runs from `start` back in time. Empty if `start` is not among them."""
        near = self._ask(queries.NEAR, choice, size=size, start=start or "")
        if not near:
            return RunPage()
        first, matching = near[0][:2]
        shown = [row for row in near if first <= row[2] < first + size]
        rows = self._ask(queries.LISTED, choice, oldest=shown[-1][4], newest=shown[0][4])
        by_id = {row[0]: row for row in rows}
        return RunPage(
            runs=tuple(_listed(by_id[row[3]], row[2]) for row in shown if row[3] in by_id),
            matching=matching,
            newer=near[0][3] if first > 1 else None,
            older=near[-1][3] if near[-1][2] == first + size else None,
        )

    def run_ids(self, choice: Choice) -> list[str]:
        """Oldest first."""
        return [run_id for (run_id,) in self._ask(queries.RUN_IDS, choice)]

    def sums(self, choice: Choice) -> Sums:
        [row] = self._ask(queries.SUMS, choice)
        runs, boundaries, agents, failed, tokens, *found = (int(figure or 0) for figure in row)
        findings = dict(zip(SEVERITIES, found, strict=True))
        return Sums(runs, boundaries, agents, failed, tokens, findings)

    def runs_at_hop(self, fault: Finding, *, content: bool) -> list[RunAtHop]:
        """The runs that have that finding's fault, and the others in which its agent took part."""
        hop = {"of_rule": fault.rule, "sender": fault.sender, "to_agent": fault.agent}
        rows = self._ask(queries.AT_HOP, Choice(content=content), severity=fault.severity, **hop)

        @cache
        def is_the_fault(name: str | None, source: str | None) -> bool:
            return fault_key(replace(fault, field=name, source=source)) == fault_key(fault)

        runs: dict[str, RunAtHop] = {}
        for run_id, name, label, start_ns, took_part, at_field, source, found in rows:
            times = found if found and is_the_fault(at_field, source) else 0
            if times or took_part:
                times += runs[run_id].times if run_id in runs else 0
                runs[run_id] = RunAtHop(run_id, name, label, start_ns, times)
        return list(runs.values())

    def names(self) -> Names:
        return Names(*([name for (name,) in self._ask(sql, Choice())] for sql in queries.NAMES))

    def _ask(self, template: str, choice: Choice, **more: Any) -> list[tuple[Any, ...]]:
        given = choice.selection.filters() | more
        searched: list[list[int]] = []
        if choice.through:
            given["through"] = choice.through
        if choice.search:
            search = well_formed(choice.search)
            given |= {"search": folded(search), "keyed": run_id_from("key", choice.search)}
            sought = map(terms_sought, (search, *choice.hashes))
            searched = [sorted(map(number_of, terms)) for terms in sought if terms]
        sql = queries.written(template, self.dialect, given, searched, content=choice.content)
        return self._rows(sql, {name: given[name] for name in queries.PARAMETER.findall(sql)})


def _listed(row: Sequence[Any], place: int) -> ListedRun:
    run_id, name, label, opening, start_ns, boundaries, tokens, calls, failed, unfinished = row[:10]
    started = _EPOCH + timedelta(microseconds=start_ns // 1000)
    run = RunSummary(run_id, name, label, started, boundaries, tokens, calls)
    findings = dict(zip(SEVERITIES, row[10:], strict=True))
    return ListedRun(run, place, failed, unfinished, findings, opening)
