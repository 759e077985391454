"""A briefing is longer than an agent needs.

## What it finds

A briefing of over the threshold of 4,000 tokens, with the fields that weigh most. An end user's
request (an `entry`) is not judged. A graph node's state is judged only when the node calls a model.

## Why it hurts

An agent is started to work in a clean context. A long briefing fills it before the work begins,
is paid for on each of its turns, and hides the task among the material.

## The fix

Send the task and the few values that it needs. Pass documents as paths or keys that the agent can
open. In LangGraph, give the node a narrower input type, or use `Send`; with the OpenAI Agents SDK,
set an `input_filter`.
"""

from collections.abc import Iterator

from handspan.analyzers.engine.rule import Rule, heaviest
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.feeds import Feeds
from handspan.model.records import Boundary, Finding
from handspan.payloads import checks


def check(run: RunView) -> Iterator[Finding]:
    limit = RULE.threshold_in(run)
    for boundary in run.boundaries:
        if finding := checks.oversized_briefing(boundary, limit, heaviest):
            is_unread_state = boundary.kind == "node" and not run.calls_of(boundary)
            if not is_unread_state and not _is_explained(run, boundary, limit):
                yield finding


def _is_explained(run: RunView, boundary: Boundary, limit: int) -> bool:
    """Whether it is long only because it carries results that `oversized-return` reports."""
    oversized = run.derived(_oversized)
    feeders = run.derived(Feeds).feeders(boundary) if oversized else ()
    carried = sum(oversized.get(feeder.boundary_id, 0) for feeder in feeders)
    return boundary.briefing is not None and boundary.briefing.tokens - carried <= limit


def _oversized(run: RunView) -> dict[str, int]:
    found = filter(run.is_over_budget, run.boundaries)
    return {each.boundary_id: each.result.tokens for each in found if each.result}


_MORE_EXACT = ("unfiltered-history", "context-dump", "duplicated-context", "growing-context")
RULE = Rule(
    *checks.OVERSIZED_BRIEFING,
    check,
    checks.BRIEFING_TOKENS,
    _MORE_EXACT,
    quotes="headings",
    concern="size",
    fix_for_a_runner="have the code print less for {agent}, and save the rest to a file.",
)
