"""Which briefings and results were sent in which model calls of a run, and what that cost."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handspan.analyzers.economics.figures import NOTHING, UNKNOWN, Estimate
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.containment import results_held, server_history, tokens_briefed
from handspan.conventions.prices import prices_of
from handspan.model import attributes as attr
from handspan.model.records import TOP_SENDER, Boundary, ModelCall
from handspan.model.usage import Usage

_MILLION = 10**6
_COMPACTED_BELOW = 0.9
"""Input shrinks a little when a provider strips old reasoning, and that loses no result."""
_SLACK = 0.8
"""A provider's token count may be as low as this share of ours."""
_CONVERSATIONS = ("delegation", "handoff")
"""Every call of these repeats the briefing. A function or node builds requests as it likes."""


class Rates(NamedTuple):
    """Dollars a token."""

    uncached: float
    cached: float
    output: float


def rates_of(call: ModelCall) -> Rates | None:
    """None when the call has no price, or its model has no list to split that price by."""
    size, cached, output = call.input_tokens, call.cached_tokens or 0, call.output_tokens
    if call.cost_usd is None or not size or output is None or not (prices := prices_of(call)):
        return None
    rates = prices.rates(Usage.of(call).input or size)
    per_cached, per_output = rates.cache_read / _MILLION, rates.output / _MILLION
    # The surcharge for cache writes is part of the remainder.
    left = call.cost_usd - prices.per_request - cached * per_cached - output * per_output
    per_uncached = max(left, 0.0) / (size - cached) if size > cached else per_cached
    return Rates(per_uncached, per_cached, per_output)


class Item(NamedTuple):
    """A result, or the rest of a briefing, as it enters a context."""

    source_id: str | None
    tokens: int
    seen: int = 0
    """How many of those tokens the same agent was sent in an earlier briefing."""
    lasts: bool = True
    """False when later calls are not known to repeat it."""


class _Meter(NamedTuple):
    """The running cost of a token that is sent in every call. A period is a difference of two."""

    calls: int = 0
    unpriced: int = 0
    usd: float = 0.0

    def after(self, rate: float | None) -> _Meter:
        return _Meter(self.calls + 1, self.unpriced + (rate is None), self.usd + (rate or 0.0))


class ContextWindow:
    """One agent's context over its model calls. Give it those that report their input, in order."""

    def __init__(self) -> None:
        self.handoff = NOTHING
        self.last_input = 0
        self._resent: list[tuple[str, Estimate]] = []
        self._held: list[tuple[Item, _Meter]] = []
        self._held_tokens = 0
        self._meter = _Meter()

    def read(self, call: ModelCall, arrivals: list[Item]) -> None:
        usage = Usage.of(call)  # The tokens of a compaction are billed, and are not in the context.
        size = usage.input or 0
        if size < self.last_input * _COMPACTED_BELOW or size < self._held_tokens:
            self._empty()
        room, admitted = size - self._held_tokens, []
        for item in arrivals:
            if item.tokens <= room:
                room -= item.tokens
                admitted.append(item)
        new = sum(item.tokens - item.seen for item in admitted)
        rates, cached = rates_of(call), usage.cached or 0
        old_rate = _old_rate(rates, cached, min(self.last_input or size, size - new))
        new_rate = _new_rate(rates, size - cached, new)
        self.handoff += priced(new, new_rate) + priced(size - room - new, old_rate)
        self._meter = self._meter.after(old_rate)
        for item in admitted:
            if item.source_id and item.seen:
                self._resent.append((item.source_id, priced(item.seen, old_rate)))
            if item.lasts:
                self._held.append((item, self._meter))
                self._held_tokens += item.tokens
        self.last_input = size

    def write(self, call: ModelCall, tokens: int) -> None:
        """The call's output holds that many tokens of briefings or a result."""
        rates = rates_of(call)
        self.handoff += priced(min(tokens, call.output_tokens or 0), rates and rates.output)

    def resent(self) -> Iterator[tuple[str, Estimate]]:
        """What was paid again, with the boundary whose result it was. This ends the context."""
        self._empty()
        yield from self._resent

    def _empty(self) -> None:
        now = self._meter
        for (source_id, tokens, *_), then in self._held:
            calls, unpriced = now.calls - then.calls, now.unpriced - then.unpriced
            if source_id and calls:
                usd = tokens * (now.usd - then.usd) if calls > unpriced else None
                self._resent.append((source_id, Estimate(tokens * calls, usd, tokens * unpriced)))
        self._held, self._held_tokens = [], 0


def priced(tokens: int, rate: float | None) -> Estimate:
    if not tokens:
        return NOTHING
    return Estimate(tokens, None, tokens) if rate is None else Estimate(tokens, tokens * rate)


def _old_rate(rates: Rates | None, cached: int, old: int) -> float | None:
    """A cache holds the start of the input, which is the part that was sent before."""
    if rates is None:
        return None
    hit = min(cached / old, 1.0) if old else 0.0
    return hit * rates.cached + (1 - hit) * rates.uncached


def _new_rate(rates: Rates | None, uncached: int, new: int) -> float | None:
    if rates is None:
        return None
    missed = min(max(uncached, 0) / new, 1.0) if new else 0.0
    return missed * rates.uncached + (1 - missed) * rates.cached


