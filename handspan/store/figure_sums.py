"""Adding up runs' figures in the database. What comes back grows with the hops, not the runs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from handspan.store import figure_queries as queries
from handspan.store.figures import Crossing
from handspan.store.index_queries import PARAMETER

_EVERY_ROW = 2**62
Row = tuple[Any, ...]
Terms = dict[str, Any]
"""Sums, by the name of their column. A sum is None if none of its terms is known."""


@dataclass(frozen=True, slots=True)
class Among:
    """Which figures are added up."""

    run_ids: Sequence[str] | None = None
    """None for every run."""
    agent: str | None = None
    """Only what it sends or receives."""
    only_judged: bool = False
    """Only the runs with a boundary or a finding."""
    running: Collection[tuple[str, str]] = ()
    """The boundaries whose agent is still at work, each by its run's id and its own."""


class HopCounts(NamedTuple):
    hop: int
    sender: str
    agent: str
    calls: int
    failed: int
    unfinished: int
    """Neither unjudged nor running."""
    unjudged: int
    running: int
    briefing_tokens: int
    result_tokens: int
    over: int
    near: int
    within: int
    answer: int
    structured: int
    prose: int
    """With the next, of the results that are for another agent."""
    handed_on_tokens: int
    declared: int
    kept: int
    breached: int

    @property
    def results(self) -> int:
        return self.over + self.near + self.within + self.answer


class FaultAtHop(NamedTuple):
    fault: int
    harm: int
    hop: int
    loser_hop: int
    is_loss: bool


class Spent(NamedTuple):
    hop: int
    agent: str | None
    model: str | None
    terms: Terms


class Place(NamedTuple):
    """Where a boundary is."""

    run_id: str
    place: int


class Sized(NamedTuple):
    """A result. These sort by size, and equals in the order recorded."""

    tokens: int
    run_start_ns: int
    run_id: str
    place: int

    @property
    def where(self) -> Place:
        return Place(self.run_id, self.place)


class Harms(NamedTuple):
    """The scale of `Hit.harm`."""

    went_wrong: int
    """Where an agent that did not end well ranks."""
    none: int
    """One past the mildest."""


class WorstRuns(NamedTuple):
    run_ids: list[str]
    judged: int
    """How many runs have a boundary or a finding."""
    with_boundaries: int


