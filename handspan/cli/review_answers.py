"""Answers on their way into the store, from a model or from a file."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from handspan.analyzers.review.answers import Answer, UnusableAnswerError, read_answer
from handspan.analyzers.review.reviewing import keep_answers
from handspan.cli.reading import read_store
from handspan.config.settings import Settings
from handspan.dashboards.text import counted
from handspan.importers.files import open_log
from handspan.model.errors import HandspanError

_BATCH = 500
_BATCH_SECONDS = 2.0


@dataclass(slots=True)
class Keeper:
    """Stores answers every few seconds, so the store is not held while a model thinks."""

    settings: Settings
    run_ids: dict[str, None] = field(default_factory=dict)
    kept: int = 0
    faults: int = 0
    doubts: int = 0
    rejected: dict[str, list[str]] = field(default_factory=dict)
    """By reason, the run of each item of a kept answer that failed verification."""
    unusable: list[str] = field(default_factory=list)
    """For each answer that was not kept, where it came from and why."""
    useless_in_a_row: int = 0
    _waiting: list[tuple[str, tuple[str, Answer, str]]] = field(default_factory=list)
    _flushed: float = field(default_factory=time.monotonic)

    def add(
        self, where: str, run_id: str, answer: str, reader: str, problem: str | None = None
    ) -> None:
        try:
            if problem:
                raise UnusableAnswerError(problem)
            parsed = read_answer(answer)
        except UnusableAnswerError as error:
            self.refuse(where, error)
            self.useless_in_a_row += 1
            return
        self.useless_in_a_row = 0
        self._waiting.append((where, (run_id, parsed, reader)))
        if len(self._waiting) >= _BATCH or time.monotonic() - self._flushed >= _BATCH_SECONDS:
            self.flush()

    def refuse(self, where: str, why: object) -> None:
        self.unusable.append(f"{where} cannot be used: {why}")

    def flush(self) -> None:
        if not self._waiting:
            return
        with read_store(self.settings) as reading:
            outcomes = keep_answers(reading.store, self.settings, [a for _, a in self._waiting])
        for (where, (run_id, _, _)), outcome in zip(self._waiting, outcomes, strict=True):
            if isinstance(outcome, UnusableAnswerError):
                self.refuse(where, outcome)
                continue
            self.run_ids[run_id] = None
            self.kept += 1
            self.faults += len(outcome.faults)
            self.doubts += len(outcome.doubts)
            for reason in outcome.rejected:
                self.rejected.setdefault(reason, []).append(run_id)
        self._waiting, self._flushed = [], time.monotonic()

    def complaint(self) -> HandspanError | None:
        if not self.unusable:
            return None
        others = len(self.unusable) - 1
        more = f" Nor can {counted(others, 'other answer')}." if others else ""
        return HandspanError(f"{self.unusable[0].rstrip('.')}.{more}")


def answers_in(path: Path, keeper: Keeper) -> Iterator[tuple[str, str, str, str | None]]:
    """Each line's place, run, answer and model. `keeper` is told of those that are not answers."""
    is_empty = True
    with open_log(path) as file:
        for document in file.documents():
            lines = document.value if isinstance(document.value, list) else [document.value]
            for line in lines:
                where, is_empty = f"{file.shown}, line {document.line},", False
                members = line if isinstance(line, dict) else {}
                run_id, answer, model = map(members.get, ("run_id", "answer", "model"))
                answer = json.dumps(answer) if isinstance(answer, dict) else answer
                if isinstance(run_id, str) and isinstance(answer, str):
                    yield where, run_id, answer, model if isinstance(model, str) else None
                else:
                    keeper.refuse(where, 'it needs a "run_id" and an "answer"')
        if damage := file.damage(imported=not is_empty):
            keeper.unusable.insert(0, str(damage))
        elif is_empty:
            raise HandspanError(f"{file.shown} holds no answer.")
