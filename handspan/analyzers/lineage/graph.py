"""A run as the texts that each agent read and wrote. The value rules and `follow` all read this."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.feeds import Feeds
from handspan.model.attributes import IN_CHAT
from handspan.model.records import Boundary, Payload
from handspan.payloads.privacy.hashed_structure import WORDY
from handspan.payloads.search.constraints import Constraint, Statements
from handspan.payloads.search.contents import Contents
from handspan.payloads.search.mentions import Mention, Mentions, excerpt, mentions_in_line
from handspan.payloads.search.terms import is_absent, statements
from handspan.payloads.search.values import Scalar, canonical

Role = Literal[
    "briefing",
    "instructions",
    "message",
    "tool result",
    "reply",
    "tool call",
    "delegation",
    "result",
]
"""The first five are read, and the others written. A `delegation` is a child's briefing, and a
`reply` is that child's result."""

_LONGEST_VALUE = 500
_NEVER = 2**63
_DOWNSTREAM = 30
_ACTS = 12
_LONG_CHARS = 4000
_CROWD = 15
_DENSE = 40
_OPENING = 5
_RECENT = 100


@dataclass(frozen=True, slots=True)
class Value:
    """What is followed: a field's value, a mention in a text, or a user's constraint."""

    raw: Scalar
    spelling: str
    hashed: bool = False
    mention: Mention | None = field(default=None, compare=False)
    constraint: Constraint | None = field(default=None, compare=False)

    @classmethod
    def of(cls, raw: Scalar, contents: Contents) -> Value:
        return cls(raw, contents.spelling(raw), contents.hashed)

    @classmethod
    def mentioned(cls, mention: Mention) -> Value:
        return cls(mention.text, canonical(mention.text), mention=mention)

    def typed(self) -> Value:
        """As a mention, if it is one and nothing more, so that it is found in any spelling."""
        text = self.raw.strip() if isinstance(self.raw, str) and not self.hashed else ""
        found = mentions_in_line(text) if len(text) <= _LONGEST_VALUE else []
        return replace(self, mention=found[0]) if found and found[0].text == text else self

    @property
    def kind(self) -> str | None:
        return self.mention.kind if self.mention else None

    def is_spelling_of(self, other: Mention | None) -> bool:
        if other is None or canonical(other.text) == self.spelling:
            return other is not None
        return self.mention is not None and Mentions(other.text).has(self.mention)

    @classmethod
    def stated(cls, constraint: Constraint) -> Value:
        return cls(constraint.text, canonical(constraint.text), constraint=constraint)

    def is_in(self, contents: Contents | None) -> bool:
        return contents is not None and contents.has(self.spelling)

    def is_absent_from(self, contents: Contents | None) -> bool:
        """Certainly absent: a payload that was cut, redacted or not captured proves nothing."""
        return contents is not None and contents.whole and not self.may_be_in(contents)

    def may_be_in(self, contents: Contents) -> bool:
        """An outline has no hashes for ordinary words, so a wordy value may be in any text."""
        if contents.hashed != self.hashed or contents.has(self.spelling):
            return True
        return self.hashed and str(self.raw).endswith(WORDY) and WORDY in contents.terms


@dataclass(eq=False)
class Passage:
    """One text that an agent read or wrote."""

    party: Party
    role: Role
    payload: Payload | None
    at: int
    tool: str | None = None
    child: Party | None = None
    """Of a delegation or a reply."""

    @property
    def crossing(self) -> Boundary:
        """The boundary whose text it is, or inside which it was written."""
        return (self.child or self.party).boundary

    @property
    def description(self) -> str:
        """As a message names it, after its party."""
        if self.child:
            return f"{self.child.name}'s {'result' if self.role == 'reply' else 'briefing'}"
        if self.tool:
            return f"{'its call' if self.role == 'tool call' else 'the result'} of {self.tool}"
        return f"its {'prompt' if self.role == 'message' else self.role}"

    @cached_property
    def contents(self) -> Contents | None:
        run, boundary = self.party.graph.run, self.crossing
        if self.role in ("reply", "result"):
            return run.result(boundary)
        if self.role not in ("briefing", "delegation"):
            return Contents.of(self.payload)
        whole = run.briefing(boundary)
        return whole and whole.only(self._keys)

    @cached_property
    def mentions(self) -> Mentions:
        text = (self.payload and self.payload.text) or ""
        if text and self._keys is not None and self.contents:
            text = json.dumps(self.contents.data, ensure_ascii=False)
        return self.party.graph.mentions(text)

    @cached_property
    def statements(self) -> Statements | None:
        """None if its text was not captured, or is too long to read."""
        return self.contents.derived(statements) if self.contents else None

    def stating(self, constraint: Constraint) -> str | None:
        """The sentence in which it passes the constraint on."""
        return constraint.passage_in(self.statements) if self.statements else None

    @property
    def _keys(self) -> frozenset[str] | None:
        party = self.party
        return party.graph.run.read_by(party.boundary) if self.role == "briefing" else None

    @property
    def is_whole(self) -> bool:
        """Whether all its text can be read. Only then is a value known to be absent."""
        payload = self.payload
        if payload is None or payload.text is None:
            return False
        return not (payload.cut or payload.redacted or payload.partial)

    @cached_property
    def is_crowded(self) -> bool:
        """Of a text that an agent wrote, whether it has so many numbers of its own that none of
        them can be held against the agent: it is working something out, or has unseen sources."""
        own = self.mentions.numerals
        if len(own) > _DENSE and not self.party.has_model:
            return True
        for source in self.party.read[:_OPENING] + self.party.read[-_RECENT:]:
            if len(own) <= _CROWD:
                break
            own -= source.mentions.numerals if source.at <= self.at else frozenset()
        return len(own) > _CROWD or self.mentions.is_data

    def holds(self, value: Value) -> bool:
        if value.constraint:
            return self.stating(value.constraint) is not None
        return self.mentions.has(value.mention) if value.mention else value.is_in(self.contents)

    def quote(self, value: Value) -> str | None:
        """The sentence in which the value stands, if it can be pointed out."""
        if value.constraint:
            return self.stating(value.constraint)
        text = self.mentions
        if (found := text.find(value.mention) if value.mention else None) is not None:
            return found.passage
        at = -1 if value.hashed else text.lowered.find(words := str(value.raw).lower())
        return None if at < 0 else excerpt(text.text, at, at + len(words))

    def lacks(self, value: Value) -> bool:
        if value.constraint:
            return self.contents is not None and is_absent(value.constraint, self.contents)
        if value.mention:
            return self.is_whole and not self.mentions.has(value.mention)
        return value.is_absent_from(self.contents)


