"""Working out a run's figures, which a store keeps with its findings and adds up for reports."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import lru_cache

from handspan.analyzers.economics.accounts import accounts_of
from handspan.analyzers.engine.catalog import rule_or_default
from handspan.analyzers.engine.findings import rank_of
from handspan.analyzers.engine.rule import CONCERNS
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.declarations import breaches
from handspan.config.settings import NEAR_LIMIT_TOKENS, Settings
from handspan.model.records import SEVERITIES, Boundary, Finding
from handspan.model.run_records import RunRecords
from handspan.model.spans import is_unjudged
from handspan.payloads.names import plain_name
from handspan.store.faults import fault_number
from handspan.store.figure_sums import Harms
from handspan.store.figures import (
    NOWHERE,
    Crossing,
    Hit,
    Loss,
    RunFigures,
    Standing,
    hop_number,
    run_figures,
)

BAND = (NEAR_LIMIT_TOKENS, Settings().budget)
"""The sizes that are near the default budget."""
HARMS = Harms(went_wrong=len(SEVERITIES) + 1, none=len(CONCERNS) * len(SEVERITIES) + 1)
"""An agent that did not end well ranks after lost values and errors of size."""
_LARGEST_BUDGET = 2**62
_NO_NAMES: Set[str] = frozenset()


def figures_of(records: RunRecords, run: RunView, findings: Sequence[Finding]) -> RunFigures:
    """`run` is the view of `records`, and `findings` are those that are kept of it."""
    breached: dict[str, set[str]] = defaultdict(set)
    # One finding may stand for several breaches. Looking for them opens the run's text.
    if any(map(_is_loss, findings)) or any(b.missing or b.lost for b in run.boundaries):
        for breach in run.derived(breaches):
            breached[breach.boundary.boundary_id].add(plain_name(breach.name))
    crossings = [
        crossing_of(boundary, run, place, breached.get(boundary.boundary_id, _NO_NAMES))
        for place, boundary in enumerate(run.boundaries)
    ]
    hits = list(_hits(run, findings, crossings, breached)) if findings else []
    name = next((r.run.name for r in (*run.boundaries, *run.model_calls) if r.run.name), None)
    return run_figures(records.run_id, records.start_ns, name, (crossings, hits, *accounts_of(run)))


def crossing_of(
    boundary: Boundary, run: RunView, place: int = NOWHERE, breached: Set[str] = _NO_NAMES
) -> Crossing:
    briefing, result, contract = boundary.briefing, boundary.result, run.contract(boundary)
    budget = run.settings.budget_for(contract) if run.is_handed_on(boundary) else 0
    standing = _standing(result.tokens, budget) if result and boundary.status == "ok" else None
    declared = _declared(contract.requires, contract.keeps if standing else None)
    return Crossing(
        place,
        boundary.span_id,
        boundary.kind,
        boundary.sender,
        boundary.agent,
        hop_number(boundary.sender, boundary.agent),
        boundary.status,
        "unjudged" if is_unjudged(boundary) else boundary.status,
        boundary.end_ns is None,
        boundary.source,
        boundary.start_ns if boundary.timed else None,
        boundary.duration_ms,
        briefing.tokens if briefing else None,
        result.tokens if result else None,
        result.shape if result else None,
        min(budget, _LARGEST_BUDGET),
        standing or "",
        len(declared),
        len(declared - breached if breached else declared),
        bool(breached),
    )


def _standing(tokens: int, budget: int) -> Standing:
    if not budget:
        return "answer"
    if tokens > budget:
        return "over"
    # "Near" is the same share of any budget as `BAND` is of the default one.
    return "near" if tokens * BAND[1] >= budget * BAND[0] else "within"


@lru_cache(maxsize=1024)
def _declared(requires: tuple[str, ...] | None, keeps: tuple[str, ...] | None) -> frozenset[str]:
    return frozenset(map(plain_name, (*(requires or ()), *(keeps or ()))))


def _hits(
    run: RunView,
    findings: Sequence[Finding],
    crossings: Sequence[Crossing],
    breached: Mapping[str, Set[str]],
) -> Iterator[Hit]:
    by_id = {crossing.boundary_id: crossing for crossing in crossings}
    for finding in findings:
        at, loser = by_id.get(finding.boundary_id), None
        loss: Loss = ""
        field = ""
        if at and _is_loss(finding):
            field, contract = (
                plain_name(finding.field or ""),
                run.contract(run.by_id[at.boundary_id]),
            )
            if field not in _declared(contract.requires, contract.keeps if at.standing else None):
                loss = "other"
            else:
                loss = "breached" if field in breached.get(at.boundary_id, ()) else "declared"
            loser = _loser(finding, at, by_id)
        yield Hit(
            *((at.place, at.hop) if at else (NOWHERE, NOWHERE)),
            finding.sender,
            finding.agent,
            fault_number(finding),
            _harm(finding),
            loss,
            field,
            *((loser.place, loser.hop) if loser else (NOWHERE, NOWHERE)),
        )


def _is_loss(finding: Finding) -> bool:
    """Whether a field was lost on this hop. An overwritten one was lost from shared state."""
    return rule_or_default(finding.rule).loss in ("dropped", "changed")


def _loser(finding: Finding, at: Crossing, by_id: Mapping[str, Crossing]) -> Crossing | None:
    """The earlier boundary that dropped the field, if the finding's `source` points at that one."""
    is_dropped = rule_or_default(finding.rule).loss == "dropped"
    holder = by_id.get(finding.related_id or "") if is_dropped else None
    return holder if holder and at.source != finding.source == holder.source else None


def _harm(finding: Finding) -> int:
    """Its place in the order of findings, as a number that leaves `HARMS.went_wrong` free."""
    concern, severity = rank_of(finding.rule, finding.severity)
    place = concern * len(SEVERITIES) + severity
    return place + (place >= HARMS.went_wrong)
