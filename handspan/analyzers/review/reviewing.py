"""The two halves of a review, on an open store: what is still to be asked, and keeping answers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from handspan.analyzers.engine.checking import view_of
from handspan.analyzers.engine.findings import StoredFindings, with_findings
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.review.answers import Answer, UnusableAnswerError
from handspan.analyzers.review.questions import (
    LEAST_QUESTION_TOKENS,
    QUESTION_TOKENS,
    Question,
    is_suspicion,
    questions_about,
    suspicion_id,
)
from handspan.analyzers.review.transcript import digest_of, transcript
from handspan.analyzers.review.verdict import Verdict
from handspan.analyzers.review.verification import verified
from handspan.config.charset import well_formed
from handspan.config.settings import Settings
from handspan.model.errors import HandspanError
from handspan.model.records import Finding, Review, span_id_from
from handspan.payloads.privacy.redaction import redact
from handspan.store import RunRecords, Selection, Store

UNNAMED_READER = "a model"
_READER_CHARS = 80
_QUESTION_ID = re.compile(r"([\da-f]{8})-(\d{1,6})/\d{1,6}")


@dataclass(frozen=True, slots=True)
class Asked:
    """What there is to ask about one run."""

    questions: list[Question]
    """Those that have no answer yet."""
    has_text: bool


def no_text() -> HandspanError:
    return HandspanError(
        "there is nothing to review: no briefing or result of these runs has its text.",
        'They were recorded with `capture` set to "structure", or by a tracer whose '
        "capture of content was off. Record them again with their text.",
    )


def open_questions(
    store: Store,
    settings: Settings,
    run_ids: Sequence[str],
    *,
    limit: int = QUESTION_TOKENS,
    again: bool = False,
) -> Iterator[Asked]:
    """For each run, oldest first. The store's findings must be up to date."""
    for records, findings in _with_findings(store, run_ids):
        with view_of(store.path, records, settings) as run:
            answered = _answered(run) if run.reviews and not again else set()
            questions = [] if _is_whole(answered) else questions_about(run, findings, limit)
            asked = Asked([q for q in questions if q.id not in answered], _has_text(run))
        yield asked


def keep_answers(
    store: Store, settings: Settings, answers: Sequence[tuple[str, Answer, str]]
) -> list[Verdict | UnusableAnswerError]:
    """Verifies and stores each answer, which is given between its run's id and its reader.

    The findings appear when the store is next checked.
    """
    outcomes: list[Verdict | UnusableAnswerError] = [
        UnusableAnswerError("the store has no such run") for _ in answers
    ]
    places: dict[str, list[int]] = {}
    for at, (run_id, _, _) in enumerate(answers):
        places.setdefault(run_id, []).append(at)
    reviews = []
    for records, findings in _with_findings(store, list(places)):
        with view_of(store.path, records, settings) as run:
            for at in places[records.run_id] if run.boundaries else ():
                try:
                    review, outcomes[at] = _review(run, findings, *answers[at][1:])
                    reviews.append(review)
                except UnusableAnswerError as error:
                    outcomes[at] = error
    store.add(reviews)
    return outcomes


def _with_findings(
    store: Store, run_ids: Sequence[str]
) -> Iterator[tuple[RunRecords, list[Finding]]]:
    return with_findings(store.records, run_ids, StoredFindings(store, run_ids, Selection()))


def _review(
    run: RunView, findings: list[Finding], answer: Answer, reader: str
) -> tuple[Review, Verdict]:
    if not _has_text(run):
        raise UnusableAnswerError("that run has no captured text")
    digest = digest_of(run)
    if not answer.question and len(questions_about(run, [], LEAST_QUESTION_TOKENS)) > 1:
        raise UnusableAnswerError(
            'it does not give its "question", of which this run may have many'
        )
    question = _QUESTION_ID.search(answer.question or f"{digest}-1/1")
    if question is None or question[1] != digest:
        raise UnusableAnswerError("it is about another run, or the run has changed since")
    suspicions = {suspicion_id(finding) for finding in findings if is_suspicion(finding)}
    verdict, first = verified(run, answer, suspicions), run.boundaries[0]
    # It has the run's own time, so that a review makes no run look newer to `prune` or `--since`.
    review = Review(
        run=first.run,
        span_id=span_id_from(first.run.run_id, "review", question[2]),
        start_ns=first.start_ns + 1,
        end_ns=first.start_ns + 1,
        timed=first.timed,
        question=question[0],
        reader=" ".join(redact(well_formed(reader)).split())[:_READER_CHARS] or UNNAMED_READER,
        verdict=verdict.model_dump_json(exclude_defaults=True),
    )
    return review, verdict


def _has_text(run: RunView) -> bool:
    return any(each.words for each in run.derived(transcript))


def _answered(run: RunView) -> set[str]:
    """The questions about the run as it is now that have an answer."""
    digest = digest_of(run)
    return {review.question for review in run.reviews if review.question.startswith(digest)}


def _is_whole(answered: set[str]) -> bool:
    """Whether every part is there, under whichever limit the run was split."""
    totals = [int(id_.rpartition("/")[2]) for id_ in answered]
    return any(totals.count(parts) >= parts for parts in totals)
