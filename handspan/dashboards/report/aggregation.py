"""A report's totals, hops and charts, from the sums that the database makes of runs' figures."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from handspan.analyzers.economics.figures import Spend
from handspan.analyzers.economics.ledger import spend_by_hop
from handspan.analyzers.engine.findings import findings_by
from handspan.analyzers.run_figures import HARMS
from handspan.dashboards.report.records import (
    CALLS_FOR_A_TREND,
    LEVELS,
    STANDINGS,
    Flag,
    HopHealth,
    HopSizes,
    Level,
    Limits,
    Totals,
    Trend,
)
from handspan.dashboards.report.sizes import charts_of, middle_rank, spread_of
from handspan.dashboards.text import clipped
from handspan.model.records import SEVERITIES, Finding
from handspan.store.faults import Group, fault_number
from handspan.store.figure_sums import FaultAtHop, FigureSums, HopCounts, Sized, WorstRuns

_STRETCHES = 12


class Faults:
    """The faults of a report, which are numbered from 1."""

    def __init__(self, chains: Sequence[Sequence[Group]], shown: int) -> None:
        """Each of `chains` is what is told as one, as `chains_of` gives it."""
        self.chains, self._shown = chains, shown
        self.numbers = {
            fault_number(group.worst): number
            for number, chain in enumerate(chains, start=1)
            for group in chain
        }
        """By the number that a store has for each."""

    def flag(self, number: int) -> Flag:
        worst = self.chains[number - 1][0].worst
        return Flag(worst.rule, worst.severity, number if number <= self._shown else None)

    def numbered(self, findings: Iterable[Finding]) -> list[tuple[int, Finding]]:
        """The worst first. Skips faults stored since the groups were read."""
        numbered = ((self.numbers.get(fault_number(finding)), finding) for finding in findings)
        return sorted(((n, finding) for n, finding in numbered if n), key=lambda each: each[0])


@dataclass(frozen=True, slots=True)
class Aggregates:
    totals: Totals
    hop_health: tuple[HopHealth, ...]
    hops: tuple[HopSizes, ...]
    hops_with_results: int
    trend: Trend
    worst_runs: WorstRuns


class _Graded(NamedTuple):
    counts: HopCounts
    harm: int
    level: Level
    flags: tuple[Flag, ...]

    def rank(self) -> tuple[int, int, int]:
        return self.harm, LEVELS.index(self.level), -_tokens(self.counts)


def aggregate(sums: FigureSums, faults: Faults, limits: Limits, *, content: bool) -> Aggregates:
    hops = {counts.hop: counts for counts in sums.hops()}
    found = sums.faults_at_hops() if faults.chains else []
    worst = sorted(_graded(hops, found, faults), key=_Graded.rank)[: limits.hop_health]
    largest = sums.largest_results()
    charted = [hops[hop] for hop in largest if hop in hops and hops[hop].results][: limits.hops]
    # One sort by size serves both the table and the chart.
    ranks = {hop.hop: {middle_rank(hop), *spread_of(hop, limits.points_per_hop)} for hop in charted}
    for hop in (each.counts for each in worst if each.counts.results):
        ranks.setdefault(hop.hop, set()).update((_rank(hop, 50), _rank(hop, 95)))
    by_size = sums.by_size(ranks)
    results = sum(hop.results for hop in hops.values())
    sizes, trend = charts_of(sums, charted, by_size, results, limits, content=content)
    runs = sums.worst_runs(HARMS, limits.runs)
    return Aggregates(
        totals=_totals(sums, list(hops.values()), runs.judged, faults),
        hop_health=tuple(_health(sums, worst, found, by_size, largest)),
        hops=sizes,
        hops_with_results=len(largest),
        trend=trend,
        worst_runs=runs,
    )


def _graded(
    hops: Mapping[int, HopCounts], found: Sequence[FaultAtHop], faults: Faults
) -> Iterator[_Graded]:
    """A finding counts at its boundary's hop, and a lost field at the hop that lost it too."""
    harms: dict[int, dict[int, int]] = defaultdict(dict)
    for fault, harm, hop, loser, _ in found:
        if hop in hops and (number := faults.numbers.get(fault)):
            harms[hop][number] = harms[loser][number] = harm
    for hop, counts in hops.items():
        flags = list(map(faults.flag, sorted(harms[hop])))
        went_wrong = counts.failed or counts.unfinished
        ended: Level = "warning" if went_wrong else "info" if counts.unjudged else "ok"
        levels: list[Level] = [ended, *(flag.severity for flag in flags)]
        by_rule: dict[str, Flag] = {}
        for flag in flags:
            by_rule.setdefault(flag.rule, flag)
        harm = min([HARMS.went_wrong if went_wrong else HARMS.none, *harms[hop].values()])
        yield _Graded(counts, harm, min(levels, key=LEVELS.index), tuple(by_rule.values()))


