"""One agent gets nearly the same briefing again and again.

## What it finds

Briefings to one agent, from one sender, that differ by no more than a few added words, as many
times as the threshold of 3. Another identifier, number or subject makes another task. Retries
after a failure do not count. In a shared chat, where "scroll down" means something new each time,
the results must repeat too. There the briefings may be reworded, when the results open with the
same line and have three quarters of their words in common.

Where each briefing is the whole history so far, as for a graph's node or a handoff, the job is
its newest order: the last message that is not a tool's, with the other texts of the state. The same
job must then get the same answer each time. An agent's own loop of tool calls does not count.

## Why it hurts

The sender is stuck: it did not get what it needed, or forgot that it did, and asks again in the
same words. Each round costs as much as the first, and tends to end the same way.

## The fix

When a result is not good enough, say in the next briefing what was wrong with it. Keep a list of
finished tasks in the sender's state, and cap the rounds. Where you sample an agent several times
on purpose, set `ignore=["repeated-delegation"]` on it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from handspan.analyzers.engine.rule import Rule
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.engine.settled import digest_of
from handspan.analyzers.lineage.feeds import Feeds
from handspan.analyzers.lineage.jobs import answer_of, job_in
from handspan.model.attributes import IN_CHAT
from handspan.model.records import Boundary, Finding
from handspan.payloads.search.contents import Contents
from handspan.payloads.search.failures import reported_failure
from handspan.payloads.search.mentions import stems
from handspan.payloads.search.words import spaced_out, terms_in

_FILLER = frozenset(
    {"please", "again", "now", "the", "a", "an", "to", "of", "and", "for", "try", "once", "more"}
    | {"could", "can", "you", "me", "kindly", "retry", "just", "still", "thanks", "thank", "be"}
)
_RECENT_TASKS = 6
_TASK_BYTES = 16
_FULL_RESULT_WORDS = 12
_SAME_BRIEFING = (
    "nearly the same briefing",
    "tell {agent} what was wrong with its last result, and cap the rounds.",
)
_SAME_JOB = (
    "the same job, under a growing history,",
    "end the loop once {agent} has answered, and check that only one route leads back into it.",
)


@dataclass(slots=True)
class Task:
    words: frozenset[str]
    times: list[Boundary]


def check(run: RunView) -> Iterator[Finding]:
    limit = max(RULE.threshold_in(run), 2)
    turns: dict[tuple[str | None, str, str], list[Boundary]] = defaultdict(list)
    for boundary in run.boundaries:
        if boundary.kind != "entry" and boundary.status == "ok":
            turns[boundary.parent_id, boundary.sender, boundary.agent].append(boundary)
    told: set[tuple[str | None, str, str]] = set()
    for (parent, sender, agent), boundaries in turns.items():
        if len(boundaries) < limit:
            continue
        briefed = [boundary for boundary in boundaries if boundary.kind in ("call", "delegation")]
        repeats = (task.times for task in _tasks(run, briefed) if len(task.times) >= limit)
        loops = [times for times in repeats if _is_stuck(run, times, limit)]
        if not loops and IN_CHAT in boundaries[0].facts:
            loops = _reworded(run, boundaries)
        what, fix = _SAME_BRIEFING
        # Two agents that hand a job back and forth are one loop.
        if all(len(times) < limit for times in loops) and (parent, agent, sender) not in told:
            loops, (what, fix) = _under_a_history(run, boundaries), _SAME_JOB
        for times in (times for times in loops if len(times) >= limit):
            told.add((parent, sender, agent))
            again = sum(p.tokens for b in times[1:] for p in (b.briefing, b.result) if p)
            yield RULE.finding(
                times[limit - 1],
                f"{sender} gave {agent} {what} {len(times):,} times; the repeats moved {again:,} "
                "tokens.",
                fix.format(agent=agent),
                tokens=again,
                related_id=times[0].boundary_id,
            )


def _tasks(run: RunView, boundaries: list[Boundary]) -> list[Task]:
    """Only briefings with the same figures can be one task, so no others are compared."""
    by_figures: dict[str, list[Boundary]] = defaultdict(list)
    for boundary in boundaries:
        if figures := run.settled("figures", boundary, partial(_figures_asked, run, boundary)):
            by_figures[figures].append(boundary)
    found: list[Task] = []
    for alike in (each for each in by_figures.values() if len(each) > 1):
        tasks: list[Task] = []
        for boundary in alike:
            words = (
                briefing.derived(_words) if (briefing := run.briefing(boundary)) else frozenset()
            )
            if same := next((t for t in tasks[-_RECENT_TASKS:] if _is_alike(t.words, words)), None):
                same.times.append(boundary)
            else:
                tasks.append(Task(words, [boundary]))
        found += tasks
    return found


def _figures_asked(run: RunView, boundary: Boundary) -> str | None:
    """A digest of those in its briefing. None unless that is a task, and it did not fail."""
    briefing, result = run.briefing(boundary), run.result(boundary)
    if not briefing or not briefing.whole or briefing.hashed:
        return None
    if result and reported_failure(result):
        return None
    if not any(len(text.encode()) >= _TASK_BYTES for text in briefing.columns.strings):
        return None
    return digest_of(sorted(_figures(briefing.derived(_words))))


def _words(contents: Contents) -> frozenset[str]:
    return _words_in(" ".join(contents.values))


def _words_in(text: str) -> frozenset[str]:
    return frozenset(terms_in(spaced_out(text.casefold()))) - _FILLER


def _figures(words: frozenset[str]) -> frozenset[str]:
    return frozenset(word for word in words if not word.isalpha())


def _under_a_history(run: RunView, boundaries: list[Boundary]) -> list[list[Boundary]]:
    """Turns in which the same job got the same answer, whatever history came with it."""
    by_figures: dict[frozenset[str], list[tuple[Task, frozenset[str]]]] = defaultdict(list)
    for boundary, job, answer in _with_rivals(run, boundaries):
        asked, answered = _words_in(job), _words_in(answer)
        known = by_figures[_figures(asked) | _figures(answered)]
        # "P-17 restarted" is said in many ways, but a review of P-17 changes with each draft.
        is_a_report = len(answered) < _FULL_RESULT_WORDS and _figures(asked) & answered
        for task, first in known[-_RECENT_TASKS:]:
            is_same = _is_alike(first, answered) or (is_a_report and _adds_little(first, answered))
            if is_same and _is_alike(task.words, asked):
                task.times.append(boundary)
                break
        else:
            known.append((Task(asked, [boundary]), answered))
    return [task.times for known in by_figures.values() for task, _ in known]


def _with_rivals(run: RunView, boundaries: list[Boundary]) -> Iterator[tuple[Boundary, str, str]]:
    """Each turn, with its job and answer, that has the same figures in those as another turn."""

    @cache
    def job(at: int) -> str:
        neighbour = boundaries[at - 1 if at else 1]
        return job_in(run.briefing(boundaries[at]), run.briefing(neighbour)) or ""

    def figures(at: int, answer: str) -> str | None:
        return digest_of(sorted(_figures(_words_in(f"{job(at)} {answer}")))) if job(at) else None

    turns = []
    for at, turn in enumerate(boundaries):
        if answer := answer_of(run, turn):
            work, before = partial(figures, at, answer), boundaries[at - 1].span_id
            # The first turn is compared with the one after it, so it is never settled.
            key = run.settled("job", turn, work, answer, before) if at else work()
            turns.append((at, answer, key))
    counts = Counter(key for _, _, key in turns)
    return (
        (boundaries[at], job(at), answer) for at, answer, key in turns if key and counts[key] > 1
    )


def _adds_little(one: frozenset[str], other: frozenset[str]) -> bool:
    """Whether the content words of one are among those of the other."""
    shorter, longer = sorted((set(stems(" ".join(words))) for words in (one, other)), key=len)
    return shorter <= longer and "not" not in one ^ other


def _reworded(run: RunView, boundaries: list[Boundary]) -> list[list[Boundary]]:
    """Turns of a chat in which much the same request got the same answer. "Done" is no answer."""
    by_opening: dict[str, list[tuple[Task, frozenset[str]]]] = defaultdict(list)
    for boundary in boundaries:
        briefing, result = run.briefing(boundary), run.result(boundary)
        if not briefing or not result or result.hashed or not (briefing.whole and result.whole):
            continue
        asked, answered = _words(briefing), _words(result)
        if len(answered) < _FULL_RESULT_WORDS or reported_failure(result):
            continue
        known = by_opening[str(result.data).partition("\n")[0]]
        for task, answer in known[-_RECENT_TASKS:]:
            if _overlap(task.words, asked) >= 0.5 and _overlap(answer, answered) >= 0.75:
                task.times.append(boundary)
                break
        else:
            known.append((Task(asked, [boundary]), answered))
    return [task.times for known in by_opening.values() for task, _ in known]


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / max(len(one | other), 1)


def _is_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    """Words may be added, but none replaced: a template with another subject is another task."""
    shorter, longer = sorted((one, other), key=len)
    return shorter <= longer and len(shorter) >= 0.8 * len(longer)


def _is_stuck(run: RunView, times: list[Boundary], limit: int) -> bool:
    if IN_CHAT in times[0].facts:
        results = [_words(result) for boundary in times if (result := run.result(boundary))]
        return sum(_is_alike(results[-1], words) for words in results) >= limit
    # Briefings that derive from different inputs, such as revised drafts, are different tasks.
    feeders = (feeder for b in times for feeder in run.derived(Feeds).feeders(b)[:1])
    origins = {feeder.briefing for feeder in feeders if feeder.agent != times[0].sender}
    return len(origins) <= 1


RULE = Rule(
    "repeated-delegation",
    "warning",
    check,
    threshold=3,
    quotes="nothing",
    concern="size",
    fix_for_a_runner="cap the rounds, and tell {agent} in its instructions when to give up.",
)
