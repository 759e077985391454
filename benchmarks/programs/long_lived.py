"""`CALLS`: calls without a pause, and prints the MiB that tracing has added after each tenth."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.payloads import KINDS, Call, Writer
from benchmarks.programs.agent import traced_by
from benchmarks.programs.tracers import handspan

LARGE_EVERY = 25


def resident_mib(field: str) -> float:
    [kib] = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kib) / 1024


def calls(writer: Writer, count: int) -> Iterator[Call]:
    for number in range(count):
        is_small = number % LARGE_EVERY
        yield writer.small_call(writer.order_id()) if is_small else writer.call(KINDS[number % 2])


def main(count: int) -> None:
    writer, before, tenths = Writer("memory"), resident_mib("VmRSS"), []
    decorate, flush = handspan("")
    make = traced_by(decorate)
    for _ in range(10):
        Path("/proc/self/clear_refs").write_text("5")  # Starts the peak afresh.
        make(calls(writer, count // 10))
        flush()
        tenths.append([resident_mib(field) - before for field in ("VmRSS", "VmHWM")])
    print(json.dumps(tenths))


if __name__ == "__main__":
    main(int(sys.argv[1]))
