"""What reached a sender's model: the new messages of its first request after an agent ended."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from heapq import nsmallest
from itertools import chain
from typing import NamedTuple

from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.feeds import Feeds
from handspan.model import attributes as attr
from handspan.model.records import TOKEN_LIMITS, TOP_SENDER, Boundary, Earlier, Message, ModelCall
from handspan.payloads.search.excerpts import Text
from handspan.payloads.search.remarks import asks_to_start_over
from handspan.payloads.search.words import words_in

_READERS = 8
_CALLS_AHEAD = 16
_PHRASE_WORDS = 5


class Receipt(NamedTuple):
    """What one agent was given after another had ended."""

    reader: str
    is_sender: bool
    messages: Sequence[Message]
    answer: Message | None = None
    """The one that answers the tool call which started the agent."""
    is_whole: bool = True
    """No part of it is missing from the record."""
    calls: Sequence[ModelCall] = ()
    boundary: Boundary | None = None


class _Request:
    """A sender's request, indexed, since thousands of agents may report to one."""

    def __init__(self, sender: str, call: ModelCall, read: Callable[[str], Text]) -> None:
        self._read = read
        self.receipt = _receipt(sender, [call], is_sender=True)
        messages = self.receipt.messages
        self.others = [message for message in messages if message.role != "tool"]
        self.answers = {
            message.call_id or f" {at}": message
            for at, message in enumerate(messages)
            if message.role == "tool"
        }

    @cached_property
    def _places(self) -> dict[tuple[str, ...], list[int]]:
        places = defaultdict(list)
        for at, message in enumerate(self.receipt.messages):
            for phrase in set(self._phrases(message.payload.text or "")):
                places[phrase].append(at)
        return places

    def _phrases(self, text: str) -> Iterator[tuple[str, ...]]:
        words = words_in(self._read(text).text)
        return zip(*(words[at:] for at in range(_PHRASE_WORDS)), strict=False)

    def quoting(self, text: str) -> list[Message]:
        """The messages that hold the rarest of a text's phrases."""
        held = filter(None, map(self._places.get, self._phrases(text)))
        places = {at for places in nsmallest(_READERS, held, key=len) for at in places[:_READERS]}
        return [self.receipt.messages[at] for at in sorted(places)]


