"""`TRACER SINK CALLS SEED`: makes that many calls of each kind, and prints what they cost."""

import atexit
import gc
import json
import os
import sys
import time

from benchmarks.payloads import KINDS, Writer
from benchmarks.programs.agent import traced_by
from benchmarks.programs.tracers import TRACERS

WARM_UP = 100
BATCH = 500
"""Well within the 2,048 spans of the peers' queues, so that none saves time by dropping some."""


def main(tracer: str, sink: str, count: int, seed: str) -> None:
    costs: dict[str, float] = {}

    # Registered first, so it runs after the tracer's own work at exit.
    @atexit.register
    def report() -> None:
        used = os.times()
        print(json.dumps(costs | {"children": used.children_user + used.children_system}))

    writer = Writer(seed)
    warm_up = [writer.call(kind) for kind in KINDS for _ in range(WARM_UP)]
    started = time.process_time()
    decorate, flush = TRACERS[tracer](sink)
    make = traced_by(decorate)
    make(warm_up[:1])
    flush()
    costs["start"] = time.process_time() - started
    make(warm_up[1:])
    flush()

    for done in range(0, count, BATCH):
        for kind in KINDS:
            calls = [writer.call(kind) for _ in range(min(BATCH, count - done))]
            gc.freeze()  # No tracer should pay for scanning the calls that are still to come.
            thread, process = time.thread_time(), time.process_time()
            make(calls)
            thread = time.thread_time() - thread
            flush()
            process = time.process_time() - process
            for clock, seconds in (("caller", thread), ("process", process)):
                costs[f"{clock} {kind}"] = costs.get(f"{clock} {kind}", 0) + seconds / count


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
