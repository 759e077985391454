"""An orchestrator is re-sent earlier results at every step.

## What it finds

An agent that is briefed again and again, each time with the results that it already had and
some more, until the tokens paid again are over the threshold of 1,000. It is found in
hand-written loops, decorated functions and graph nodes alike. Where the workers get the same
history too, there is one finding, for the agent that leads them. A history that the provider keeps,
by `previous_response_id` or `conversation`, counts too: every request is billed for all of it.

These are not counted: an agent's own earlier answers, as in one chatbot's message list; one
document that several briefings share; a graph node that is given the state and does not send it
to a model.

## Why it hurts

The cost of a run grows with the square of its steps, and the few lines that decide the next step
are buried under results that have already been acted on. A prompt cache lowers the price, and
leaves the context as full.

## The fix

Keep the results in code or in files. Brief the orchestrator with the goal, one line for each
finished step, and the latest result:

```python
done.append(f"{step.worker}: {report.summary}")
step = supervisor({"goal": goal, "done": done})
```

With langgraph-supervisor, set `output_mode="last_message"`, and trim the messages in a
`pre_model_hook`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handspan.analyzers.engine.rule import Rule
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.containment import results_held, server_history, tokens_briefed
from handspan.model.records import Boundary, Finding


class Growth(NamedTuple):
    steps: Sequence[Boundary]
    resent: set[str]
    """The boundaries whose results were sent more than once."""
    tokens: int


def check(run: RunView) -> Iterator[Finding]:
    briefed: dict[tuple[str | None, str], list[Boundary]] = defaultdict(list)
    for boundary in run.boundaries:
        if boundary.briefing:
            briefed[boundary.parent_id, boundary.agent].append(boundary)
    limit = RULE.threshold_in(run)
    growths = (_growth(run, steps, limit) for steps in briefed.values())
    told: set[str] = set()
    for steps, resent, tokens in sorted(filter(None, growths), key=lambda g: _rank(run, g)):
        concerned = resent | {step.boundary_id for step in steps}
        if told.isdisjoint(concerned):
            first, last, agent = steps[0], steps[-1], steps[-1].agent
            briefing, fix = (
                "briefing",
                f"give {agent} the latest result, and one line for each earlier step.",
            )
            if server_history(run, last).tokens:
                briefing = "briefing, with the history on the provider's server,"
                fix = f"leave out previous_response_id or conversation, and {fix}"
            yield RULE.finding(
                last,
                f"{agent} was re-sent earlier results over {len(steps):,} steps, and {tokens:,} "
                f"tokens were paid again. Its {briefing} grew from "
                f"{tokens_briefed(run, first):,} to {tokens_briefed(run, last):,} tokens.",
                fix,
                tokens=tokens,
            )
        told |= concerned


def _rank(run: RunView, growth: Growth) -> tuple[bool, int, int]:
    """An orchestrator speaks before and after each worker, so it has the most steps."""
    is_declared = run.contract(growth.steps[0]).role == "supervisor"
    return not is_declared, -len(growth.steps), growth.steps[0].start_ns


def _growth(run: RunView, steps: Sequence[Boundary], limit: int) -> Growth | None:
    sizes = [tokens_briefed(run, step) for step in steps]
    if sum(sizes[1:]) <= limit or max(sizes) < sizes[0] * 1.1:
        return None
    before: dict[str, float] = {}
    resent: set[str] = set()
    paid = 0.0
    for step in steps:
        held = results_held(run, step, before)
        again = held.keys() & before.keys()
        # A sliding window re-sends as well, but it does not grow.
        if again and len(held) > len(before):
            paid += min(sum(min(held[id_], before[id_]) for id_ in again), _sent(run, step))
            resent |= again
        before = held
    return Growth(steps, resent, round(paid)) if paid > limit else None


def _sent(run: RunView, step: Boundary) -> int:
    """A node is given the whole state, and pays only for what it sends to a model."""
    size = tokens_briefed(run, step)
    if step.kind != "node":
        return size
    calls = [call for at in (step, *run.children(step)) for call in run.calls_of(at)]
    return min(sum(call.input_tokens or size for call in calls), size)


RULE = Rule("growing-context", "warning", check, threshold=1000, quotes="nothing", concern="size")
