"""A search by value and a comparison, in two of the stores that `scale` has made."""

import http.client
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks import servers
from benchmarks.kept import STORE
from benchmarks.large_store import records
from benchmarks.plan import verify
from benchmarks.tables import Detail, Outcome, at_most
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.config.settings import Settings
from handspan.dashboards.live.indexing import current_index
from handspan.model.records import Boundary, Run, run_id_from
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.store import open_store

_NEEDLE = Run(run_id_from("needle"), "needle")
# Each with what its page must show.
_PAGES = {
    "Search by value": ("/runs?q=z-90210", "1 to 1 of 1,"),
    "Comparison of two labels": ("/compare?a=v1&b=v2", "supervisor"),
}


def search_and_comparison(homes: Mapping[int, Path], rounds: int) -> Outcome:
    """`homes` has a small store and a large one, by their boundaries."""
    outcome, steps, (small, large) = Outcome(), [], homes
    with ExitStack() as stack:
        ports = []
        for size, home in homes.items():
            steps.append([f"{size:,}", _seconds_to_index(home / STORE)])
            ports.append(stack.enter_context(servers.handspan(home)).port)
        for name, (path, shown) in _PAGES.items():
            taken = [[_milliseconds(port, path, shown) for port in ports] for _ in range(rounds)]
            few, many = map(median, zip(*taken, strict=True))
            title, of = f"{name}, {large:,} boundaries", f"{small:,} boundaries"
            outcome.targets.append(at_most(5, title, many, few, "ms", of))
    columns = ["Boundaries", "Indexing, before the first list"]
    outcome.details.append(Detail("The index of runs, in seconds of CPU", columns, steps))
    return outcome


def _seconds_to_index(path: Path) -> float:
    """First adds one run with a value of its own."""
    first = next(record for record in records(1) if isinstance(record, Boundary))
    briefing = PayloadMeasurer().payload({"order_id": "Z-90210"})
    with open_store(path) as store:
        store.add([replace(first, run=_NEEDLE, briefing=briefing)])
        refresh_findings(store, Settings())
        started = time.process_time()
        current_index(store)
        return time.process_time() - started


def _milliseconds(port: int, path: str, shown: str) -> float:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        started = time.perf_counter()
        connection.request("GET", path)
        response = connection.getresponse()
        body = response.read().decode()
        took = time.perf_counter() - started
    verify(response.status == 200 and shown in body, f"{path} does not show {shown!r}")
    return took * 1000
