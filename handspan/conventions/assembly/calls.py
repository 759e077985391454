"""Model calls, each once, however many tracers and layers reported it."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace

from handspan.conventions.assembly.agents import Agent, Owners
from handspan.conventions.assembly.tree import Node, SpansByTime
from handspan.conventions.history import Histories, HistoryWriter
from handspan.conventions.prices import priced
from handspan.model import attributes as attr
from handspan.model.message_list import Request
from handspan.model.records import GAP, Earlier, ModelCall, span_id_from
from handspan.model.stop_reasons import EARLY_STOPS

_USAGE = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
_SHARED = (*_USAGE, "model", "provider", "stop_reason", "result")


def calls_of(nodes: list[Node], owners: Owners) -> list[Node]:
    """Returns the spans that become model calls, and adds each to its agent's `calls`."""
    calls = sorted(_without_twins(_innermost(nodes)), key=lambda node: node.order)
    for call in calls:
        if agent := owners[call]:
            agent.calls.append(call)
    return calls + _totals(nodes, owners)


def _innermost(nodes: list[Node]) -> list[Node]:
    """Returns the innermost model spans. An outer one is the same call, or the sum of several."""
    models = [node for node in nodes if node.foreign.role == "model"]
    inside = Counter(node.above for node in models)
    calls = []
    for node in models:
        if inside[node] and not node.is_own:
            continue
        outer = node.above
        while outer and outer.foreign.role == "model" and inside[outer] == 1 and not outer.is_own:
            _fill(node, outer)
            outer = outer.above
        if node.is_own or not (outer and outer.is_own and outer.foreign.role == "model"):
            calls.append(node)
    return calls


def _fill(kept: Node, other: Node) -> None:
    inner, outer = kept.foreign, other.foreign
    told = (kept.told_by or kept).foreign
    if (outer.request is not None, not outer.unseen) > (told.request is not None, not told.unseen):
        # What one of them knows to be on the server holds for both.
        outer.unseen += tuple(
            kind for kind in told.unseen if kind not in ("content", "instructions")
        )
        kept.told_by = other
    for member in _SHARED:
        if getattr(inner, member) is None:
            setattr(inner, member, getattr(outer, member))
    inner.facts = outer.facts | inner.facts
    if inner.briefing is None:
        inner.briefing, inner.is_history = outer.briefing, outer.is_history


def _without_twins(calls: list[Node]) -> list[Node]:
    """Drops duplicates where two tracers report one call, matching them by time and usage."""
    foreign = [call for call in calls if not call.is_own]
    if len({(call.is_own, call.foreign.tracer) for call in calls}) < 2:
        return foreign
    timeline = SpansByTime((_usage(call), call) for call in calls)
    paired: set[Node] = set()
    kept = []
    # The one inside an agent is kept, since it knows whose call it was.
    for call in sorted(calls, key=lambda call: (not call.is_own, call.above is None, call.order)):
        if call in paired:
            continue
        paired.add(call)
        tracers = {call.foreign.tracer} if not call.is_own else set()
        for twin in timeline.alongside(_usage(call), call):
            if not twin.is_own and twin not in paired and twin.foreign.tracer not in tracers:
                tracers.add(twin.foreign.tracer)
                paired.add(twin)
                _fill(call, twin)
        if not call.is_own:
            kept.append(call)
    return kept


def _usage(call: Node) -> tuple[int | None, int | None]:
    return call.foreign.input_tokens, call.foreign.output_tokens


def _totals(nodes: list[Node], owners: Owners) -> list[Node]:
    """Makes a model call of an agent's total usage, when nothing inside it reports usage."""
    if any(node.foreign.role == "model" and (node.is_own or not node.above) for node in nodes):
        return []
    counted: set[Node | None] = set()
    totals = []
    for node in reversed(nodes):
        # A cut-off reply is worth a model call too, even without usage.
        tells = _usage(node) != (None, None) or node.foreign.stop_reason in EARLY_STOPS
        has_calls = (owner := owners[node]) is not None and bool(owner.calls)
        if node.foreign.role == "agent" and tells and node not in counted and not has_calls:
            span_id = span_id_from(node.span.span_id, "usage")
            span = replace(node.span, span_id=span_id, parent_span_id=node.span.span_id)
            totals.append(total := Node(span, node.foreign, node.run))
            owners[total] = owners[node]
        if tells or node.foreign.role == "model" or node in counted:
            counted.add(node.above)
    return totals


def model_calls(calls: list[Node], nodes: list[Node], owners: Owners) -> list[ModelCall]:
    made = {node: _model_call(node, owners[node]) for node in sorted(calls, key=lambda n: n.order)}
    is_fit = _point_back(made)
    requests = {node: node.foreign.request for node in made} if is_fit else _planned(made, nodes)
    told = {node: (node.told_by or node).foreign for node in made}
    return [
        replace(call, request=requests[node], reply=told[node].reply, unseen=told[node].unseen)
        for node, call in made.items()
    ]


def _point_back(made: dict[Node, ModelCall]) -> bool:
    """Whether the requests, as their spans arrived, cite only earlier calls of their own runs."""
    runs: dict[str, str] = {}
    for node, call in made.items():
        cited = (e.span_id for e in node.foreign.request or () if isinstance(e, Earlier))
        if node.told_by or node.is_joined:
            return False
        if any(runs.get(span_id) != call.run.run_id for span_id in cited):
            return False
        runs[call.span_id] = call.run.run_id
    return True


def _planned(made: dict[Node, ModelCall], nodes: list[Node]) -> dict[Node, Request | None]:
    """Rebuilds the requests so that each message is stored in the first call of its run with it."""
    spans = {n.span.span_id: (*(n.foreign.request or ()), *n.foreign.reply) for n in nodes}
    histories = Histories(spans)
    writers: dict[str, HistoryWriter] = defaultdict(HistoryWriter)
    requests = {}
    for node, call in made.items():
        told = node.told_by or node
        messages, reply = histories.of(told.span.span_id), told.foreign.reply
        asked = messages[: len(messages) - len(reply)]
        keys = (list(map(id, side)) for side in (asked, reply))
        plan = writers[call.run.run_id].plan(call.span_id, *keys)
        requests[node] = tuple(asked[e] or GAP if isinstance(e, int) else e for e in plan) or None
    return requests


def _model_call(node: Node, agent: Agent | None) -> ModelCall:
    foreign, usage = node.foreign, node.foreign.usage
    known = {
        **usage.facts(),
        attr.STATUS: foreign.failed and "error",
        attr.ERROR_TYPE: foreign.error_type,
        attr.TOTAL: foreign.role == "agent",
    }
    call = ModelCall(
        **node.place(),
        end_ns=node.span.end_ns,
        facts=foreign.facts | node.facts(known),
        boundary_id=agent.boundary_id if agent else None,
        model=foreign.model,
        provider=foreign.provider,
        **usage.totals(),
        stop_reason=foreign.stop_reason,
    )
    return priced(call)
