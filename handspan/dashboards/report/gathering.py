"""From a store to a `Report`: the database adds up all runs, and the worst are read for text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import partial

from handspan.analyzers.economics.figures import Economics
from handspan.analyzers.economics.ledger import Ledger, ledger_of
from handspan.analyzers.engine.checking import habits_of, view_of
from handspan.analyzers.engine.coverage import Gap, gaps_in
from handspan.analyzers.engine.findings import Findings, findings_by, with_findings
from handspan.analyzers.engine.rule import listed
from handspan.analyzers.engine.strip_content import strip_finding
from handspan.analyzers.run_figures import HARMS
from handspan.config.settings import Settings
from handspan.dashboards.chains import as_one, chains_of
from handspan.dashboards.report.addresses import addresses_of
from handspan.dashboards.report.aggregation import Faults, aggregate
from handspan.dashboards.report.evidence import RunEvidence
from handspan.dashboards.report.records import (
    Evidence,
    HopSizes,
    Limits,
    OpenBoundary,
    Report,
    ReportedFault,
    Row,
    RunDetail,
    Totals,
    Trend,
    Verdict,
)
from handspan.dashboards.report.run_views import run_detail
from handspan.dashboards.report.strip_content import Stripper, strip_folders
from handspan.dashboards.text import RUNNING, clipped, counted, counted_findings, not_judged
from handspan.model.records import SEVERITIES, Finding
from handspan.model.version import __version__
from handspan.store import RunRecords, Selection, Store
from handspan.store.faults import Group
from handspan.store.figure_sums import Among, FigureSums
from handspan.store.figures import RunFigures
from handspan.store.scratch import scratch_sums

_MESSAGE_CHARS = 1000
_FLAGS_PER_ROW = 10
_FAULTS_OPENED_WHOLE = 8
NOTHING_YET = Verdict("info", "Nothing recorded yet", "Record a first run in one of three ways.")


@dataclass(frozen=True, slots=True)
class Subject:
    """What to report on: the chosen runs, and their findings under `settings`."""

    run_ids: Sequence[str] | None
    """None for every run with a boundary or a finding, of which there must be one."""
    findings: Findings
    selection: Selection
    settings: Settings
    complete: bool = True
    """False when a rule failed."""
    content: bool = True
    """False to leave all captured text out."""
    is_of_one_run: bool = False
    """True for a run's own page, which does not speak of the rest of the store."""
    figures: Iterable[RunFigures] | None = None
    """Those of the runs, unless the store's were worked out under `settings`."""
    with_lone_calls: bool = False
    """True to make every run mean those of nothing but model calls too."""
    running: Sequence[OpenBoundary] = ()


def gather(store: Store, subject: Subject, limits: Limits) -> Report:
    chains = chains_of(subject.findings.groups())
    faults = Faults(chains, limits.faults)
    with _sums(store, subject) as sums:
        whole = aggregate(sums, faults, limits, content=subject.content)
        worst = sums.worst_boundaries(HARMS, limits.boundaries)
        economics, costs_left_out = _costliest(ledger_of(sums, limits.cost_rows), limits.cost_rows)
    if not subject.content:
        economics = replace(economics, runs=tuple(replace(r, name=None) for r in economics.runs))
    told, rows = _details(store, subject, worst, faults, limits)
    totals, is_empty = whole.totals, subject.run_ids is not None and not subject.run_ids
    left_out = left_out_of(totals, chains, whole.hops, whole.hops_with_results, whole.trend, limits)
    left_out |= costs_left_out
    run_ids, _, of_runs = whole.worst_runs
    if of_runs > len(run_ids):
        left_out["runs"] = f"These are the worst {len(run_ids):,} of {of_runs:,} runs."
    verdict = NOTHING_YET if is_empty else verdict_of(totals, complete=subject.complete)
    is_of_all = subject.selection == Selection() and not subject.is_of_one_run
    gaps = gaps_in(store, subject.settings, None if is_of_all else subject.run_ids)
    return Report(
        version=__version__,
        made_at=datetime.now(UTC).replace(microsecond=0),
        scope=_scope(subject),
        encoding=subject.settings.encoding,
        budget=subject.settings.budget,
        content=subject.content,
        empty=is_empty,
        verdict=_with_gaps(verdict, gaps),
        totals=totals,
        left_out=left_out,
        faults=told,
        boundaries=rows,
        hop_health=whole.hop_health,
        hops=whole.hops,
        trend=whole.trend,
        economics=economics,
        runs=runs_of(store, subject, run_ids, limits),
    )


def faults_of(store: Store, subject: Subject, limits: Limits) -> tuple[ReportedFault, ...]:
    """That part of a report alone."""
    faults = Faults(chains_of(subject.findings.groups()), limits.faults)
    return _details(store, subject, [], faults, limits)[0]


