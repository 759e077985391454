"""The values and constraints of a run's request, each with its path."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.constraints import (
    ConstraintFate,
    Reach,
    constraint_fates,
    stated_constraints,
)
from handspan.analyzers.lineage.following import Path, path_of
from handspan.analyzers.lineage.graph import Graph, Value
from handspan.analyzers.lineage.hops import Hop, State, sender_of
from handspan.analyzers.review.verdict import reviewed_faults
from handspan.payloads.search.constraints import Constraint
from handspan.payloads.search.mentions import Mention, Mentions
from handspan.payloads.search.values import canonical

_STATES: dict[Reach, State] = {"reached": "kept", "not reached": "absent", "unknown": "unknown"}


def request_values(run: RunView) -> list[Value]:
    """In the order in which they stand, each once."""
    if not run.boundaries:
        return []
    request = run.derived(Graph).party(run.boundaries[0]).briefing.mentions
    # A small number with no unit turns up anywhere by chance.
    telling = (m for m in request.claims if m.kind != "number" or m.number >= 10)
    limits = {c.bound.key for c in run.derived(stated_constraints) if c.bound}
    found: dict[Hashable, Value] = {}
    for mention in telling:
        # A limit's figure is followed with its constraint, unless it has a fault of its own.
        if mention.key not in limits or _has_a_fault(run, Value.mentioned(mention)):
            found.setdefault(mention.key, Value.mentioned(mention))
    for _, fault in run.derived(reviewed_faults):
        subject = fault.subject
        is_asked = subject.is_in(run.briefing(run.boundaries[0]))
        if is_asked and not any(v.is_spelling_of(subject.mention) for v in found.values()):
            found.setdefault(subject.spelling, subject)
    return list(found.values())


def _has_a_fault(run: RunView, value: Value) -> bool:
    path = path_of(run, value)
    return path is not None and path.evidence is not None


def request_paths(run: RunView, values: list[Value]) -> Iterator[Path]:
    """Those of the values, and then those of the constraints."""
    yield from filter(None, (path_of(run, value) for value in values))
    reviewed = [f.value for _, f in run.derived(reviewed_faults) if f.kind == "lost-constraint"]
    for fate in run.derived(constraint_fates):
        # One that a reviewer found lost is among the values, in the reviewer's choice of words.
        if not any(
            fate.constraint.text in words or words in fate.constraint.text for words in reviewed
        ):
            yield _constraint_path(run, fate)


def _constraint_path(run: RunView, fate: ConstraintFate) -> Path:
    first = run.boundaries[0]
    path = Path(first.run.run_id, fate.constraint.text, first.agent, kind="constraint")
    for party, reach, sentence in fate.arrivals:
        boundary = party.boundary
        place = boundary.boundary_id, sender_of(run, boundary), boundary.agent
        hop = Hop(*place, _STATES[reach], boundary.source, reach == "reached", in_result=False)
        hop.quote = sentence
        path.hops.append(hop)
    for figure in _figures(fate.constraint):
        _mark_figure(run, path, fate, Value.mentioned(figure))
    if fate.loss:
        path.end_with(fate.loss)
        path.evidence = "consequence"
    return path


def _figures(constraint: Constraint) -> list[Mention]:
    return [constraint.bound] if constraint.bound else Mentions(constraint.text).claims


def _mark_figure(run: RunView, path: Path, fate: ConstraintFate, figure: Value) -> None:
    """A constraint's words may reach an agent without its figure, or with another in its place."""
    arrivals = zip(fate.arrivals, path.hops, strict=True)
    without = [(it.party, hop) for it, hop in arrivals if not it.party.was_given(figure)]
    own = path_of(run, figure) if without else None
    rivals = (hop.changed_to for hop in own.hops) if own else ()
    became = next((rival for rival in rivals if rival is not None), None)
    for party, hop in without:
        if own and became is not None and party.was_given(Value(became, canonical(became)).typed()):
            hop.state, hop.changed_to, hop.in_briefing = "changed", became, False
            if path.lost_in is None:
                path.lost_at, path.lost_in = own.lost_at, hop.boundary_id
                path.evidence, path.reader = own.evidence, own.reader
        elif hop.state == "kept":
            # The other figure may be a fair total or conversion, or a mistake.
            hop.state, hop.in_briefing = "unknown", False
