"""What a span that leaves takes from other spans: its agent's provider, and its whole request."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from handspan.config import limits
from handspan.conventions.history import Histories, Spelled
from handspan.model import message_list
from handspan.model.records import Earlier, Message
from handspan.model.spans import MESSAGES, PARENT_ID, RECORD, Span

PROVIDER = "gen_ai.provider.name"

_OPEN_AGENTS = 10_000
_RECENT_CHARS = 16 * limits.MIB
_CHARS_PER_MESSAGE = 200


class Surroundings(NamedTuple):
    provider: str | None = None
    """Of a boundary: the one provider that all of its own model calls name."""
    request: Sequence[Message | None] = ()
    """Of a model call: its request, with what earlier calls hold of it."""
    reply: Sequence[Message] = ()


class _Providers:
    def __init__(self, most: int) -> None:
        self._by_agent: OrderedDict[str, str | None] = OrderedDict()
        self._most = most

    def note(self, call: Span) -> None:
        if agent := call.attributes.get(PARENT_ID):
            provider = call.attributes.get(PROVIDER)
            if self._by_agent.setdefault(agent, provider) != provider:
                self._by_agent[agent] = None
            self._by_agent.move_to_end(agent)
            if len(self._by_agent) > self._most:
                self._by_agent.popitem(last=False)

    def of(self, agent: Span) -> str | None:
        return self._by_agent.get(agent.span_id)


class StoredRun:
    """The surroundings of each span of a run that is at hand as a whole."""

    def __init__(self, spans: Sequence[Span], *, content: bool) -> None:
        self._providers = _Providers(len(spans))
        self._said = {}
        for call in filter(_is_call, spans):
            self._providers.note(call)
            if content:
                self._said[call.span_id] = message_list.decoded(call.content.get(MESSAGES))
        self._histories = Histories(
            {span_id: (*(asked or ()), *reply) for span_id, (asked, reply) in self._said.items()}
        )

    def around(self, span: Span) -> Surroundings:
        if span.span_id not in self._said:
            return Surroundings(self._providers.of(span))
        messages, (_, reply) = self._histories.of(span.span_id), self._said[span.span_id]
        return Surroundings(None, messages[: len(messages) - len(reply)], reply)


class RecentSpans:
    """The surroundings of spans that come one by one as they end, within a bound on memory."""

    def __init__(self, *, content: bool) -> None:
        self._content = content
        self._providers = _Providers(_OPEN_AGENTS)
        self._messages: OrderedDict[str, tuple[Spelled, int]] = OrderedDict()
        self._chars = 0

    def around(self, span: Span) -> Surroundings:
        if not _is_call(span):
            return Surroundings(self._providers.of(span))
        self._providers.note(span)
        if not self._content:
            return Surroundings()
        entries, reply = message_list.decoded(span.content.get(MESSAGES))
        request = [message for entry in entries or () for message in self._spelled(entry)]
        self._remember(span.span_id, [*request, *reply])
        return Surroundings(None, request, reply)

    def _spelled(self, entry: Message | Earlier) -> Spelled:
        if isinstance(entry, Message):
            return [entry]
        known, _ = self._messages.get(entry.span_id, ([], 0))
        found = known[entry.start : entry.stop]
        return found + [None] * (entry.stop - entry.start - len(found))

    def _remember(self, span_id: str, messages: Spelled) -> None:
        texts = (message.payload.text or "" for message in messages if message)
        chars = sum(map(len, texts)) + _CHARS_PER_MESSAGE * (len(messages) + 1)
        self._chars += chars - self._messages.pop(span_id, ([], 0))[1]
        self._messages[span_id] = messages, chars
        while self._chars > _RECENT_CHARS:
            self._chars -= self._messages.popitem(last=False)[1][1]


def _is_call(span: Span) -> bool:
    return bool(span.attributes[RECORD] == "model_call")