def _sums(store: Store, subject: Subject) -> AbstractContextManager[FigureSums]:
    among = Among(
        subject.run_ids,
        subject.selection.agent,
        only_judged=subject.run_ids is None and not subject.with_lone_calls,
        running=[(each.run_id, each.boundary_id) for each in subject.running],
    )
    if subject.figures is None:
        return nullcontext(store.figure_sums(among))
    return scratch_sums(subject.figures, among)


def runs_of(
    store: Store, subject: Subject, run_ids: Sequence[str], limits: Limits
) -> tuple[RunDetail, ...]:
    """That part of a report alone, for those of these runs that have a boundary."""
    details, habits = [], None
    for run, findings in with_findings(
        partial(_records, store, subject), run_ids, subject.findings
    ):
        if habits is None and any(finding.evidence == "habit" for finding in findings):
            habits = habits_of(store)
            store.release()
        if run.boundaries:
            view = view_of(store.path, run, subject.settings, habits=habits)
            details.append(run_detail(view, findings, limits.per_run, content=subject.content))
    return tuple(sorted(details, key=lambda detail: run_ids.index(detail.run_id)))


def _costliest(ledger: Ledger, rows: int) -> tuple[Economics, dict[str, str]]:
    economics = ledger.economics
    agents, runs, models = economics.agents, economics.runs, economics.models
    left_out = {
        f"{noun}_costs": f"The {rows:,} of {count:,} {noun}s with the most tokens."
        for noun, count in (("agent", len(agents)), ("run", ledger.runs), ("model", len(models)))
        if count > rows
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
    store: Store,
    subject: Subject,
    worst: Sequence[tuple[str, str]],
    faults: Faults,
    limits: Limits,
) -> tuple[tuple[ReportedFault, ...], tuple[Row, ...]]:
    """`worst` has the ids of the run and the boundary of each row."""
    chains = faults.chains[: limits.faults]
    # Evidence is worked out from the findings with their text, and stripped afterwards.
    cases = [chain[0].worst for chain in chains]
    if not subject.content:
        chains = [[replace(g, worst=strip_finding(g.worst)) for g in chain] for chain in chains]
    told = list(zip(map(as_one, chains), cases, strict=True))
    habits = habits_of(store) if any(case.evidence == "habit" for case in cases) else None
    addresses = list(addresses_of(chains))
    places = {ids: place for place, ids in enumerate(worst)}
    found: dict[tuple[str, str], list[tuple[int, Finding]]] = {ids: [] for ids in worst}
    listed_runs = list({run_id for run_id, _ in worst})
    at_rows = (f for f in subject.findings.of(listed_runs) if (f.run_id, f.boundary_id) in found)
    for number, finding in faults.numbered(at_rows):
        found[finding.run_id, finding.boundary_id].append((number, finding))
    reported: dict[int, ReportedFault] = {}
    rows: dict[int, Row] = {}
    for run in _records(store, subject, list({*listed_runs, *(case.run_id for case in cases)})):
        view = view_of(store.path, run, subject.settings, habits=habits)
        own = [finding for finding in cases if finding.run_id == run.run_id]
        for number, (group, finding) in enumerate(told, start=1):
            if finding.run_id == run.run_id:
                whole = limits.per_run.whole_chars if number <= _FAULTS_OPENED_WHOLE else 0
                shown = RunEvidence(view, limits.excerpt_chars, whole, 2 * whole).of(finding)
                if not subject.content:
                    shown = tuple(map(Stripper(view, own).evidence, shown))
                reported[number] = _fault(number, addresses[number - 1], group, shown)
        evidence = RunEvidence(view, limits.excerpt_chars)
        strip = None if subject.content else Stripper(view, own).evidence
        for ids in worst:
            if ids[0] == run.run_id and ids[1] in view.by_id:
                text = evidence.named_in(ids[1], [finding for _, finding in found[ids]])
                flags = tuple(map(faults.flag, dict(found[ids])))[:_FLAGS_PER_ROW]
                rows[places[ids]] = Row(strip(text) if strip else text, flags)
    return tuple(reported[n] for n in sorted(reported)), tuple(rows[n] for n in sorted(rows))


def _fault(
    number: int, addresses: tuple[str, ...], group: Group, evidence: tuple[Evidence, ...]
) -> ReportedFault:
    worst = group.worst
    return ReportedFault(
        number=number,
        addresses=addresses,
        rule=worst.rule,
        severity=worst.severity,
        sender=clipped(worst.sender),
        agent=clipped(worst.agent),
        field=worst.field and clipped(worst.field),
        source=worst.source and clipped(worst.source),
        message=clipped(worst.message, _MESSAGE_CHARS),
        fix=clipped(worst.fix, _MESSAGE_CHARS),
        times=group.times,
        runs=group.runs,
        tokens=group.tokens or None,
        last_run_id=group.last_run_id,
        evidence=evidence,
    )