class FigureSums(ABC):
    """Another process may check runs between two questions, so their answers need not agree."""

    dialect: queries.Dialect

    def __init__(self, among: Among) -> None:
        self.among = among

    @abstractmethod
    def _rows(
        self, sql: str, given: dict[str, Any], lists: Mapping[str, Sequence[str]]
    ) -> list[Row]:
        """The query names just those parameters and lists. A list's column is `member`."""

    def hops(self) -> list[HopCounts]:
        """In the order in which each was first seen."""
        return [
            HopCounts._make(0 if each is None else each for each in row)
            for row in self._ask(queries.HOPS)
        ]

    def largest_results(self) -> dict[int, tuple[int, int]]:
        """The size and budget of each hop's. The hop that is furthest over budget comes first."""
        rows = self._ask(queries.LARGEST_RESULTS)
        return {hop: (tokens, budget) for hop, (tokens, _, budget) in rows}

    def median_handed_on(self) -> int | None:
        median: int | None = self._ask(queries.MEDIAN_HANDED_ON)[0][0]
        return median

    def faults_at_hops(self) -> list[FaultAtHop]:
        return [FaultAtHop(*row) for row in self._ask(queries.FAULTS_AT_HOPS)]

    def fields_lost(self) -> dict[int, tuple[int, int]]:
        """By hop: the declared ones that `kept` still counts, and the undeclared ones."""
        return {hop: (declared, other) for hop, declared, other in self._ask(queries.FIELDS_LOST)}

    def lossy_calls(self, hops: Collection[int]) -> dict[int, tuple[int, int]]:
        """By hop: how many of the first half of its calls lost a value, and of the rest."""
        rows = self._ask(queries.LOSSY_CALLS, hops=hops) if hops else ()
        return {hop: (earlier, later) for hop, earlier, later in rows}

    def medians_in_turn(self, hops: Collection[int], stretches: int) -> dict[int, dict[int, int]]:
        """By hop, the median result of each even stretch from 0, and of its halves at -2 and -1."""
        medians: dict[int, dict[int, int]] = defaultdict(dict)
        rows = self._ask(queries.MEDIANS_IN_TURN, hops=hops, stretches=stretches) if hops else ()
        for hop, part, size in rows:
            medians[hop][part] = size
        return medians

    def by_size(self, ranks: Mapping[int, Iterable[int]]) -> dict[tuple[int, int], Sized]:
        """For each hop, the results of those ranks, from 0 for its smallest."""
        wanted = [hop + rank for hop in ranks for rank in ranks[hop]]
        rows = self._ask(queries.BY_SIZE, hops=ranks, ranks=wanted) if wanted else ()
        return {(hop, rank): Sized(*rest) for hop, rank, *rest in rows}

    def furthest_over(self, hops: Collection[int], most: int) -> dict[int, list[Sized]]:
        over: dict[int, list[Sized]] = defaultdict(list)
        for hop, *rest in self._ask(queries.FURTHEST_OVER, hops=hops, most=most) if hops else ():
            over[hop].append(Sized(*rest))
        return over

    def worst_in_strides(self, stride: int) -> list[tuple[int, Place]]:
        """Of each `stride` results in a row the furthest over budget, with its number from 1."""
        rows = self._ask(queries.WORST_IN_STRIDES, stride=stride)
        return [(-nth, Place(run_id, place)) for ((_, _, nth, run_id, place),) in rows]

    def worst_boundaries(self, harms: Harms, most: int) -> list[tuple[str, str]]:
        """Each as its run's id and its own. By worst finding, and then by fullest budget."""
        given = {"wrong": harms.went_wrong, "harms": harms.none, "most": most}
        return self._ask(queries.WORST_BOUNDARIES, **given) if most else []

    def worst_runs(self, harms: Harms, most: int) -> WorstRuns:
        """The most findings of the worst kind first; of equals, the newest."""
        query = queries.worst_runs(harms.none)
        rows = self._ask(query, wrong=harms.went_wrong, most=max(most, 1))
        run_ids = [run_id for *_, run_id, has_boundary in rows[:most] if has_boundary]
        return WorstRuns(run_ids, *(rows[0][:2] if rows else (0, 0)))

    def crossings(self, places: Collection[Place]) -> dict[Place, Crossing]:
        among = replace(self.among, run_ids=list({run_id for run_id, _ in places}))
        keys = [f"{run_id}-{place}" for run_id, place in places]
        rows = self._ask(queries.CROSSINGS, among, keys=keys) if places else ()
        return {Place(*row[:2]): Crossing(*row[1:]) for row in rows}

    def accounts_by_agent(self) -> dict[str | None, Terms]:
        """Here and in the next, they are in the order in which each was first seen."""
        rows = self._ask(queries.ACCOUNTS_BY_AGENT)
        return {agent: _named(queries.ACCOUNT_TERMS, sums) for agent, *sums in rows}

    @cached_property
    def spent(self) -> list[Spent]:
        rows = self._ask(queries.SPEND)
        return [
            Spent(hop, agent, model, _named(queries.SPEND_TERMS, sums))
            for hop, agent, model, *sums in rows
        ]

    def costliest_runs(self, most: int | None) -> tuple[int, list[tuple[str, str | None, Terms]]]:
        """How many runs there are, and the id, name and sums of those with the most tokens."""
        rows = self._ask(queries.COSTLIEST_RUNS, most=_EVERY_ROW if most is None else max(most, 1))
        terms = *queries.BILL_TERMS, *queries.SPEND_TERMS
        runs = [(run_id, name, _named(terms, sums)) for _, run_id, name, *sums in rows[:most]]
        return rows[0][0] if rows else 0, runs

    def _ask(self, template: str, among: Among | None = None, /, **more: Any) -> list[Row]:
        among = among or self.among
        narrowing: dict[str, Any] = {
            "runs": among.run_ids,
            "agent": among.agent,
            "only_judged": among.only_judged or None,
            "running": [f"{run_id}-{id_}" for run_id, id_ in among.running] or None,
        }
        given = {name: value for name, value in narrowing.items() if value is not None}
        sql = queries.written(template, self.dialect, given)
        given |= more
        lists = {name: list(map(str, given[name])) for name in set(queries.LIST.findall(sql))}
        return self._rows(sql, {name: given[name] for name in PARAMETER.findall(sql)}, lists)


def _named(terms: Sequence[str], sums: Sequence[Any]) -> Terms:
    return dict(zip(terms, sums, strict=True))