@dataclass(eq=False)
class Party:
    """One run of one agent."""

    graph: Graph
    boundary: Boundary

    @property
    def name(self) -> str:
        return self.boundary.agent

    @property
    def sender(self) -> Party | None:
        return self.graph.parties.get(self.boundary.parent_id or "")

    @cached_property
    def children(self) -> list[Party]:
        return [self.graph.party(inner) for inner in self.graph.run.children(self.boundary)]

    @property
    def has_model(self) -> bool:
        return bool(self.graph.run.calls_of(self.boundary))

    @property
    def is_complete(self) -> bool:
        """Whether `read` is all that its model knew. Only then can a value be called invented."""
        return self.graph.run.saw_all(self.boundary)

    @cached_property
    def briefing(self) -> Passage:
        """Of a graph's node, only the keys that it read."""
        return Passage(self, "briefing", self.boundary.briefing, self.boundary.start_ns)

    @cached_property
    def result(self) -> Passage | None:
        if self.boundary.status != "ok" or self.boundary.result is None:
            return None
        return Passage(self, "result", self.boundary.result, _NEVER - 1)

    @cached_property
    def _messages(self) -> list[tuple[Passage, str]]:
        """Each with who wrote it: `sender`, or this agent's own `model` or `tool`."""
        found = []
        if self.graph.run.has_gaps(self.boundary):
            # What is missing may hold anything, so it stands as a text that cannot be read.
            found.append((Passage(self, "instructions", None, self.boundary.start_ns), "sender"))
        for message in self.graph.run.messages_of(self.boundary):
            role: Role = "instructions" if message.role == "system" else "message"
            own = {"assistant": "model", "tool": "tool"}.get(message.role)
            author = own if own and not message.is_history else "sender"
            found.append((Passage(self, role, message.payload, message.at_ns), author))
        return found

    @cached_property
    def prompt(self) -> list[Passage]:
        """What its model was told, apart from what its own tools answered."""
        return [passage for passage, author in self._messages if author == "sender"]

    @cached_property
    def said(self) -> list[Passage]:
        """Its model's replies."""
        return [passage for passage, author in self._messages if author == "model"]

    @cached_property
    def given(self) -> list[Passage]:
        """What reached it: its model's request where that is known, and else its briefing."""
        has_task = any(passage.role == "message" for passage in self.prompt)
        return self.prompt if has_task else [self.briefing, *self.prompt]

    @cached_property
    def is_given_known(self) -> bool:
        """False if it also has a chat or a past that was not recorded."""
        boundary = self.boundary
        is_alone = boundary.kind in ("node", "handoff", "entry") and IN_CHAT not in boundary.facts
        return self.given is self.prompt or is_alone or self.graph.run.is_briefed_afresh(boundary)

    @cached_property
    def tool_calls(self) -> list[Passage]:
        calls = self.graph.run.tool_calls_of(self.boundary)
        return [Passage(self, "tool call", c.arguments, c.start_ns, c.name) for c in calls]

    @cached_property
    def acts(self) -> list[Passage]:
        """Its last tool calls and its result. Not a long or crowded one, in which any word or
        value may stand by chance."""
        result = self.result
        is_telling = result and len(result.mentions.text) <= _LONG_CHARS and not result.is_crowded
        return [*self.tool_calls[-_ACTS:], *([result] if result and is_telling else [])]

    @cached_property
    def tool_results(self) -> list[Passage]:
        calls = self.graph.run.tool_calls_of(self.boundary)
        return [Passage(self, "tool result", c.result, c.end_ns or _NEVER, c.name) for c in calls]

    @cached_property
    def delegations(self) -> dict[Party, Passage]:
        return {
            c: Passage(self, "delegation", c.boundary.briefing, c.boundary.start_ns, child=c)
            for c in self.children
        }

    @cached_property
    def read(self) -> list[Passage]:
        """Everything that it could take a value from, in order."""
        replies = (
            Passage(self, "reply", c.boundary.result, c.boundary.end_ns or _NEVER, child=c)
            for c in self.children
            if c.result
        )
        messages = (passage for passage, author in self._messages if author != "model")
        return sorted([self.briefing, *self.tool_results, *replies, *messages], key=_time)

    @cached_property
    def written(self) -> list[Passage]:
        own = [*self.tool_calls, *self.delegations.values(), *filter(None, [self.result])]
        return sorted(own, key=_time)

    def source_of(self, value: Value, before: int = _NEVER) -> Passage | None:
        """A text in which it read the value. Of a long history, the two ends are searched."""
        end = bisect_right(self.read, before, key=_time)
        first = self.read[: min(_OPENING, end)]
        latest = self.read[max(end - _RECENT, _OPENING) : end]
        return next((passage for passage in (*first, *latest) if passage.holds(value)), None)

    def leaves_unread(self, value: Value) -> bool:
        """Of a graph's node that lacks the value, whether its state has it all the same."""
        state = self.graph.run.briefing(self.boundary) if self.boundary.kind == "node" else None
        if state and value.constraint:
            said = state.derived(statements)
            return said is not None and value.constraint.passage_in(said) is not None
        return value.is_in(state)

    def was_given(self, value: Value) -> bool:
        return any(passage.holds(value) for passage in self.given)

    def lacks(self, value: Value) -> bool:
        """Certainly: what was cut, redacted or not captured may hold anything."""

        def is_absent() -> bool:
            return self.is_given_known and all(passage.lacks(value) for passage in self.given)

        run, it = self.graph.run, value.mention
        if it is None or run.earlier_work is None:
            return is_absent()
        sought = it.kind, it.text, it.readings, it.year
        return run.settled("lacks", self.boundary, is_absent, sought, self.history_read)

    @property
    def history_read(self) -> tuple[int, bool]:
        """How much of its messages is read, which falls as more agents come to share them."""
        run = self.graph.run
        return len(run.messages_of(self.boundary)), run.has_gaps(self.boundary)


