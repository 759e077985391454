"""A live page from a store ten times as large. Size: boundaries of the larger one."""

import http.client
import time
from contextlib import ExitStack, closing
from statistics import median

from benchmarks import servers
from benchmarks.kept import STORE
from benchmarks.large_store import RUN_BOUNDARIES, build
from benchmarks.plan import Plan, verify
from benchmarks.processes import new_home
from benchmarks.tables import Detail, Outcome
from handspan.dashboards.live.indexing import current_index
from handspan.model.records import run_id_from
from handspan.store import open_store

_PAGES = {
    "Overview": "/",
    "List of runs": "/runs",
    "The list, from half-way": "/runs?from={middle}",
    "Search": "/runs?q=refund_reader",
    "One run": "/runs/{middle}",
}


def measure(plan: Plan) -> Outcome:
    large, rounds = plan.size(full=100_000, quick=5000), plan.rounds(full=7, quick=3)
    sizes = max(large // 10, 100), large
    rows: list[list[str | float]] = []
    with ExitStack() as stack:
        ports = {}
        for size in sizes:
            home = new_home(plan, f"pages-{size}")
            build(home / STORE, size)
            with open_store(home / STORE) as store:
                current_index(store)
            ports[size] = stack.enter_context(servers.handspan(home)).port
        for name, path in _PAGES.items():
            taken = [[_milliseconds(ports[n], path, n) for n in sizes] for _ in range(rounds)]
            few, many = map(median, zip(*taken, strict=True))
            rows.append([name, few, many, many / few])
    columns = ["Page", *(f"{size:,} boundaries" for size in sizes), "As a multiple"]
    return Outcome(details=[Detail("A live page, in ms", columns, rows)])


def _milliseconds(port: int, path: str, boundaries: int) -> float:
    middle = run_id_from(str(boundaries // RUN_BOUNDARIES // 2))
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        started = time.perf_counter()
        connection.request("GET", path.format(middle=middle))
        response = connection.getresponse()
        body = response.read()
        took = time.perf_counter() - started
    verify(response.status == 200 and b"ticket " in body, f"{path} shows no run")
    return took * 1000
