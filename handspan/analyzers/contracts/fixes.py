"""The terms that would have caught many findings, each tried on the store's healthy runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from handspan.analyzers.contracts.as_toml import Entry
from handspan.analyzers.contracts.from_finding import Alarms, Proposal, alarms_in, for_finding
from handspan.analyzers.contracts.trial import VALUE_RULES, Clause
from handspan.analyzers.engine.catalog import rule_or_default
from handspan.analyzers.engine.checking import view_of
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.engine.selection import RunSelector
from handspan.model.records import Boundary, Finding
from handspan.store import Selection

_ALIKE = 20
"""How many of the newest findings of one rule, agent and field are tried."""
_HEALTHY_RUNS = 50


@dataclass(slots=True)
class Fixes:
    entries: list[Entry] = field(default_factory=list)
    calls: list[Boundary] = field(default_factory=list)
    """One of each agent that has an entry, for what its code declares."""
    uncaught: Counter[str] = field(default_factory=Counter)
    """The findings that gave no term, by their rule and agent."""
    untried: int = 0
    doubtful: list[Proposal] = field(default_factory=list)
    """Those that fire in healthy runs, or would for another request."""


def is_fault(finding: Finding) -> bool:
    """Whether it says that a value or work went wrong. A note counts only for a lost value."""
    if finding.rule in VALUE_RULES:
        return True
    return finding.severity != "info" and rule_or_default(finding.rule).concern == "value"


def views_of(source: RunSelector, run_ids: Sequence[str]) -> Iterator[RunView]:
    for records in source.store.records(list(run_ids)) if run_ids else ():
        with view_of(source.store.path, records, source.settings) as view:
            yield view


def fixes_for(source: RunSelector, findings: Sequence[Finding], agent: str | None = None) -> Fixes:
    """`findings` are oldest first. With `agent`, the terms for other agents are left out."""
    fixes, alike = Fixes(), Counter[tuple[str, str, str | None]]()
    by_run: dict[str, list[Finding]] = defaultdict(list)
    for finding in (f for f in reversed(findings) if f.rule in VALUE_RULES):
        alike[sort := (finding.rule, finding.agent, finding.field)] += 1
        if alike[sort] <= _ALIKE:
            by_run[finding.run_id].append(finding)
        else:
            fixes.untried += 1
    if not by_run:
        return fixes
    alarms = healthy_alarms(source)
    caught: dict[Proposal, Counter[str]] = defaultdict(Counter)
    calls: dict[str, Boundary] = {}
    for run in views_of(source, list(by_run)):
        for finding in by_run[run.boundaries[0].run.run_id] if run.boundaries else ():
            if (proposal := for_finding(run, finding, alarms)) is None:
                fixes.uncaught[f"{finding.rule} at {finding.agent}"] += 1
            elif agent in (None, proposal.agent):
                caught[proposal][finding.rule] += 1
                calls[proposal.agent] = next(b for b in run.boundaries if b.agent == proposal.agent)
    fixes.doubtful = [
        p for p in caught if p.alarms or (p.quotes_the_run and p.option == "requires")
    ]
    fixes.calls = list(calls.values())
    fixes.entries = [
        Entry(Clause(proposal.agent, proposal.option, term), _why(proposal, rules))
        for proposal, rules in caught.items()
        for term in proposal.terms
    ]
    return fixes


def healthy_alarms(source: RunSelector) -> Alarms:
    """The `alarms` for `for_finding`, from each agent's newest stored runs that have no fault."""
    faulty = {f.run_id for f in source.store.each_finding(None) if is_fault(f)}
    by_agent: dict[str, Alarms] = {}

    def alarms(clauses: Sequence[Clause]) -> Counter[Clause]:
        raised: Counter[Clause] = Counter()
        for agent in dict.fromkeys(clause.agent for clause in clauses):
            if agent not in by_agent:
                runs = source.store.runs(Selection(agent=agent))
                healthy = [run.run_id for run in runs if run.run_id not in faulty]
                by_agent[agent] = alarms_in(list(views_of(source, healthy[-_HEALTHY_RUNS:])))
                source.store.release()
            raised += by_agent[agent]([clause for clause in clauses if clause.agent == agent])
        return raised

    return alarms


def _why(proposal: Proposal, rules: Counter[str]) -> str:
    why = f"Catches {', '.join(f'{count:,} {rule}' for rule, count in rules.items())}."
    if proposal.quotes_the_run:
        why += " It quotes the run" + (
            "." if proposal.option == "keeps" else ", for every briefing."
        )
    if alarms := proposal.alarms:
        why += f" It also fires in {alarms:,} run{'s' * (alarms > 1)} with no finding."
    return why
