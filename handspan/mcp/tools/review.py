"""The tools `review_question` and `review_answer`, which make the agent the reviewer."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from handspan.analyzers.engine.findings import grouped
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.engine.selection import RunSelector
from handspan.analyzers.review import answers
from handspan.analyzers.review.questions import Question, is_suspicion, suspicion_id
from handspan.analyzers.review.reviewing import (
    UNNAMED_READER,
    keep_answers,
    no_text,
    open_questions,
)
from handspan.analyzers.review.verdict import Verdict
from handspan.analyzers.review.verification import verified
from handspan.dashboards.text import counted, inert
from handspan.mcp.paging import Answer
from handspan.mcp.tool import Call, Tool, ToolOnRuns
from handspan.mcp.tools.findings import described
from handspan.model.errors import HandspanError
from handspan.model.records import Finding
from handspan.store import Selection

_RUNS_PER_READ = 64


class ReviewQuestion(ToolOnRuns):
    """Makes you the reviewer of a run, to find the lost constraints and the dropped, changed or
    invented values that rules miss. Gives instructions and all of the run's text, for the newest
    chosen run that has no review yet. Read every page, then call review_answer."""

    name = "review_question"

    again: Annotated[bool, Field(description="Also ask about a run that was reviewed.")] = False
    part: Annotated[
        int | None, Field(ge=1, description="With again: which question, if the run has several.")
    ] = None

    def respond(self, call: Call) -> Answer:
        if self.part and not self.again:
            raise HandspanError("`part` is for a run that was reviewed.", "Set `again` too.")
        with call.reading() as reading:
            questions = self._of_the_newest_open_run(reading)
        if not questions:
            return Answer("Every chosen run that has text is reviewed. `again` asks all the same.")
        if (part := self.part or 1) > len(questions):
            has = counted(len(questions), "question")
            raise HandspanError(f"that run has {has}.", "Give a lower `part`.")
        question = questions[part - 1]
        several = f" It is one of {len(questions):,} about this run." * (len(questions) > 1)
        # The run starts at the first line that ends in the question's id.
        start = question.prompt.rfind("\n", 0, question.prompt.index(f" run {question.id}\n")) + 1
        return Answer(
            f"This question has {counted(question.tokens, 'token')}.{several} Read it to its last "
            f'page, then give your JSON to review_answer with the run_id "{question.run_id}".\n\n'
            + question.prompt[:start].rstrip(),
            question.prompt[start:],
        )

    def _of_the_newest_open_run(self, reading: RunSelector) -> list[Question]:
        """Reads in growing batches, since the very newest run is most often the one."""
        run_ids = [run.run_id for run in reading.runs(self.selection) if run.boundaries]
        size, has_text = 1, False
        while run_ids:
            batch, newest = run_ids[-size:], list[Question]()
            del run_ids[-size:]
            for asked in open_questions(reading.store, reading.settings, batch, again=self.again):
                has_text |= asked.has_text
                newest = asked.questions or newest
            if newest:
                return newest
            size = min(size * 2, _RUNS_PER_READ)
        if not has_text:
            raise no_text()
        return []


class ReviewAnswer(Tool):
    """Stores your answer to review_question. Each fault must name a real text and quote it
    exactly; those that do become findings. Returns what was verified, and what was rejected and
    why. A second answer to the same question replaces the first."""

    name = "review_answer"
    is_read_only = False

    run_id: Annotated[str, Field(min_length=1, description="As review_question gave it.")]
    answer: Annotated[
        dict[str, Any] | str, Field(description="The JSON that the question asks for.")
    ]
    reader: Annotated[
        str | None, Field(description="Your model's name. By default, the client's name.")
    ] = None

    def respond(self, call: Call) -> Answer:
        text = self.answer
        if not isinstance(text, str):
            # An answer is found in a text by its first key, so the known keys go first.
            text = json.dumps({"question": None} | text, ensure_ascii=False)
        reader = self.reader or call.client or UNNAMED_READER
        with call.reading() as reading:
            store, settings, run_id = reading.store, call.settings, self._one_run(reading)
            try:
                answer = answers.read_answer(text)
            except answers.UnusableAnswerError as error:
                raise _unusable(error) from None
            [verdict] = keep_answers(store, settings, [(run_id, answer, reader)])
            if not isinstance(verdict, Verdict):
                raise _unusable(verdict)
            call.failures |= refresh_findings(store, settings)
            findings, [records] = store.findings([run_id]), store.records([run_id])
            [asked] = open_questions(store, settings, [run_id])
        lines = [f"Verified: {fault.kind} {fault.value!r}." for fault in verdict.faults]
        lines += (f"Verified: the doubt about {doubt.suspicion}." for doubt in verdict.doubts)
        with RunView.of(records, settings) as run:
            lines += _rejections(run, answer, findings)
        reviewed = [described(group, 1) for group in grouped(f for f in findings if f.reader)]
        blocks = filter(None, ["\n".join(map(inert, lines)), *reviewed])
        return Answer(_account(verdict, len(asked.questions)), "\n\n".join(blocks))

    def _one_run(self, reading: RunSelector) -> str:
        run, *others = reading.active(Selection(run=self.run_id))
        if others:
            raise HandspanError("several runs have that name.", "Give the question's run_id.")
        return run.run_id


def _unusable(why: answers.UnusableAnswerError) -> HandspanError:
    return HandspanError(
        f"the answer cannot be used: {why}.",
        "Nothing was stored. Call review_question for this run, and answer that.",
    )


def _account(verdict: Verdict, still_open: int) -> str:
    words = (
        f"Kept the answer: {counted(len(verdict.faults), 'fault')} verified, "
        f"{counted(len(verdict.doubts), 'finding')} of a rule doubted, "
        f"{len(verdict.rejected):,} rejected."
    )
    if verdict.rejected:
        words += " To correct an item, send the whole answer again."
    if still_open:
        words += f" review_question has {counted(still_open, 'more question')} about this run."
    if verdict.faults:
        words += " After the fix, call `contract` with from_findings and this run."
    return words


def _rejections(run: RunView, answer: answers.Answer, findings: list[Finding]) -> Iterator[str]:
    """A verdict has the reasons alone. Verifying ever longer lists shows whose each one is."""
    suspicions = {suspicion_id(finding) for finding in findings if is_suspicion(finding)}

    def reasons(member: str, items: list[Any]) -> list[str]:
        only = answers.Answer.model_validate({"faults": [], member: items})
        return verified(run, only, suspicions).rejected

    for member, items in (("faults", answer.faults), ("mistaken", answer.mistaken or [])):
        at = 0
        for earlier, reason in enumerate(reasons(member, items)):
            while len(reasons(member, items[: at + 1])) <= earlier:
                at += 1
            yield f"Rejected: {member}[{at}], since {reason}."