def _health(
    sums: FigureSums,
    worst: Sequence[_Graded],
    found: Sequence[FaultAtHop],
    by_size: Mapping[tuple[int, int], Sized],
    largest: Mapping[int, tuple[int, int]],
) -> Iterator[HopHealth]:
    hops = [each.counts for each in worst]
    with_loss = {hop for each in found if each.is_loss for hop in (each.hop, each.loser_hop)}
    lossy = sums.lossy_calls([each.hop for each in hops if each.breached or each.hop in with_loss])
    lost, spent = sums.fields_lost() if with_loss else {}, spend_by_hop(sums)
    medians = sums.medians_in_turn([each.hop for each in hops if each.results], _STRETCHES)
    for number, (counts, _, level, flags) in enumerate(worst, start=1):
        hop = counts.hop
        p50, p95 = (by_size.get((hop, _rank(counts, percent))) for percent in (50, 95))
        tokens, budget = largest.get(hop, (None, None))
        declared_lost, other_lost = lost.get(hop, (0, 0))
        yield HopHealth(
            number=number,
            sender=clipped(counts.sender),
            agent=clipped(counts.agent),
            level=level,
            calls=counts.calls,
            failed=counts.failed,
            unfinished=counts.unfinished + counts.unjudged,
            unjudged=counts.unjudged,
            tokens=_tokens(counts),
            results=counts.results,
            p50_tokens=p50.tokens if p50 else None,
            p95_tokens=p95.tokens if p95 else None,
            largest_tokens=tokens,
            largest_budget=budget or None,
            over_budget=counts.over,
            structured=counts.structured,
            fields_declared=counts.declared,
            fields_kept=counts.kept - declared_lost,
            other_fields_lost=other_lost,
            spent=spent.get(hop, Spend()),
            trend=tuple(size for part, size in medians[hop].items() if part >= 0),
            change=_change(medians[hop]) if counts.results >= CALLS_FOR_A_TREND else None,
            losses=lossy.get(hop, (0, 0)),
            findings=flags,
        )


def _tokens(hop: HopCounts) -> int:
    return hop.briefing_tokens + hop.result_tokens


def _rank(hop: HopCounts, percent: int) -> int:
    """The nearest rank, so that a percentile is the size of a result that there was."""
    return math.ceil(hop.results * percent / 100) - 1


def _change(medians: Mapping[int, int]) -> float | None:
    earlier, later = medians.get(-2), medians.get(-1, 0)
    return round(later / earlier - 1, 4) if earlier else None


def _totals(sums: FigureSums, hops: Sequence[HopCounts], runs: int, faults: Faults) -> Totals:
    def total(column: str) -> int:
        return sum(getattr(hop, column) for hop in hops)

    findings = findings_by((group for chain in faults.chains for group in chain), "severity")
    severities = Counter(chain[0].worst.severity for chain in faults.chains)
    handed_on = total("results") - total("answer")
    return Totals(
        runs=runs,
        boundaries=total("calls"),
        agents=len({hop.agent for hop in hops}),
        hops=len(hops),
        failed=total("failed"),
        unfinished=total("unfinished") + total("unjudged"),
        unjudged=total("unjudged"),
        running=total("running"),
        handed_on=handed_on,
        handed_on_tokens=total("handed_on_tokens"),
        median_tokens=sums.median_handed_on() if handed_on else None,
        prose=total("prose"),
        standings={standing: total(standing) for standing in STANDINGS},
        findings={level: findings[level] for level in SEVERITIES},
        faults={level: severities[level] for level in SEVERITIES},
    )
