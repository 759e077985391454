"""10 kB spans, from the first OTLP request until a query finds all. Size: spans in a round."""

import http.client
import time
from contextlib import ExitStack, closing
from statistics import median

from benchmarks.large_store import RUN_BOUNDARIES
from benchmarks.plan import Plan, UnsoundError, verify
from benchmarks.processes import cpu_seconds_of_tree, new_home
from benchmarks.servers import SERVERS, Server
from benchmarks.tables import Detail, Outcome, Target
from benchmarks.traffic import as_protobuf, large_run

_REQUEST_SPANS = 250
_TIMES_PHOENIX = 20
_POLL_SECONDS, _PATIENCE_SECONDS = 0.1, 900


def measure(plan: Plan) -> Outcome:
    requests = max(plan.size(full=5000, quick=1000) // _REQUEST_SPANS, 1)
    count, rounds = requests * _REQUEST_SPANS, plan.rounds(full=3)
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(start(new_home(plan, name)))
            for name, start in SERVERS.items()
            if plan.includes(name)
        }
        taken: dict[str, list[tuple[float, ...]]] = {name: [] for name in servers}
        sent = 0
        for size in [1] + [requests] * rounds:
            bodies = [_request(number) for number in range(sent, sent + size)]
            sent += size
            for name, server in servers.items():
                taken[name].append(_one_round(server, bodies, sent * _REQUEST_SPANS))
        for server in servers.values():
            verify(server.holds_whole(sent * _REQUEST_SPANS), f"{server.title} lost some content")
    # The first round, of one request, is the warm-up.
    figures = {name: [*map(median, zip(*runs[1:], strict=True))] for name, runs in taken.items()}
    rows: list[list[str | float]] = [[servers[name].title, *figures[name]] for name in servers]
    columns = ["Server", "Spans a second", "µs of CPU a span", "And afterwards"]
    detail = Detail(f"Ingest: {rounds} × {count:,} spans of 10 kB", columns, rows)
    return Outcome(_targets({name: rate for name, (rate, *_) in figures.items()}), [detail])


def _targets(rates: dict[str, float]) -> list[Target]:
    if len(rates) < 2:
        return []
    ratio = rates["handspan"] / rates["phoenix"]
    ours, theirs = f"{rates['handspan']:,.0f} a second", f"{rates['phoenix']:,.0f}, Phoenix"
    measure, target = "10 kB spans, OTLP to queryable", f"at least {_TIMES_PHOENIX}"
    return [Target(measure, ours, theirs, ratio, target, ratio >= _TIMES_PHOENIX)]


def _request(number: int) -> bytes:
    runs = _REQUEST_SPANS // RUN_BOUNDARIES
    numbers = range(number * runs, (number + 1) * runs)
    return as_protobuf(span for run in map(large_run, numbers) for span in run)


def _one_round(server: Server, bodies: list[bytes], total: int) -> tuple[float, ...]:
    """This process's CPU counts too, since a query of handspan's loads what still waits."""
    before, own = cpu_seconds_of_tree(server.pid), time.process_time()
    started = time.perf_counter()
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        for body in bodies:
            _post(connection, body)
    while (found := server.count()) != total:
        is_hopeful = found < total and time.perf_counter() < started + _PATIENCE_SECONDS
        verify(is_hopeful, f"{server.title} has {found:,} of {total:,} spans")
        time.sleep(_POLL_SECONDS)
    seconds, own = time.perf_counter() - started, time.process_time() - own
    queryable, count = cpu_seconds_of_tree(server.pid), len(bodies) * _REQUEST_SPANS
    until, afterwards = own + queryable - before, _cpu_seconds_when_idle(server) - queryable
    return count / seconds, until / count * 1e6, afterwards / count * 1e6


def _post(connection: http.client.HTTPConnection, body: bytes) -> None:
    while True:
        connection.request("POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf"})
        answer = connection.getresponse()
        said = answer.read()
        if answer.status not in (429, 503):
            verify(answer.status == 200, f"the server answered {answer.status}: {said!r}")
            return
        time.sleep(_POLL_SECONDS)


def _cpu_seconds_when_idle(server: Server) -> float:
    """So that what one server does afterwards, such as checking, never slows the next round."""
    earlier = cpu_seconds_of_tree(server.pid)
    for _ in range(_PATIENCE_SECONDS):
        time.sleep(1)
        if (now := cpu_seconds_of_tree(server.pid)) - earlier < 0.05:
            return now
        earlier = now
    raise UnsoundError(f"{server.title} never came to rest")
