"""From a store to a `Report`: one pass for all figures, another for the text of the worst."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from handspan.analyzers.economics.figures import Economics
from handspan.analyzers.economics.ledger import Ledger
from handspan.analyzers.grouping import Group, grouped
from handspan.analyzers.run import RunView
from handspan.dashboards.report.evidence import RunEvidence
from handspan.dashboards.report.excerpts import clipped
from handspan.dashboards.report.health import Crossing, Evidence, Fault, Limits, Report, Row
from handspan.dashboards.report.hop_health import HopLedger
from handspan.dashboards.report.overview import Flag
from handspan.dashboards.report.run_detail import RunDetail
from handspan.dashboards.report.run_views import run_detail, worst_runs
from handspan.dashboards.report.sizes import crossing_of, hops_of, tokens_of, trend_of
from handspan.dashboards.report.summary import NOTHING_YET, left_out_of, totals_of, verdict_of
from handspan.dashboards.report.withholding import textless, textless_runs, unnamed
from handspan.model.records import SEVERITIES, Finding
from handspan.model.settings import Settings
from handspan.model.version import __version__
from handspan.store import RunRecords, Selection, Store

_MESSAGE_CHARS = 1000
_FLAGS_PER_ROW = 10


@dataclass(frozen=True, slots=True)
class Subject:
    """What to report on: the chosen runs, oldest first, and their findings under `settings`."""

    run_ids: Sequence[str]
    findings: Sequence[Finding]
    selection: Selection
    settings: Settings
    complete: bool = True
    """False when a rule failed."""
    content: bool = True
    """False to leave all captured text out."""


Numbered = list[tuple[int, Finding]]
"""Findings, each with the number of its fault, the worst first."""


def gather(store: Store, subject: Subject, limits: Limits) -> Report:
    crossings: list[Crossing] = []
    groups = grouped(subject.findings)
    ledger, hop_ledger = Ledger(subject.selection), HopLedger(groups)
    for records in store.records(subject.run_ids):
        run = RunView(records.boundaries, subject.settings, records.model_calls)
        chosen = [crossing_of(b, run) for b in run.boundaries if subject.selection.covers(b)]
        crossings += chosen
        hop_ledger.add(run, chosen)
        ledger.add(run)
    economics, costs_left_out = _costliest(ledger.economics(), limits.cost_rows)
    if not subject.content:
        # The figures are in, and are the same either way. What follows never sees any text.
        groups = list(map(textless, groups))
        subject = replace(subject, findings=[f for group in groups for f in group.findings])
        economics = unnamed(economics)
    totals = totals_of(crossings, groups)
    hops = hops_of(crossings, limits.points_per_hop)
    trend = trend_of(crossings, limits.trend_points)
    faults, rows = _details(store, subject, crossings, groups, limits)
    runs, runs_left_out = _runs(store, subject, crossings, limits)
    return Report(
        version=__version__,
        made_at=datetime.now(UTC).replace(microsecond=0),
        scope=_scope(subject.selection),
        encoding=subject.settings.encoding,
        budget=subject.settings.budget,
        content=subject.content,
        empty=not subject.run_ids,
        verdict=verdict_of(totals, complete=subject.complete) if subject.run_ids else NOTHING_YET,
        totals=totals,
        left_out=left_out_of(totals, groups, hops, trend, limits) | costs_left_out | runs_left_out,
        faults=faults,
        boundaries=rows,
        hop_health=hop_ledger.worst(limits.hop_health, limits.faults),
        hops=tuple(hops[: limits.hops]),
        trend=trend,
        economics=economics,
        runs=runs,
    )


def _runs(
    store: Store, subject: Subject, crossings: list[Crossing], limits: Limits
) -> tuple[tuple[RunDetail, ...], dict[str, str]]:
    worst = worst_runs(crossings, subject.findings, limits.runs)
    views = (
        RunView(r.boundaries, subject.settings, r.model_calls)
        for r in _records(store, subject, worst)
    )
    details = [
        run_detail(view, subject.findings, limits.per_run, content=subject.content)
        for view in views
    ]
    total = len({crossing.run_id for crossing in crossings})
    note = f"These are the worst {len(worst):,} of {total:,} runs."
    details.sort(key=lambda detail: worst.index(detail.run_id))
    return tuple(details), {"runs": note} if total > len(worst) else {}


def _costliest(economics: Economics, rows: int) -> tuple[Economics, dict[str, str]]:
    agents, runs, models = economics.agents, economics.runs, economics.models
    left_out = {
        f"{noun}_costs": f"The {rows:,} of {len(listed):,} {noun}s with the most tokens."
        for noun, listed in (("agent", agents), ("run", runs), ("model", models))
        if len(listed) > rows
    }
    shown = Economics(
        total=economics.total,
        agents=tuple(replace(a, agent=a.agent and clipped(a.agent)) for a in agents[:rows]),
        runs=tuple(replace(r, name=r.name and clipped(r.name)) for r in runs[:rows]),
        models=tuple(replace(m, model=m.model and clipped(m.model)) for m in models[:rows]),
        gaps=tuple(clipped(gap, _MESSAGE_CHARS) for gap in economics.gaps),
    )
    return shown, left_out


def _details(
    store: Store, subject: Subject, crossings: list[Crossing], groups: list[Group], limits: Limits
) -> tuple[tuple[Fault, ...], tuple[Row, ...]]:
    found: dict[tuple[str, str], Numbered] = defaultdict(list)
    for number, group in enumerate(groups, start=1):
        for finding in group.findings:
            found[finding.run_id, finding.boundary_id].append((number, finding))

    def found_at(crossing: Crossing) -> Numbered:
        return found.get((crossing.run_id, crossing.boundary_id), [])

    worst = heapq.nsmallest(limits.boundaries, crossings, key=lambda c: _rank(c, found_at(c)))
    told = [(group, group.worst) for group in groups[: limits.faults]]
    run_ids = {crossing.run_id for crossing in worst} | {finding.run_id for _, finding in told}
    faults: dict[int, Fault] = {}
    rows: dict[int, Row] = {}
    for run in _records(store, subject, list(run_ids)):
        view = RunView(run.boundaries, subject.settings)
        evidence = RunEvidence(view, limits.excerpt_chars, content=subject.content)
        for number, (group, finding) in enumerate(told, start=1):
            if finding.run_id == run.run_id:
                faults[number] = _fault(number, group, evidence.of(finding))
        for place, crossing in enumerate(worst):
            if crossing.run_id == run.run_id:
                here = found_at(crossing)
                about = next((finding for _, finding in here if finding.value), None)
                flags = tuple(_flags(here, limits))
                rows[place] = Row(evidence.at(crossing.boundary_id, about), flags)
    return tuple(faults[n] for n in sorted(faults)), tuple(rows[n] for n in sorted(rows))


def _rank(crossing: Crossing, found: Numbered) -> tuple[int, bool, float, int]:
    """Errors, then what did not end well, then lesser findings; the fullest budget first."""
    severity = SEVERITIES.index(found[0][1].severity) if found else len(SEVERITIES)
    ended_well = crossing.status == "ok"
    if not ended_well:
        severity = min(severity, SEVERITIES.index("warning"))
    return severity, ended_well, -crossing.load, -tokens_of(crossing)


def _flags(found: Numbered, limits: Limits) -> Iterator[Flag]:
    for number, finding in list(dict(found).items())[:_FLAGS_PER_ROW]:
        yield Flag(finding.rule, finding.severity, number if number <= limits.faults else None)


def _fault(number: int, group: Group, evidence: tuple[Evidence, ...]) -> Fault:
    worst, run_ids = group.worst, group.run_ids
    return Fault(
        number=number,
        rule=worst.rule,
        severity=worst.severity,
        sender=clipped(worst.sender),
        agent=clipped(worst.agent),
        field=worst.field and clipped(worst.field),
        source=worst.source and clipped(worst.source),
        message=clipped(worst.message, _MESSAGE_CHARS),
        fix=clipped(worst.fix, _MESSAGE_CHARS),
        times=len(group.findings),
        runs=len(run_ids),
        tokens=sum(finding.tokens or 0 for finding in group.findings) or None,
        last_run_id=run_ids[-1],
        evidence=evidence,
    )


def _scope(selection: Selection) -> dict[str, str]:
    return {
        name: value.isoformat(timespec="minutes") if isinstance(value, datetime) else value
        for name, value in asdict(selection).items()
        if value is not None
    }


def _records(store: Store, subject: Subject, run_ids: list[str]) -> Iterator[RunRecords]:
    runs = store.records(run_ids)
    return runs if subject.content else textless_runs(runs)