class Deliveries:
    """Get it with `run.derived(Deliveries)`. Only a request's new messages are ever read."""

    def __init__(self, run: RunView) -> None:
        self._run = run
        self._texts: dict[str, Text] = {}
        self._calls = sorted(run.model_calls, key=_start)
        self._by_agent: dict[str, list[ModelCall]] = defaultdict(list)
        for call in self._calls:
            self._by_agent[self._agent_of(call)].append(call)
        self._requests: dict[str, _Request] = {}
        self._citations: dict[str, set[str]] = {}

    def text(self, text: str) -> Text:
        if text not in self._texts:
            self._texts[text] = Text(text)
        return self._texts[text]

    def _agent_of(self, call: ModelCall) -> str:
        owner = self._run.by_id.get(call.boundary_id or "")
        return owner.agent if owner else TOP_SENDER

    def _next_call(self, boundary: Boundary) -> ModelCall | None:
        if boundary.end_ns is None or boundary.kind in ("entry", "handoff"):
            return None
        parent = self._run.parent(boundary)
        own = self._run.calls_of(parent) if parent and parent.agent == boundary.sender else ()
        calls = own or self._by_agent.get(boundary.sender, ())
        at = bisect_left(calls, boundary.end_ns, key=_start)
        is_found = at < len(calls) and calls[at].boundary_id != boundary.boundary_id
        return calls[at] if is_found else None

    @cached_property
    def _awaited(self) -> dict[str, int]:
        """How many agents report to each request."""
        counts: dict[str, int] = defaultdict(int)
        for call in filter(None, map(self._next_call, self._run.boundaries)):
            counts[call.span_id] += 1
        return counts

    def to_sender(self, boundary: Boundary) -> Receipt | None:
        """None if the sender made no further request, or that is not on record."""
        if (call := self._next_call(boundary)) is None or call.request is None:
            return None
        if call.span_id not in self._requests:
            self._requests[call.span_id] = _Request(boundary.sender, call, self.text)
        request = self._requests[call.span_id]
        receipt = request.receipt
        # A background agent's tool call is answered at once, and its result comes later.
        answer = request.answers.get(boundary.facts.get(attr.TOOL_CALL_ID, ""))
        if answer and attr.BACKGROUND not in boundary.facts:
            # What else the request may have held does not stand for this result.
            given = [answer, *request.others[-_READERS:]]
            is_whole = all(message.payload.is_whole for message in given)
            return receipt._replace(messages=given, answer=answer, is_whole=is_whole)
        if len(receipt.messages) > _READERS and boundary.result:
            return receipt._replace(messages=request.quoting(boundary.result.text or ""))
        is_only_one = self._awaited[call.span_id] == len(request.answers) == 1
        if is_only_one and attr.TOOL_CALL_ID not in boundary.facts:
            return receipt._replace(answer=next(iter(request.answers.values())))
        return receipt

    def to_others(self, boundary: Boundary) -> Iterator[Receipt]:
        """For the first agents that it feeds: their requests, or else their briefings."""
        for reader in self._run.derived(Feeds).fed_by(boundary)[:_READERS]:
            is_sender = reader.agent == boundary.sender
            calls = self._run.calls_of(reader)[:_READERS]
            if any(call.request is not None for call in calls):
                yield _receipt(reader.agent, calls, is_sender=is_sender)._replace(boundary=reader)
            elif briefing := reader.briefing:
                given = [Message("user", briefing)]
                yield Receipt(reader.agent, is_sender, given, None, briefing.is_whole, (), reader)

    def holds(self, receipt: Receipt, text: str, author: ModelCall | None) -> bool:
        """Whether it has all of a text. A request may point at the reply of the text's author."""
        if author and any(author.span_id in self._cited(call) for call in receipt.calls):
            return True
        given = [message.payload.text or "" for message in receipt.messages]
        if any(text in each for each in given):
            return True
        return self.text("\n".join(given)).holds(self.text(text))

    def _cited(self, call: ModelCall) -> set[str]:
        """The calls whose replies its request points at."""
        if call.span_id not in self._citations:
            self._citations[call.span_id] = {
                entry.span_id
                for entry in call.request or ()
                if isinstance(entry, Earlier) and entry.stop > self._lengths.get(entry.span_id, 0)
            }
        return self._citations[call.span_id]

    @cached_property
    def _lengths(self) -> dict[str, int]:
        """How many messages each request has."""
        return {call.span_id: sum(map(_length, call.request or ())) for call in self._calls}

    def _holds_reply(self, call: ModelCall, author: ModelCall) -> bool:
        return author.span_id in self._cited(call) or any(m in author.reply for m in _new_in(call))

    def is_continued(self, call: ModelCall) -> bool:
        """Whether its reply stopped at a token limit, and the model was asked once more."""
        return call.span_id in self._continued

    def is_asked_again(self, call: ModelCall) -> bool:
        """Whether an inferred agent retried or resumed the call, which makes another boundary."""
        owner = self._run.by_id.get(call.boundary_id or "")
        if owner is None or attr.INFERRED not in owner.facts:
            return False
        at = bisect_right(self._calls, call.start_ns, key=_start)
        return any(
            later.boundary_id is None
            or (self._agent_of(later) == owner.agent and (not n or self._holds_reply(later, call)))
            for n, later in enumerate(self._calls[at : at + _CALLS_AHEAD])
            if later.boundary_id or not n
        )

    def earlier_parts(self, call: ModelCall) -> list[ModelCall]:
        """The calls whose replies stopped at a token limit and go on in this one's, in order."""
        parts = []
        while cut := self._continuations.get(call.span_id):
            asked = (m.payload.text for m in _new_in(call) if m.role == "user")
            if any(text is None or asks_to_start_over(text) for text in asked):
                break
            parts.append(call := cut)
        return parts[::-1]

    @cached_property
    def _continued(self) -> set[str]:
        return {cut.span_id for cut in self._continuations.values()}

    @cached_property
    def _continuations(self) -> dict[str, ModelCall]:
        """Each reply that was cut off, under the id of the call that follows it up."""
        found = {}
        for at, cut in enumerate(self._calls):
            if cut.stop_reason in TOKEN_LIMITS and said_in(cut):
                later = self._calls[at + 1 : at + 1 + _CALLS_AHEAD]
                if call := next((call for call in later if self._follows_up(call, cut)), None):
                    found[call.span_id] = cut
        return found

    def _follows_up(self, call: ModelCall, cut: ModelCall) -> bool:
        if call.boundary_id == cut.boundary_id:
            return "history" in call.unseen or self._holds_reply(call, cut)
        # With nothing declared, each request is a boundary of its own, or of none.
        owners = [self._run.by_id.get(each.boundary_id or "") for each in (call, cut)]
        is_inferred = all(attr.INFERRED in owner.facts for owner in owners if owner)
        is_one_agent = len({owner.agent for owner in owners if owner}) < 2
        return is_inferred and is_one_agent and self._holds_reply(call, cut)


def said_in(call: ModelCall) -> Message | None:
    """The text of its reply, if that is on record whole."""
    texts = [message for message in call.reply if not message.name]
    if not texts or not all(message.payload.is_whole for message in texts):
        return None
    return max(texts, key=lambda message: message.payload.tokens)


def _length(entry: Message | Earlier) -> int:
    return entry.stop - entry.start if isinstance(entry, Earlier) else 1


def _start(call: ModelCall) -> int:
    return call.start_ns


def _new_in(call: ModelCall) -> list[Message]:
    return [entry for entry in call.request or () if isinstance(entry, Message)]


def _receipt(reader: str, calls: Sequence[ModelCall], *, is_sender: bool) -> Receipt:
    messages = [m for m in chain.from_iterable(map(_new_in, calls)) if not m.name]
    entries = chain.from_iterable(call.request or () for call in calls)
    is_whole = (
        all(message.payload.is_whole for message in messages)
        and all(entry.span_id for entry in entries if isinstance(entry, Earlier))
        and not any("content" in call.unseen for call in calls)
    )
    return Receipt(reader, is_sender, messages, None, is_whole, calls)
