"""How much of other agents' results a briefing holds."""

import heapq

from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.feeds import Feeds, said_to_carry
from handspan.analyzers.lineage.server_history import NO_HISTORY, History, histories_on_server
from handspan.analyzers.lineage.shingles import Pieces
from handspan.model import attributes as attr
from handspan.model.records import Boundary

_FOLLOWED = 40
_LEEWAY = 1.3
"""A result may take fewer tokens in a briefing than it did as JSON."""


def results_held(run: RunView, step: Boundary, before: dict[str, float]) -> dict[str, float]:
    """The tokens of each other agent's result that the step is sent, by boundary id.

    They are in its briefing, or in a history on the provider's server. `before` is what this gave
    for the agent's previous step.
    """
    held = _in_briefing(run, step, before)
    if kept := server_history(run, step).results:
        return {id_: n for id_, n in kept.items() if run.by_id[id_].agent != step.agent} | held
    return held


def tokens_briefed(run: RunView, step: Boundary) -> int:
    """The size of its briefing, with the history that the provider's server puts before it."""
    return (step.briefing.tokens if step.briefing else 0) + server_history(run, step).tokens


def server_history(run: RunView, step: Boundary) -> History:
    return run.derived(_histories).get(step.boundary_id, NO_HISTORY)


def _histories(run: RunView) -> dict[str, History]:
    return histories_on_server(run, lambda step: _in_briefing(run, step, {}))


def _in_briefing(run: RunView, step: Boundary, before: dict[str, float]) -> dict[str, float]:
    if step.facts.get(attr.INFERRED):
        sources = said_to_carry(run, step)
        return {s.boundary_id: s.result.tokens * share for s, share in sources if s.result}
    if run.derived(_answering) <= {step.agent}:
        return {}
    return run.settled("results held", step, lambda: _matched(run, step, before), before)


def _matched(run: RunView, step: Boundary, before: dict[str, float]) -> dict[str, float]:
    if (briefing := run.briefing(step)) is None:
        return {}
    # `Feeds` names the likeliest sources only, which in a long history are the latest.
    known = (run.by_id[id_] for id_ in heapq.nlargest(_FOLLOWED, before, key=before.__getitem__))
    feeders = {feeder.boundary_id: feeder for feeder in run.derived(Feeds).feeders(step)}
    into = briefing.derived(Pieces)
    fresh = {value for feeder in feeders.values() for value in _values(run, feeder)}
    room = step.briefing.tokens * _LEEWAY if step.briefing else 0
    held: dict[str, float] = {}
    for id_, source in (feeders | {b.boundary_id: b for b in known}).items():
        if source.agent == step.agent or not source.result:
            continue
        values = _values(run, source)
        tokens = source.result.tokens * _share(values, into)
        if id_ not in feeders:
            # What it has in common with a newer result is no sign that it is there too.
            own = [value for value in values if value not in fresh]
            if _share(own or values, into) < 0.5 or tokens > room:
                continue
        held[id_] = tokens
        room -= tokens
    return held


def _answering(run: RunView) -> set[str]:
    return {boundary.agent for boundary in run.boundaries if boundary.result}


def _values(run: RunView, source: Boundary) -> list[str]:
    result = run.result(source)
    return [value for _, value in result.derived(Pieces).sample] if result else []


def _share(values: list[str], into: Pieces) -> float:
    return sum(len(value) for value in values if into.holds(value)) / max(sum(map(len, values)), 1)