class Traffic:
    """`resent` and `handoff` are keyed by boundary id, with None for calls outside any boundary."""

    def __init__(self, run: RunView) -> None:
        self.resent: dict[str | None, Estimate] = defaultdict(lambda: NOTHING)
        """Under the boundary whose result was paid for again."""
        self.handoff: dict[str | None, Estimate] = defaultdict(Estimate)
        """Under the boundary whose calls paid."""
        self._run = run
        self._briefed: dict[tuple[str | None, str], dict[str, float]] = defaultdict(dict)
        self._unpriced: Counter[str | None] = Counter()
        """Added up as plain numbers, since a chat sends every result again at every turn."""
        for boundary in run.boundaries:
            if attr.IN_CHAT in boundary.facts:
                # Any speaker may have been sent any part of the chat, and logs do not say which.
                self.resent[boundary.boundary_id] = self.handoff[boundary.boundary_id] = UNKNOWN
            else:
                self._follow(boundary, run.calls_of(boundary), run.children(boundary))
        sessions = [c for c in run.model_calls if not (c.boundary_id or attr.SIDE_AGENT in c.facts)]
        self._follow(None, sessions, [b for b in run.boundaries if _is_the_sessions(b)])
        for source_id, tokens in self._unpriced.items():
            self.resent[source_id] += priced(tokens, None)

    def _follow(
        self, owner: Boundary | None, made: Sequence[ModelCall], children: Sequence[Boundary]
    ) -> None:
        calls = sorted((c for c in made if c.input_tokens), key=lambda call: call.start_ns)
        if not calls:
            self._without_usage(owner, made, children)
            return
        starts = [call.start_ns for call in calls]
        arrivals: dict[int, list[Item]] = defaultdict(list)
        written: Counter[int] = Counter()
        unplaced = NOTHING
        if owner and owner.kind != "entry":
            at, items = self._briefing(owner, calls)
            arrivals[at] += items
            if not items and owner.kind in _CONVERSATIONS:
                unplaced = UNKNOWN
            if owner.kind == "delegation" and owner.result:
                written[len(calls) - 1] += owner.result.tokens
        for child in children:
            if child.kind == "delegation" and child.briefing:
                written[bisect_right(starts, child.start_ns) - 1] += child.briefing.tokens
            if child.end_ns is not None and (tokens := _received(child)):
                at = max(bisect_left(starts, child.end_ns), bisect_right(starts, child.start_ns))
                if child.kind == "delegation" or _made_room(child, calls, at):
                    arrivals[at].append(Item(child.boundary_id, tokens))
        context = ContextWindow()
        for at, call in enumerate(calls):
            context.read(call, arrivals[at])
            if written[at]:
                context.write(call, written[at])
        self.handoff[owner.boundary_id if owner else None] = context.handoff + unplaced
        for source_id, again in context.resent():
            self.resent[source_id] += again

    def _without_usage(
        self, owner: Boundary | None, made: Sequence[ModelCall], children: Sequence[Boundary]
    ) -> None:
        for child in children:
            if child.kind == "delegation" and _received(child):
                self.resent[child.boundary_id] += UNKNOWN
        if owner and made:
            self.handoff[owner.boundary_id] = UNKNOWN
        # Where other agents' calls were recorded, one with none is plain code, and pays nothing.
        if owner and (made or (owner.kind == "call" and not self._run.model_calls)):
            for item in self._carried(owner):
                self._unpriced[item.source_id] += item.seen

    def _briefing(self, owner: Boundary, calls: Sequence[ModelCall]) -> tuple[int, list[Item]]:
        """The first call that has room for the briefing, or else for the results in it."""
        carried = self._carried(owner)
        results = sum(item.tokens for item in carried)
        whole: int = owner.facts.get(attr.SERVER_TOKENS) or tokens_briefed(self._run, owner)
        lasts = owner.kind in _CONVERSATIONS
        for size in filter(None, (whole, results)):
            for at, call in enumerate(calls):
                if (sent := min(size, call.input_tokens or 0)) >= size * _SLACK:
                    scale = min(sent / results, 1.0) if results else 1.0
                    items = [
                        Item(i.source_id, int(i.tokens * scale), int(i.seen * scale), lasts)
                        for i in carried
                    ]
                    rest = sent - sum(item.tokens for item in items)
                    return at, [*items, Item(None, rest, lasts=lasts)]
        return 0, []

    def _carried(self, reader: Boundary) -> list[Item]:
        """Ask once for each boundary, in order."""
        if reader.kind == "entry" or reader.briefing is None:
            return []
        place = reader.parent_id, reader.agent
        is_unread = self._run.settled("unread", reader, lambda: not self._run.briefing(reader))
        is_blind = is_unread and not reader.facts.get(attr.INFERRED)
        is_lost = place in self._briefed and (is_blind or reader.briefing.cut)
        if is_lost or not server_history(self._run, reader).is_known:
            self.resent[reader.boundary_id] += UNKNOWN
        before = self._briefed[place]
        held = self._briefed[place] = results_held(self._run, reader, before)
        return [Item(id_, round(n), round(min(n, before.get(id_, 0)))) for id_, n in held.items()]


def _is_the_sessions(boundary: Boundary) -> bool:
    is_top = boundary.parent_id is None and boundary.sender == TOP_SENDER
    return is_top and boundary.kind == "delegation" and attr.IN_CHAT not in boundary.facts


def _received(boundary: Boundary) -> int:
    if boundary.delivered_tokens is not None:
        return boundary.delivered_tokens
    return boundary.result.tokens if boundary.result else 0


def _made_room(child: Boundary, calls: Sequence[ModelCall], at: int) -> bool:
    """Whether a function's result was sent to the model: the next input grew by about its size."""
    if child.kind != "call" or not 0 < at < len(calls):
        return False
    grown = (calls[at].input_tokens or 0) - (calls[at - 1].input_tokens or 0)
    return grown >= _received(child) * _SLACK
