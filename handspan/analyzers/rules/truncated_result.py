"""The sender got less than the agent produced.

## What it finds

An agent that ends well, though its result is not all there. What it produced is compared with the
next request that its sender makes to a model, in any framework or none:

- its start, middle or end was cut off, as by `answer[:2000]`;
- it was moved to a file, and the sender got a preview or a path;
- it wrote its report, then signed off, and only the sign-off was returned. The report must be
  twice as long, and over the threshold of 100 tokens;
- a token limit split its answer, and only the last part was delivered;
- its model's last reply was stopped at a limit of tokens, unless it is a one-word verdict;
- that reply was paused, timed out, invalid or filtered, as its stop reason says, and was returned
  all the same;
- it is a teammate, and went idle without sending the report that it wrote;
- it was stopped at its limit of turns.

It is a warning where your code may mean it: a function cuts its own model's reply, the next agent
of a pipeline gets a slice, or a tool says "Done" in place of a report that nobody else gets.

These are not it: a summary; a field, a section or a last line that your code picks; a plan, or
reasoning that the result concludes; an agent that stores its details and returns their path.
A slice that happens to end between two sections reads as such a pick. Nothing is concluded from a
text that was cut or redacted on record. With `capture="structure"` there is no text to compare, so
only the limits, and what Claude Code says of itself, are found.

## Why it hurts

Nothing fails. The status says that the work is complete, and the sender builds on a fragment.

## The fix

| Cause | Fix |
|---|---|
| Cut | Pass the result on whole, or ask for one that fits. |
| Moved to a file | Ask for a summary, and the path of a file. |
| Sign-off | Tell the agent to put everything in its last message, and return that. |
| Never sent | Tell the teammate to send its result with `SendMessage`. |
| Split | Join the parts, or raise the limit of output tokens. |
| Token limit | Raise the request's limit of output tokens, or ask for less. |
| Paused: `pause_turn`, `compaction` | Send the reply back, until the model ends its turn. |
| Timed out: `server_timeout`, `reasoning_deadline_exceeded` | Ask again, or ask for less. |
| Invalid: `schema_enforcement_failed`, `malformed_*` | Discard the reply, and ask again. |
| Filtered: `refusal`, `content_filter`, `safety` | Raise an error, or ask another model. |
| Turn limit | Raise `maxTurns` in the agent's definition, or give it a smaller task. |
"""

import re
from collections.abc import Iterator

from handspan.analyzers.engine.rule import Rule
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.delivery import Deliveries
from handspan.analyzers.lineage.shortfalls import Cause, Shortfall, shortfall_of
from handspan.model import attributes as attr
from handspan.model.capabilities import capabilities_of
from handspan.model.records import TOKEN_LIMITS, Boundary, Finding, ModelCall
from handspan.model.stop_reasons import EARLY_STOPS, EarlyStop

_VERDICT_TOKENS = 3
_WHOLE = "give {reader} the whole result, or ask {agent} for one that fits."
_SUMMARY = "ask {agent} for a summary, and the path of a file with the details."
_CAUSES: dict[Cause, tuple[str, str]] = {
    "start": ("the start was cut", _WHOLE),
    "middle": ("the middle was cut", _SUMMARY),
    "end": ("the end was cut", _WHOLE),
    "file": ("the rest went to a file", _SUMMARY),
    "sign-off": ("a sign-off took the result's place", "give {reader} what {agent} wrote."),
    "unsent": ("it was never sent", "tell {agent} to send its result with SendMessage."),
    "split": (
        "a token limit split the answer, and only its last part was delivered",
        "join the parts of {agent}'s answer, or raise the output limit of its model call.",
    ),
}
_STOPS: dict[EarlyStop, tuple[str, str]] = {
    "paused": (
        "was paused before the model had finished",
        "send the reply back in another request, until the model ends its turn",
    ),
    "timed-out": ("ran out of time on the server", "ask again, or ask for less"),
    "invalid": ("was marked invalid", "discard the reply and its tool calls, and ask again"),
    "filtered": ("was refused or stopped by a filter", "raise an error, or ask another model"),
}
_WORD = re.compile(r"\w+")


