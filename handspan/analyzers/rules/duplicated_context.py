"""The same content stands twice in one briefing or state key.

## What it finds

- A graph node, or a subgraph, that hands back items which it was given, to a key whose reducer
  adds them again: `[a]` becomes `[a, a, c]`. This counts at any size.
- A briefing that holds the same list item, the same text under two names, or the same paragraphs
  twice, or a chat whose opening comes round again. The copies must come to over the threshold of
  50 tokens, and to a fifth of the list or text that they stand in.
- One message that holds the same paragraphs or entries twice, in a chat or in a request to a
  model; or a message that is a transcript of others which are sent beside it.

These are not it: a short value that recurs; rows that share a field; a message or a tool's result
that comes up again in a chat; code and tracebacks; one text under two keys of a graph's state.
Content is reported where it first stands twice, not at each later agent that gets it.

## Why it hurts

Every copy is paid for on every later turn, and a model takes repetition for emphasis, or for two
sources that agree. In a loop, a doubled list doubles again at each round.

## The fix

| Where | Fix |
|---|---|
| A LangGraph node | Return only the new items, not `state[key] + new` or the whole state. |
| A LangGraph subgraph | Give it an output key of its own, or use a reducer that merges by id, such as `add_messages`. |
| A history nested by `nest_handoff_history` | Start the next turn from `to_input_list(mode="normalized")`, or leave nesting off. |
| Any other briefing | Pass the content once, and drop copies when you merge results. |
"""  # noqa: E501

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from handspan.analyzers.engine.rule import Rule, quoted
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.repeats import Repeat, in_text, mark_of, repeats_in
from handspan.model import attributes as attr
from handspan.model.capabilities import capabilities_of
from handspan.model.records import Boundary, Finding, Message

_CHARS_PER_TOKEN = 2
"""A lower bound, used to skip content that is too short to reach the threshold."""


def check(run: RunView) -> Iterator[Finding]:
    doubled = list(_doubled_keys(run))
    yield from doubled
    explained = {finding.field for finding in doubled}
    told: set[int] = set()
    read: set[int] = set()
    for boundary in run.boundaries:
        found = list(_in_briefing(run, boundary, explained, told, read))
        # A key that was doubled stands twice in every prompt that is made of it.
        yield from found or (() if doubled else _in_requests(run, boundary, told, read))


def _doubled_keys(run: RunView) -> Iterator[Finding]:
    for boundary in run.boundaries:
        keys = boundary.facts.get(attr.DOUBLED_KEYS, ())
        for key, count in zip(keys, boundary.facts.get(attr.DOUBLED_ITEMS, ()), strict=False):
            items = "the item" if count == 1 else f"the {count:,} items"
            yield RULE.finding(
                boundary,
                f"{boundary.agent} handed back {items} that {key} already held, and its reducer "
                "added a second copy.",
                f"have {boundary.agent} return only what is new in {key}, or merge {key} by id.",
                field=key,
            )


def _repeats(run: RunView, boundary: Boundary, least: int, read: set[int]) -> list[Repeat]:
    # Two state keys may hold the same text, since a node sends only some keys to a model.
    is_state = boundary.kind == "node" or capabilities_of(boundary).shares_state

    @cache
    def search() -> tuple[list[Repeat], list[int]]:
        """The repeats, and the marks of the messages that were new."""
        briefing, known = run.briefing(boundary), set(read)
        found = (
            repeats_in(briefing.data, least, known, across_fields=not is_state) if briefing else ()
        )
        return list(found), sorted(known - read)

    repeats = run.unless_none("repeats", boundary, lambda: search()[0], len(read))
    read.update(run.settled("searched", boundary, lambda: search()[1], len(read)))
    return repeats


def _in_briefing(
    run: RunView, boundary: Boundary, explained: set[str | None], told: set[int], read: set[int]
) -> Iterator[Finding]:
    payload, limit = boundary.briefing, RULE.threshold_in(run)
    if payload is None or not payload.text or payload.cut or payload.tokens <= 2 * limit:
        return
    for repeat in _repeats(run, boundary, limit * _CHARS_PER_TOKEN, read):
        tokens = round(payload.tokens * repeat.chars / len(payload.text))
        if tokens <= limit or not explained.isdisjoint(repeat.path) or repeat.marks <= told:
            continue
        told |= repeat.marks
        field = ".".join(repeat.path) or None
        place = f"in {field}" if field else "in its text"
        if repeat.first_path is not None:
            place = f"in {'.'.join(repeat.first_path)} and again {place}"
        yield RULE.finding(
            boundary,
            f"About {tokens:,} tokens of {boundary.agent}'s briefing are copies, {place}: "
            f"{quoted(repeat.sample)}",
            f"give {boundary.agent} that content once.",
            field=field,
            tokens=tokens,
        )
        return


def _in_requests(
    run: RunView, boundary: Boundary, told: set[int], read: set[int]
) -> Iterator[Finding]:
    """The agent's own code may put one text into a prompt twice."""
    limit = RULE.threshold_in(run)
    for message in (entry for call in run.calls_of(boundary) for entry in call.request or ()):
        if not isinstance(message, Message) or message.role not in ("system", "user"):
            continue
        payload, text = message.payload, message.payload.text or ""
        if payload.cut or payload.tokens <= 2 * limit or mark_of(text) in read:
            continue
        read.add(mark_of(text))
        if (repeat := in_text((), text, limit * _CHARS_PER_TOKEN)) is None or repeat.marks & told:
            continue
        if (tokens := round(payload.tokens * repeat.chars / len(text))) > limit:
            told |= repeat.marks
            yield RULE.finding(
                boundary,
                f"About {tokens:,} tokens of one message to {boundary.agent}'s model are copies: "
                f"{quoted(repeat.sample)}",
                f"put that content into {boundary.agent}'s prompt once.",
                tokens=tokens,
            )
            return


RULE = Rule(
    "duplicated-context",
    "warning",
    check,
    threshold=50,
    concern="size",
    fix_for_a_runner="have the code that {agent} reads from give that content once.",
)
