"""One run as rules see it: its boundaries, their contracts and their opened payloads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import TypeVar

from handspan.analyzers.engine.field_profile import FieldProfile
from handspan.analyzers.engine.habit_profile import HabitProfile
from handspan.analyzers.engine.settled import Settled, digest_of
from handspan.analyzers.lineage.feeds import Feeds
from handspan.config.settings import Settings
from handspan.conventions.history import Histories, Seen, histories_of, readable_messages, seen_by
from handspan.model import attributes as attr
from handspan.model.capabilities import capabilities_of
from handspan.model.records import Boundary, Contract, Message, ModelCall, Review, ToolCall
from handspan.model.run_records import RunRecords
from handspan.payloads.checks import relays_an_answer
from handspan.payloads.search.contents import Contents
from handspan.payloads.search.memoization import Memoizing, Texts

T = TypeVar("T")


class RunView(Memoizing):
    """Everything here is computed on first use, and cached for all rules."""

    def __init__(
        self,
        boundaries: Sequence[Boundary],
        settings: Settings,
        model_calls: Sequence[ModelCall] = (),
        field_profile: FieldProfile | None = None,
        tool_calls: Sequence[ToolCall] = (),
        habits: HabitProfile | None = None,
        reviews: Sequence[Review] = (),
    ) -> None:
        super().__init__()
        self.boundaries = boundaries = _with_outside_parents(boundaries)
        """In the order in which they started."""
        self.model_calls = model_calls
        self.settings = settings
        self.field_profile = field_profile or {}
        """The fields that each agent nearly always returns, over all runs."""
        self.habits = habits or {}
        self.reviews = reviews
        self.earlier_work: Settled | None = None
        self.by_id = {boundary.boundary_id: boundary for boundary in boundaries}
        self._children: dict[str | None, list[Boundary]] = defaultdict(list)
        for boundary in boundaries:
            self._children[boundary.parent_id].append(boundary)
        self._calls: dict[str | None, list[ModelCall]] = defaultdict(list)
        for call in model_calls:
            self._calls[call.boundary_id].append(call)
        self._tool_calls: dict[str | None, list[ToolCall]] = defaultdict(list)
        # An inferred agent gets its model calls only after they have asked for their tools.
        askers = {call.span_id: call.boundary_id for call in model_calls} if tool_calls else {}
        for tool in tool_calls:
            self._tool_calls[askers.get(tool.parent_span_id or "") or tool.boundary_id].append(tool)
        self._seen: dict[str, Seen] = {}
        self._texts = Texts()
        self._briefings: dict[str, Contents | None] = {}
        self._results: dict[str, Contents | None] = {}

    @classmethod
    def of(
        cls,
        records: RunRecords,
        settings: Settings,
        profile: FieldProfile | None = None,
        habits: HabitProfile | None = None,
    ) -> RunView:
        calls, tools = records.model_calls, records.tool_calls
        return cls(records.boundaries, settings, calls, profile, tools, habits, records.reviews)

    def __enter__(self) -> RunView:
        return self

    def __exit__(self, *_: object) -> None:
        self.forget()

    def forget(self) -> None:
        super().forget()
        for contents in filter(None, (*self._briefings.values(), *self._results.values())):
            contents.forget()

    def settled(self, name: str, boundary: Boundary, work_out: Callable[[], T], *more: object) -> T:
        """What `work_out` gives, or gave in an earlier check. It must be JSON, and hold no text.

        It may depend on `more`, on the boundary with its calls and children, and on all that
        started before those. It must not depend on anything later, or on `habits`.
        """
        if self.earlier_work is None:
            return work_out()
        inside = self.children(boundary), self.calls_of(boundary), self.tool_calls_of(boundary)
        until = max(record.start_ns for record in chain([boundary], *inside))
        key = f"{name} {boundary.boundary_id} {digest_of(more) if more else ''}"
        return self.earlier_work.get(key, until, work_out)

    def unless_none(
        self, name: str, boundary: Boundary, find: Callable[[], Iterable[T]], *more: object
    ) -> list[T]:
        """Like `settled`, for any items: only that there are none is remembered."""
        if self.earlier_work is None:
            return list(find())
        found = cache(lambda: list(find()))
        return found() if self.settled(name, boundary, lambda: bool(found()), *more) else []

    def contract(self, boundary: Boundary) -> Contract:
        return self.settings.contract_for(boundary.agent, boundary.contract)

    def budget(self, boundary: Boundary) -> int:
        return self.settings.budget_for(self.contract(boundary))

    def is_handed_on(self, boundary: Boundary) -> bool:
        """Whether it has a result that is for another agent, not for a person."""
        contract = self.contract(boundary)
        if relays_an_answer(boundary, self.children, self.contract):
            return False
        if boundary.kind != "entry" or contract.final or boundary.status != "ok":
            return boundary.is_handed_on(contract)
        # Separate requests to a framework are a chain when one's answer briefs another agent.
        readers = self.derived(Feeds).fed_by(boundary) if len(self._children[None]) > 1 else ()
        return any(r.parent_id is None and r.agent != boundary.agent for r in readers)

    def is_over_budget(self, boundary: Boundary) -> bool:
        is_long = boundary.result is not None and boundary.result.tokens > self.budget(boundary)
        return is_long and self.is_handed_on(boundary)

    def parent(self, boundary: Boundary) -> Boundary | None:
        return self.by_id.get(boundary.parent_id or "")

    def ancestors(self, boundary: Boundary) -> Iterator[Boundary]:
        seen = {boundary.boundary_id}
        while (parent := self.parent(boundary)) and parent.boundary_id not in seen:
            seen.add(parent.boundary_id)
            yield (boundary := parent)

    def children(self, boundary: Boundary) -> Sequence[Boundary]:
        return self._children.get(boundary.boundary_id, ())

    def descendants(self, boundary: Boundary) -> Iterator[Boundary]:
        seen, pending = {boundary.boundary_id}, list(self.children(boundary))
        while pending:
            if (inner := pending.pop()).boundary_id not in seen:
                seen.add(inner.boundary_id)
                pending += self.children(inner)
                yield inner

    def is_briefed_afresh(self, boundary: Boundary) -> bool:
        """Whether its briefing is all that the agent knows: no shared chat, state or past."""
        remembers = any(fact in boundary.facts for fact in (attr.FORK, attr.RESUMES, attr.IN_CHAT))
        shares_state = (
            capabilities_of(boundary).shares_state
            and boundary.kind == "delegation"
            and attr.TOOL_CALL_ID not in boundary.facts
        )
        return boundary.kind in ("call", "delegation") and not remembers and not shares_state

    def calls_of(self, boundary: Boundary) -> Sequence[ModelCall]:
        """The model calls that the agent itself made, in order."""
        return self._calls.get(boundary.boundary_id, ())

    def messages_of(self, boundary: Boundary) -> Sequence[Message]:
        """Those of its own model calls, replies included: each distinct one once, in order."""
        return self._seen_by(boundary).messages

    def tool_calls_of(self, boundary: Boundary) -> Sequence[ToolCall]:
        """The calls of its own tools, in order. The agents that it delegates to are `children`."""
        return self._tool_calls.get(boundary.boundary_id, ())

    def saw_all(self, boundary: Boundary) -> bool:
        """Whether it called a model, and `messages_of` holds in whole text all that this knew."""
        return self._seen_by(boundary).is_whole

    def has_gaps(self, boundary: Boundary) -> bool:
        """Whether its model was given messages, or parts of them, that `messages_of` lacks."""
        return self._seen_by(boundary).has_gaps

    def _seen_by(self, boundary: Boundary) -> Seen:
        if boundary.boundary_id not in self._seen:
            seen = seen_by(self.calls_of(boundary), *self.derived(_histories))
            self._seen[boundary.boundary_id] = seen
        return self._seen[boundary.boundary_id]

    def briefing(self, boundary: Boundary) -> Contents | None:
        if boundary.boundary_id not in self._briefings:
            self._briefings[boundary.boundary_id] = Contents.of(boundary.briefing, self._texts)
        return self._briefings[boundary.boundary_id]

    def read_by(self, boundary: Boundary) -> frozenset[str] | None:
        """The only keys of its state that a graph's node read. None if it may have read any."""
        keys = boundary.facts.get(attr.NODE_READS)
        return None if keys is None else frozenset(keys)

    def result(self, boundary: Boundary) -> Contents | None:
        """None unless the agent ended well."""
        if boundary.boundary_id not in self._results:
            payload = boundary.result if boundary.status == "ok" else None
            self._results[boundary.boundary_id] = Contents.of(payload, self._texts)
        return self._results[boundary.boundary_id]


def _histories(run: RunView) -> tuple[Histories, int]:
    return histories_of(run.model_calls), readable_messages(run.model_calls)


def payloads_of(run: RunView) -> Iterator[Contents]:
    """Every briefing and result that can be read, each opened as it is reached."""
    return (c for b in run.boundaries for c in (run.briefing(b), run.result(b)) if c)


def _with_outside_parents(boundaries: Sequence[Boundary]) -> list[Boundary]:
    """Links a call to an enclosing agent of another process or tracer, which it could not see."""
    by_id = {boundary.boundary_id: boundary for boundary in boundaries}

    def placed(inner: Boundary) -> Boundary:
        outer = by_id.get(inner.parent_span_id or "")
        if not outer or inner.kind != "call" or inner.parent_id not in (None, outer.parent_id):
            return inner
        # A queued job also has the sender's span as its parent, but ends after that span.
        ends_inside = outer.end_ns is None or (inner.end_ns or inner.start_ns) <= outer.end_ns
        is_inside = outer.start_ns < inner.start_ns and ends_inside
        return replace(inner, parent_id=outer.boundary_id) if is_inside else inner

    return [placed(boundary) for boundary in boundaries]
