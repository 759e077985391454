"""A search by value and a comparison, as the store grows. Size: boundaries of the larger one."""

import http.client
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks import servers
from benchmarks.kept import STORE
from benchmarks.large_store import build, records
from benchmarks.plan import Plan, verify
from benchmarks.processes import new_home
from benchmarks.tables import Detail, Outcome, at_most
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.config.settings import Settings
from handspan.dashboards.live.indexing import current_index
from handspan.model.records import Boundary, Run, run_id_from
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.store import open_store

_SMALL = 10_000
_NEEDLE = Run(run_id_from("needle"), "needle")
# Each with what its page must show.
_PAGES = {
    "Search by value": ("/runs?q=z-90210", "1 to 1 of 1,"),
    "Comparison of two labels": ("/compare?a=v1&b=v2", "supervisor"),
}


def measure(plan: Plan) -> Outcome:
    large, rounds = plan.size(full=1_000_000, quick=2000), plan.rounds(full=7, quick=3)
    sizes = min(max(large // 10, 100), _SMALL), large
    outcome, steps = Outcome(), []
    with ExitStack() as stack:
        ports = []
        for size in sizes:
            home = new_home(plan, f"finding-{size}")
            steps.append([f"{size:,}", *_fill(home / STORE, size)])
            ports.append(stack.enter_context(servers.handspan(home)).port)
        for name, (path, shown) in _PAGES.items():
            taken = [[_milliseconds(port, path, shown) for port in ports] for _ in range(rounds)]
            few, many = map(median, zip(*taken, strict=True))
            title, of = f"{name}, {large:,} boundaries", f"{sizes[0]:,} boundaries"
            outcome.targets.append(at_most(5, title, many, few, "ms", of))
    columns = ["Boundaries", "Checking", "Indexing, before the first list"]
    outcome.details.append(Detail("The index of runs, in seconds of CPU", columns, steps))
    return outcome


def _fill(path: Path, boundaries: int) -> list[float]:
    """Adds one run with a value of its own. Gives the time to check, and then to index."""
    build(path, boundaries, checked=False)
    first = next(record for record in records(1) if isinstance(record, Boundary))
    briefing = PayloadMeasurer().payload({"order_id": "Z-90210"})
    seconds = []
    with open_store(path) as store:
        store.add([replace(first, run=_NEEDLE, briefing=briefing)])
        for step in (refresh_findings, current_index):
            started = time.process_time()
            step(store, Settings())
            seconds.append(time.process_time() - started)
    return seconds


def _milliseconds(port: int, path: str, shown: str) -> float:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        started = time.perf_counter()
        connection.request("GET", path)
        response = connection.getresponse()
        body = response.read().decode()
        took = time.perf_counter() - started
    verify(response.status == 200 and shown in body, f"{path} does not show {shown!r}")
    return took * 1000
