"""Worker processes that judge runs.

`multiprocessing` would fork a program that has threads, or run its main module again in each
worker. A program that reads its own store through the API must suffer neither.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import SimpleQueue

from handspan.analyzers.engine.worker import Task, Verdict
from handspan.config.settings import Settings
from handspan.model.errors import HandspanError

_MOST_BY_DEFAULT = 8
"""One process that reads and saves keeps about so many busy."""
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:];"
    "from handspan.analyzers.engine.worker import main; main()"
)


def worker_count(settings: Settings) -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    cores = len(usable) if usable else os.cpu_count() or 1
    return settings.check_workers or min(cores, _MOST_BY_DEFAULT)


class WorkerPool(ExitStack):
    def __init__(self, count: int) -> None:
        super().__init__()
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        self._threads = ThreadPoolExecutor(count)
        self.callback(self._threads.shutdown, cancel_futures=True)
        for _ in range(count):
            # In a session of its own, so that Ctrl-C reaches only us. It ends with its input.
            worker = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            self.callback(_end, worker)
            self._idle.put(worker)

    def submit(self, task: Task) -> Future[list[Verdict]]:
        return self._threads.submit(self._ask, task)

    def _ask(self, task: Task) -> list[Verdict]:
        worker = self._idle.get()
        assert worker.stdin is not None
        assert worker.stdout is not None
        try:
            pickle.dump(task, worker.stdin)
            worker.stdin.flush()
            return list(pickle.load(worker.stdout))
        except (EOFError, OSError, pickle.UnpicklingError):
            raise HandspanError(
                f"a process that checks runs ended with status {worker.wait()}.",
                "Findings so far are kept, so run this again. If memory is short, set "
                "HANDSPAN_CHECK_WORKERS=1.",
            ) from None
        finally:
            self._idle.put(worker)


def _end(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()
