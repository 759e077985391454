"""`COMMAND...`: runs it, and prints its seconds, its seconds of CPU and its peak MiB.

A process of its own, because Linux starts a child's peak at the size of its parent. The peak is
that of the command and its workers together.
"""

import json
import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path


def resident_kib(pid: int) -> int:
    """Of a process and its descendants."""
    kib = 0
    with suppress(OSError):
        kib += int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() >> 10
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            kib += sum(resident_kib(int(child)) for child in children.read_text().split())
    return kib


def watch(pid: int, readings: list[int]) -> None:
    while True:
        time.sleep(0.25)
        readings.append(resident_kib(pid))


if __name__ == "__main__":
    started, readings = time.perf_counter(), list[int]()
    with subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL) as command:
        threading.Thread(target=watch, args=(command.pid, readings), daemon=True).start()
    seconds = time.perf_counter() - started
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        json.dumps(
            [seconds, used.ru_utime + used.ru_stime, max([used.ru_maxrss, *readings]) / 1024]
        )
    )
    sys.exit(command.returncode)
