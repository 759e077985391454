"""From stored runs to verdicts: read a step, release the store, judge on every core."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from handspan.analyzers.engine.checking import Profiles
from handspan.analyzers.engine.worker import Task, Verdict, verdicts_of
from handspan.analyzers.engine.worker_pool import WorkerPool, worker_count
from handspan.config.settings import Settings
from handspan.store import Store
from handspan.store.batches import RunSize, size_batches

# Work is weighed in tokens; see `RunSize`. The rules take from 2 to 20 µs for each.
_LIGHT = 25_000
"""So little is judged in about the time that it takes to open the store again."""
_TASK = 100_000
_WORTH_WORKERS = 600_000
"""Each takes half a second to start."""
_POLL_SECONDS = 0.2


@dataclass(slots=True)
class Pipeline:
    store: Store
    settings: Settings
    profiles: Profiles
    to_keep: bool
    """Whether the verdicts are for the store. Runs are then shared with other checkers."""
    advance: Callable[[int, int], None] | None = None
    with_figures: bool = False
    """Verdicts for the store always have them."""
    has_released: bool = False

    def verdicts(self, run_ids: Sequence[str]) -> Iterator[list[Verdict]]:
        """A step at a time, oldest first.

        Runs that another checker has claimed are waited for, and judged here if it dies.
        """
        sizes = self.store.sizes(run_ids)
        weight, step = _weight(sizes), self.store.checks.step
        count = min(worker_count(self.settings), len(sizes)) if weight > _WORTH_WORKERS else 1
        batches = deque(size_batches(sizes, step))
        queued: deque[tuple[int, Callable[[], Iterable[Verdict]]]] = deque()
        elsewhere: list[RunSize] = []
        done = 0
        with WorkerPool(count) if count > 1 else nullcontext() as pool:
            while batches or queued or elsewhere:
                if not (batches or queued):
                    time.sleep(_POLL_SECONDS)
                    batches.extend(size_batches(elsewhere, step))
                    elsewhere = []
                # Workers get half a step ahead, which keeps them busy while the store is used.
                ahead = step // 2 if pool else 0
                while batches and sum(tokens for tokens, _ in queued) <= ahead:
                    for tokens, task in self._tasks(batches.popleft(), elsewhere):
                        answer = pool.submit(task).result if pool else partial(verdicts_of, task)
                        queued.append((tokens, answer))
                if not queued:
                    continue
                found: list[Verdict] = []
                self._release(weight)
                while sum(tokens for tokens, _ in queued) > (ahead if batches else 0):
                    found += queued.popleft()[1]()
                    if self.advance:
                        self.advance(done + len(found), len(sizes))
                done += len(found)
                yield found

    def verdicts_for(self, seconds: float, run_ids: Sequence[str], weight: int) -> list[Verdict]:
        """Of the first runs that nobody else has claimed: one, and more while there is time."""
        found: list[Verdict] = []
        for batch in size_batches(self.store.sizes(run_ids), weight):
            if tasks := self._tasks(batch, []):
                deadline = time.monotonic() + seconds
                self._release(_weight(batch))
                for verdict in (each for _, task in tasks for each in verdicts_of(task)):
                    found.append(verdict)
                    if time.monotonic() >= deadline:
                        break
                break
        return found

    def _tasks(self, batch: list[RunSize], elsewhere: list[RunSize]) -> list[tuple[int, Task]]:
        """Each with its weight. The runs that another checker has are added to `elsewhere`."""
        if self.to_keep:
            batch, busy = self.store.checks.claim(batch)
            elsewhere += busy
        else:
            batch = self.store.sizes([size.run_id for size in batch])  # They may have grown.
        rows = self.store.span_rows(batch)
        return [
            (
                _weight(some),
                Task(
                    [(size.run_id, rows[size.run_id]) for size in some],
                    self.store.path,
                    self.settings,
                    self.profiles,
                    observe=self.to_keep,
                    with_figures=self.to_keep or self.with_figures,
                ),
            )
            for some in size_batches(batch, _TASK)
        ]

    def _release(self, weight: int) -> None:
        if weight > _LIGHT:
            self.has_released = True
            self.store.release()


def _weight(sizes: Iterable[RunSize]) -> int:
    return sum(size.tokens for size in sizes)