class Graph:
    """Get it with `run.derived(Graph)`."""

    def __init__(self, run: RunView) -> None:
        self.run = run
        self.parties = {b.boundary_id: Party(self, b) for b in run.boundaries}
        """By boundary id, in the order in which they started."""
        self._texts: dict[str, Mentions] = {}
        self._lines: dict[str, list[Mention]] = {}

    def party(self, boundary: Boundary) -> Party:
        return self.parties[boundary.boundary_id]

    def mentions(self, text: str) -> Mentions:
        if text not in self._texts:
            self._texts[text] = Mentions(text, self._read_line)
        return self._texts[text]

    def _read_line(self, line: str) -> list[Mention]:
        if (found := self._lines.get(line)) is None:
            found = self._lines[line] = mentions_in_line(line)
        return found

    def feeders(self, party: Party) -> list[Party]:
        """Those whose results its briefing carries, the latest first."""
        feeders = self.run.derived(Feeds).feeders(party.boundary)
        if (keys := self.run.read_by(party.boundary)) is not None:
            feeders = [b for b in feeders if b.result and not keys.isdisjoint(b.result.fields)]
        return [self.party(boundary) for boundary in feeders]

    def downstream(self, start: Party, *, inside: bool) -> Iterator[Party]:
        """The nearest agents that work on its result and, if `inside`, on its briefing."""
        seen, pending = {start}, deque([start])
        while pending and len(seen) <= _DOWNSTREAM:
            party = pending.popleft()
            inner = party.children[:_DOWNSTREAM] if inside or party is not start else []
            for later in (*inner, *self.next_after(party)):
                if later not in seen:
                    seen.add(later)
                    pending.append(later)
                    yield later

    def next_after(self, party: Party) -> Iterator[Party]:
        sender = party.sender
        if sender and sender.has_model:
            # A model puts a result in its own words, so the order is all there is to go by.
            yield from self.siblings(party, 1, 2)
        elif len(self.parties) > 1:
            yield from map(self.party, self.run.derived(Feeds).fed_by(party.boundary))

    def siblings(self, party: Party, start: int, stop: int) -> list[Party]:
        """The agents of the same sender, by their distance from it in order of starting."""
        family, at = self._families[party]
        return family[max(at + start, 0) : max(at + stop, 0)]

    @cached_property
    def _families(self) -> dict[Party, tuple[list[Party], int]]:
        families: dict[str | None, list[Party]] = defaultdict(list)
        for party in self.parties.values():
            families[party.boundary.parent_id].append(party)
        return {p: (family, at) for family in families.values() for at, p in enumerate(family)}


def _time(passage: Passage) -> int:
    return passage.at
