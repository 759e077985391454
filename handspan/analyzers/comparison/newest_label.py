"""The findings of earlier runs that the newest label does not have, though their hop ran."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from handspan.analyzers.comparison.unreviewed import of_rules_alone
from handspan.analyzers.engine.baseline import FaultKey, baseline_of
from handspan.analyzers.engine.catalog import rule_or_default
from handspan.analyzers.engine.checking import view_of
from handspan.analyzers.engine.findings import Findings
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.engine.selection import RunSelector
from handspan.analyzers.lineage.graph import Graph
from handspan.analyzers.lineage.hops import sender_of
from handspan.analyzers.lineage.survival import Legibility, legibility
from handspan.model.records import Boundary, Finding, Severity
from handspan.store import Selection
from handspan.store.faults import Group

_RUNS_PER_READ = 1000
_SEARCHED_RUNS = 200


@dataclass(frozen=True, slots=True)
class AbsentFinding:
    rule: str
    severity: Severity
    sender: str
    agent: str
    field: str | None


@dataclass(frozen=True, slots=True)
class Absent:
    label: str
    runs: int
    """Those of the label."""
    findings: list[AbsentFinding]


def absent_from_newest_label(
    selector: RunSelector, selection: Selection, findings: Findings, groups: Sequence[Group]
) -> Absent | None:
    """Of `groups`, in their order. None if there is none, or the newest run has no label.

    `findings` are all those of the selected runs. A reviewer's are never called absent, since the
    newest runs may not have been reviewed.
    """
    groups = [group for group in groups if group.worst.reader is None]
    if not groups or selection.label is not None:
        return None
    newest = selector.store.runs(replace(selection, run=selection.run or "last"))
    if not newest or (label := newest[-1].label) is None:
        return None
    run_ids = [run.run_id for run in selector.store.runs(replace(selection, label=label))]
    under_label = set(run_ids)
    earlier = [group.worst for group in groups if group.last_run_id not in under_label]
    present = _faults_of(selector, findings, run_ids) if earlier else set()
    unseen = [f for f in earlier if not _is_among(FaultKey.of(f), present)]
    gone = _put_to_the_test(selector, unseen, run_ids[-_SEARCHED_RUNS:]) if unseen else []
    severities = baseline_of(gone)
    listed = [
        AbsentFinding(fault.rule, severities[fault], fault.sender, fault.agent, fault.field or None)
        for fault in dict.fromkeys(map(FaultKey.of, gone))
    ]
    return Absent(label, len(run_ids), listed) if listed else None


def _faults_of(selector: RunSelector, findings: Findings, run_ids: Sequence[str]) -> set[FaultKey]:
    """Those that `check` shows for the runs, and those of rules that a reviewer's replaced."""
    faults: set[FaultKey] = set()
    for at in range(0, len(run_ids), _RUNS_PER_READ):
        shown = list(findings.of(run_ids[at : at + _RUNS_PER_READ]))
        faults.update(map(FaultKey.of, (*shown, *of_rules_alone(selector, shown))))
    return faults


def _is_among(fault: FaultKey, present: Collection[FaultKey]) -> bool:
    """A finding that a contract moved to the next hop is not mended, nor a loss now a miscopy."""
    return fault in present or any(
        other.field == fault.field
        and (other.agent in (fault.agent, fault.sender) or other.sender == fault.agent)
        and rule_or_default(other.rule).concern == rule_or_default(fault.rule).concern
        for other in (present if fault.field else ())
    )


def _put_to_the_test(
    selector: RunSelector, findings: list[Finding], run_ids: Sequence[str]
) -> list[Finding]:
    """Those whose hop ended well in one of the runs, with as much to read as when it was found."""
    needs = dict.fromkeys(findings, Legibility.PARTIAL)
    of_values = [f for f in findings if rule_or_default(f.rule).concern == "value"]
    for run in _views(selector, list({finding.run_id for finding in of_values})):
        for finding in of_values:
            boundary = run.by_id.get(finding.boundary_id)
            if boundary and boundary.run.run_id == finding.run_id:
                needs[finding] = legibility(run, boundary)
    for run in _views(selector, run_ids):
        needs = {
            finding: need
            for finding, need in needs.items()
            if not any(legibility(run, b) >= need for b in _at_hop(run, finding))
        }
        if not needs:
            break
    return [finding for finding in findings if finding not in needs]


def _views(selector: RunSelector, run_ids: Sequence[str]) -> Iterator[RunView]:
    for records in selector.store.records(run_ids) if run_ids else ():
        with view_of(selector.store.path, records, selector.settings) as run:
            yield run


def _at_hop(run: RunView, finding: Finding) -> Iterable[Boundary]:
    """A finding's sender is its agent's caller, or an agent whose result led to that call."""
    ended = [b for b in run.boundaries if b.agent == finding.agent and b.status == "ok"]
    yield from (b for b in ended if finding.sender in (b.sender, sender_of(run, b)))
    graph = run.derived(Graph)
    for party in graph.parties.values() if ended else ():
        if party.name == finding.sender:
            later = {each.boundary.boundary_id for each in graph.downstream(party, inside=True)}
            yield from (boundary for boundary in ended if boundary.boundary_id in later)