def check(run: RunView) -> Iterator[Finding]:
    for boundary in run.boundaries:
        if boundary.status != "ok":
            continue
        if shortfall := shortfall_of(run, boundary, RULE.threshold_in(run)):
            yield _worded(boundary, shortfall)
        elif finding := _stopped(run, boundary):
            yield finding


def _worded(boundary: Boundary, shortfall: Shortfall) -> Finding:
    agent, reader, got = boundary.agent, shortfall.reader, shortfall.delivered
    if shortfall.cause == "last-block":
        message = (
            f"{agent} wrote {shortfall.lost:,} tokens before its last text block; only that block "
            f"({got:,} tokens) was returned."
        )
        fix = f"tell {agent} that its last message must hold the whole result."
    else:
        how, fix = _CAUSES[shortfall.cause]
        fix = fix.format(agent=agent, reader=reader)
        message = f"{reader} got only part of {agent}'s result; {how}."
        if got is not None:
            message = (
                f"{agent} produced {shortfall.produced:,} tokens and {reader} got "
                f"{'about ' * shortfall.is_estimate}{got:,}; {how}."
            )
    severity = "warning" if shortfall.may_be_meant else RULE.severity
    return RULE.finding(boundary, message, fix, tokens=shortfall.lost, severity=severity)


def _stopped(run: RunView, boundary: Boundary) -> Finding | None:
    """It delivered all that it produced, but was not left to finish."""
    agent, sender = boundary.agent, boundary.sender
    if turns := boundary.facts.get(attr.TURN_LIMIT):
        return RULE.finding(
            boundary,
            f"{agent} was stopped at its {turns:,}-turn limit, and reported as completed.",
            f"raise {agent}'s {capabilities_of(boundary).turn_limit}, or give it a smaller task.",
        )
    for last in run.calls_of(boundary)[-1:]:
        is_cut_off = last.stop_reason in TOKEN_LIMITS and not _is_a_verdict(boundary, last)
        if is_cut_off and not run.derived(Deliveries).is_continued(last):
            return RULE.finding(
                boundary,
                f"{agent}'s last model reply was cut off at a token limit, and {sender} was not "
                "told.",
                f"raise the output limit of {agent}'s model call, or ask for a shorter result.",
                tokens=last.output_tokens,
            )
        stop = EARLY_STOPS.get(last.stop_reason)
        is_unusable = stop in _STOPS and _is_returned(boundary, last)
        if stop and is_unusable and not run.derived(Deliveries).is_asked_again(last):
            what, remedy = _STOPS[stop]
            return RULE.finding(
                boundary,
                f"{agent}'s last model reply {what} ({last.stop_reason}), and {sender} got it as "
                "the result.",
                f"have {agent} check the stop reason; on {last.stop_reason}, {remedy}.",
                tokens=last.output_tokens,
            )
    return None


def _is_returned(boundary: Boundary, call: ModelCall) -> bool:
    """Whether the result is made of that reply, and is not what the code put in its place."""
    if (result := boundary.result) is None:
        return False
    texts = [message.payload.text for message in call.reply]
    if result.shape == "empty":
        return True
    if result.text is None or None in texts or (call.request is None and not texts):
        # With no text to compare, only an agent that returns its model's reply is sure to.
        return boundary.kind in ("delegation", "handoff") or attr.INFERRED in boundary.facts
    said, returned = (
        set(_WORD.findall(_plain(t))) for t in (" ".join(map(str, texts)), result.text)
    )
    return 2 * len(said & returned) >= min(len(said), len(returned)) > 0


def _plain(text: str) -> str:
    return text.replace("\\n", " ").casefold()


def _is_a_verdict(boundary: Boundary, call: ModelCall) -> bool:
    """A classifier's output is limited to a word or two on purpose."""
    result = boundary.result
    is_brief = call.output_tokens is not None and call.output_tokens <= _VERDICT_TOKENS
    return result is None or (result.shape == "structured" and (is_brief or result.tokens == 1))


RULE = Rule("truncated-result", "error", check, threshold=100, quotes="nothing")