def _scope(subject: Subject) -> dict[str, str]:
    selection, run_ids = subject.selection, subject.run_ids or ()
    if selection.run not in (None, "last") and not (subject.content and run_ids):
        # What `--run` was given may be a run's key or name, and either may be data.
        selection = replace(selection, run=run_ids[0][:8] if len(run_ids) == 1 else "*")
    return {
        name: value.isoformat(timespec="minutes") if isinstance(value, datetime) else value
        for name, value in asdict(selection).items()
        if value is not None
    }


def _records(store: Store, subject: Subject, run_ids: Sequence[str]) -> Iterator[RunRecords]:
    runs = _stored(store, subject, run_ids)
    return runs if subject.content else map(strip_folders, runs)


def _stored(store: Store, subject: Subject, run_ids: Sequence[str]) -> Iterator[RunRecords]:
    """The records, with a mark on each boundary whose agent is still at work."""
    running = {(each.run_id, each.boundary_id) for each in subject.running}
    for run in store.records(run_ids):
        for at, boundary in enumerate(run.boundaries if running else ()):
            if (run.run_id, boundary.boundary_id) in running:
                run.boundaries[at] = replace(boundary, facts={**boundary.facts, RUNNING: True})
        yield run


def verdict_of(totals: Totals, *, complete: bool) -> Verdict:
    """`complete` is False when a rule failed, so that a clean report proves nothing."""
    levels = [level for level in SEVERITIES if totals.findings[level]]
    tally = listed([counted_findings(totals.findings[level], level) for level in levels])
    scope = f"{counted(totals.boundaries, 'boundary')} of {counted(totals.runs, 'run')}"
    sentences = [f"{tally or 'No findings'} in {scope}."]
    if totals.running:
        verb = "is" if totals.running == 1 else "are"
        sentences.append(f"{counted(totals.running, 'agent')} {verb} still running.")
    if totals.failed:
        sentences.append(f"{counted(totals.failed, 'boundary')} failed.")
    if never_finished := totals.unfinished - totals.unjudged:
        sentences.append(f"{counted(never_finished, 'boundary')} never finished.")
    if totals.unjudged:
        sentences.append(not_judged(totals.unjudged))
    if not complete:
        sentences.append("A rule failed, so there may be faults that this report does not name.")
    detail = " ".join(sentences)
    if levels:
        to_do = "to fix" if levels[0] == "error" else "to look at"
        faults = counted(sum(totals.faults.values()), "fault")
        return Verdict(levels[0], f"{faults} {to_do}", detail)
    if not complete:
        return Verdict("warning", "The check is incomplete", detail)
    if totals.failed or never_finished:
        return Verdict("warning", "No faults, but not every agent ended well", detail)
    if totals.unjudged:
        return Verdict("warning", "No faults, but not every result was seen", detail)
    if totals.running:
        return Verdict("info", "Running, with no faults so far", detail)
    return Verdict("ok", "No faults found", detail)


def _with_gaps(verdict: Verdict, gaps: Sequence[Gap]) -> Verdict:
    detail = " ".join([verdict.detail, *map(str, gaps)])
    if any(gap.is_blind for gap in gaps) and verdict.level != "error":
        return Verdict("warning", "The agents could not be seen", detail)
    return replace(verdict, detail=detail)


def left_out_of(
    totals: Totals,
    faults: Sequence[Sequence[Group]],
    hops: Sequence[HopSizes],
    of_hops: int,
    trend: Trend,
    limits: Limits,
) -> dict[str, str]:
    """`hops` are those shown, `of_hops` how many have a result."""
    notes = {}
    if rest := [group for chain in faults[limits.faults :] for group in chain]:
        by_rule = findings_by(rest, "rule")
        tally = listed([f"{count:,} {rule}" for rule, count in by_rule.most_common()])
        notes["faults"] = (
            f"These are the worst {limits.faults:,} of {len(faults):,} faults. "
            f"Findings left out: {tally}."
        )
    if totals.boundaries > limits.boundaries:
        notes["boundaries"] = (
            f"These are the worst {limits.boundaries:,} of {totals.boundaries:,} boundaries."
        )
    if totals.hops > limits.hop_health:
        notes["hop_health"] = f"These are the worst {limits.hop_health:,} of {totals.hops:,} hops."
    if of_hops > limits.hops:
        notes["hops"] = f"These are the worst {limits.hops:,} of {of_hops:,} hops with a result."
    if any(hop.results > len(hop.points) for hop in hops):
        notes["points"] = (
            f"A hop with over {limits.points_per_hop:,} results shows an even spread of them, "
            "and those furthest over budget."
        )
    if trend.stride > 1:
        notes["trend"] = f"Each mark is the worst of {trend.stride:,} results in a row."
    return notes
