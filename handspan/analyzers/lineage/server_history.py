"""What an agent is sent beside its briefing, because a provider's server keeps its history.

A request that names an earlier response or a conversation is billed for all that went before, just
as if the program had sent it again.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Mapping
from typing import NamedTuple

from handspan.analyzers.engine.run_view import RunView
from handspan.model import attributes as attr
from handspan.model.records import Boundary, Message, ModelCall
from handspan.model.usage import Usage

_FOLLOWED = 40
_SHORTENED_BELOW = 0.9
"""Input shrinks a little when a provider strips old reasoning, and that loses no result."""
_LEEWAY = 1.3
_FRAME_TOKENS = 50
_BUILDS_ITS_REQUESTS = ("call", "node")
"""The history of a delegation or a handoff is followed by the sizes of its calls."""


class History(NamedTuple):
    results: Mapping[str, float] = {}
    """The tokens of each result that it holds, by boundary id."""
    tokens: int = 0
    """Those of its briefings and results."""
    is_known: bool = True
    """False when it holds something that the run does not show."""


NO_HISTORY, _UNKNOWN = History(), History(is_known=False)


def histories_on_server(
    run: RunView, briefed_with: Callable[[Boundary], Mapping[str, float]]
) -> dict[str, History]:
    """Returns the history from which each boundary goes on, for those that go on from one.

    `briefed_with` gives the results that a boundary's own briefing holds.
    """
    if not any("history" in call.unseen for call in run.model_calls):
        return {}
    found: dict[str, History] = {}
    latest: dict[object, tuple[ModelCall, History]] = {}
    for call in run.model_calls:
        if call.facts.get(attr.STATUS) == "error":
            continue
        conversation = attr.CONVERSATION_ID, str(call.facts.get(attr.CONVERSATION_ID, ""))
        named = str(call.facts.get(attr.PREVIOUS_RESPONSE_ID, ""))
        earlier, history = latest.get(named) or latest.get(conversation) or (None, NO_HISTORY)
        if _is_shortened(earlier, call) if earlier else _has_unseen_past(call):
            earlier, history = None, _UNKNOWN
        owner = run.by_id.get(call.boundary_id or "")
        if owner and (earlier is None or earlier.boundary_id != owner.boundary_id):
            if before := earlier and run.by_id.get(earlier.boundary_id or ""):
                history = _with_step(history, before, briefed_with(before))
            if history is not NO_HISTORY and owner.kind in _BUILDS_ITS_REQUESTS:
                found.setdefault(owner.boundary_id, history)
        if response := call.facts.get(attr.RESPONSE_ID):
            latest[str(response)] = call, history
        if conversation[1]:
            latest[conversation] = call, history
    return found


def _with_step(history: History, step: Boundary, briefed: Mapping[str, float]) -> History:
    results = {**history.results, **briefed}
    if len(results) > _FOLLOWED:
        results = dict(heapq.nlargest(_FOLLOWED, results.items(), key=lambda item: item[1]))
    if step.result:
        results[step.boundary_id] = step.result.tokens
    added = sum(payload.tokens for payload in (step.briefing, step.result) if payload)
    return History(results, history.tokens + added, history.is_known)


def _is_shortened(earlier: ModelCall, call: ModelCall) -> bool:
    """Whether the server compacted or truncated the history, so that what is left is unknown."""
    before, now = Usage.of(earlier).input, Usage.of(call).input
    return bool(before and now and now < before * _SHORTENED_BELOW)


def _has_unseen_past(call: ModelCall) -> bool:
    """A conversation that has just begun is billed for no more than the request holds."""
    if "history" not in call.unseen:
        return False
    if attr.PREVIOUS_RESPONSE_ID in call.facts or call.input_tokens is None:
        return True
    sent = sum(m.payload.tokens for m in call.request or () if isinstance(m, Message))
    return call.input_tokens > sent * _LEEWAY + _FRAME_TOKENS
