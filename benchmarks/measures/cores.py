"""Checking on two cores, and by two checkers on ClickHouse, against one. Size: boundaries."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks.kept import STORE
from benchmarks.large_store import build, records
from benchmarks.plan import Plan, verify
from benchmarks.processes import HANDSPAN, Usage, new_home, run_program
from benchmarks.tables import Detail, Outcome, Target, figure
from handspan.config.settings import load_settings
from handspan.store import open_store
from tests.servers import get_json
from tests.store import clickhouse

_CHECK = (*HANDSPAN, "check", "--fail-on", "never")
_TARGET = 1.7


def measure(plan: Plan) -> Outcome:
    size, rounds = plan.size(full=40_000, quick=4000), plan.rounds(full=3)
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))[:2]]
    verify(len(cores) == 2, "this needs two cores")
    unchecked = new_home(plan, "cores") / STORE
    build(unchecked, size, checked=False)

    def on(count: int) -> Usage:
        home = new_home(plan, f"cores-{count}")
        shutil.copytree(unchecked, home / STORE)
        return Usage(
            *run_program("meter", ["taskset", "-c", ",".join(cores[:count]), *_CHECK], home)
        )

    taken = [(on(1), on(2)) for _ in range(rounds)]
    one, two = (Usage(*map(median, zip(*side, strict=True))) for side in zip(*taken, strict=True))
    ratio = one.seconds / two.seconds
    target = Target(
        f"`check` of {size:,} boundaries on two cores",
        f"{figure(two.seconds)} s",
        f"{figure(one.seconds)} s, on one",
        ratio,
        f"at least {_TARGET}",
        ratio >= _TARGET,
    )
    rows: list[list[str | float | None]] = [
        ["DuckDB, one core", one.seconds, 1.0, one.cpu_seconds, None],
        ["DuckDB, two cores", two.seconds, ratio, two.cpu_seconds, None],
    ]
    if clickhouse.PYTHON.exists():
        with clickhouse.running(new_home(plan, "engine")) as engine:
            alone, both = (_shared(plan, engine, size, count) for count in (1, 2))
        rows += (
            [f"ClickHouse, {name}", seconds, alone[0] / seconds, *cpu]
            for name, (seconds, *cpu) in (("one checker", alone), ("two checkers", both))
        )
    columns = ["Store", "Seconds", "Speed", "Seconds of CPU", "The server's"]
    return Outcome([target], [Detail(f"Checking {size:,} boundaries", columns, rows)])


def _shared(plan: Plan, engine: clickhouse.Engine, size: int, count: int) -> list[float]:
    """The seconds until the last checker has ended, the CPU of all, and the server's."""
    url, homes = engine.url(f"checkers_{count}"), [new_home(plan, "checker") for _ in range(count)]
    with open_store(load_settings(store=url, spool=homes[0]), create=True) as store:
        store.add(records(size))

    def check(home: Path) -> Usage:
        settings = {"HANDSPAN_STORE": url, "HANDSPAN_CHECK_WORKERS": "1"}
        return Usage(*run_program("meter", _CHECK, home, settings=settings))

    clock = f"http://127.0.0.1:{engine.port}/"
    before = get_json(clock)
    with ThreadPoolExecutor(count) as threads:
        used = list(threads.map(check, homes))
    server = get_json(clock) - before
    return [max(each.seconds for each in used), sum(each.cpu_seconds for each in used), server]
