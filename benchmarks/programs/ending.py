"""`TRACER SINK CALLS PAUSE`: makes calls, then kills itself after that pause, or ends well.

It prints the seconds of CPU that a call cost its thread, and the seconds that it held it up.
"""

import gc
import json
import os
import signal
import sys
import time

from benchmarks.payloads import KINDS, Writer
from benchmarks.programs.agent import traced_by
from benchmarks.programs.tracers import TRACERS

WARM_UP = 1


def main(tracer: str, sink: str, count: int, pause: float | None) -> None:
    writer = Writer("ending")
    calls = [writer.call(KINDS[number % 2]) for number in range(WARM_UP + count)]
    decorate, flush = TRACERS[tracer](sink)
    make = traced_by(decorate)
    make(calls[:WARM_UP])
    flush()
    gc.freeze()
    thread, started = time.thread_time(), time.perf_counter()
    make(calls[WARM_UP:])
    took = time.thread_time() - thread, time.perf_counter() - started
    print(json.dumps([seconds / count for seconds in took]), flush=True)
    if pause is None:
        flush()
        return
    if pause:
        time.sleep(pause)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    pause = None if sys.argv[4] == "None" else float(sys.argv[4])
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), pause)
