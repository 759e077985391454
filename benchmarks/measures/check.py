"""Every rule on 10 kB boundaries, beside counting their tokens. Size: boundaries of each kind."""

import gc
import time
from collections.abc import Callable
from statistics import median

from benchmarks.kept import STORE
from benchmarks.large_store import FIRST_START_NS, KEEPS, RUN_BOUNDARIES, WORKERS
from benchmarks.payloads import KINDS, Writer, as_text
from benchmarks.plan import Plan, verify
from benchmarks.processes import new_home
from benchmarks.tables import Detail, Outcome, at_most
from benchmarks.teams import TEAMS
from handspan.analyzers.engine.checking import check_runs
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.config.settings import Settings
from handspan.model.records import Boundary, Contract, Run
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.payloads.measure.tokens import count_tokens
from handspan.store import RunRecords, open_store

_CHAIN_MICROSECONDS = 5000

_ONE_PROCESS = Settings(check_workers=1)
"""So that all of the CPU is counted."""


def measure(plan: Plan) -> Outcome:
    count, rounds = plan.size(full=1000, quick=200), plan.rounds(full=3, quick=3)
    runs = max(count // RUN_BOUNDARIES, 1)
    for kind in TEAMS:
        _one_round(plan, kind, 2, "warm-up")
    taken = [[_one_round(plan, kind, runs, seed) for kind in TEAMS] for seed in range(rounds)]
    outcome = Outcome()
    rows: list[list[str | float]] = []
    for kind, of_kind in zip(TEAMS, zip(*taken, strict=True), strict=True):
        counting, rules, stored = map(median, zip(*of_kind, strict=True))
        if kind in KINDS:
            measure = f"Every rule on 10 kB, {kind}"
            target = at_most(10, measure, rules, counting, "µs", "counting its tokens")
            outcome.targets.append(target)
        if kind == "a prose chain":
            measure = f"Every rule on 10 kB, {kind}"
            outcome.targets.append(at_most(1, measure, rules, _CHAIN_MICROSECONDS, "µs", "5 ms"))
        rows.append([kind, counting, rules, rules / counting, stored, stored / counting])
    title = f"Checking a 10 kB boundary, in µs of CPU: {rounds} × {count:,} of each kind"
    columns = ["Payloads", "Counting", "Rules", "To counting"]
    columns += ["Rules, from and to the store", "That, to counting"]
    outcome.details.append(Detail(title, columns, rows))
    return outcome


def _one_round(plan: Plan, kind: str, runs: int, seed: object) -> list[float]:
    """Each step gets text that this process has never seen, so no cache can help it."""
    texts = [
        as_text(side)
        for number in range(runs)
        for call in TEAMS[kind](Writer(("count", kind, seed, number)))
        for side in call
    ]
    seconds = [_cpu_seconds(lambda: [count_tokens(text) for text in texts])]

    records = [run_of(Writer(("rules", kind, seed, number)), kind) for number in range(runs)]
    seconds.append(_cpu_seconds(lambda: _no_failures(check_runs(records, Settings()).failures)))

    records = [run_of(Writer(("store", kind, seed, number)), kind) for number in range(runs)]
    with open_store(new_home(plan, "check") / STORE, create=True) as store:
        store.add(boundary for run in records for boundary in run.boundaries)
        seconds.append(_cpu_seconds(lambda: _no_failures(refresh_findings(store, _ONE_PROCESS))))
        verify(store.findings([run.run_id for run in records]), "the rules found nothing")
    return [each / (runs * RUN_BOUNDARIES) * 1e6 for each in seconds]


def _no_failures(failures: dict[str, str]) -> None:
    verify(not failures, f"rules failed: {failures}")


def _cpu_seconds(step: Callable[[], object]) -> float:
    gc.collect()
    started = time.process_time()
    step()
    return time.process_time() - started


def run_of(writer: Writer, kind: str) -> RunRecords:
    """Every other worker declares that it keeps the order's id."""
    calls, measurer, lead = TEAMS[kind](writer), PayloadMeasurer(), f"{1:016x}"
    run = Run(writer.chance.randbytes(16).hex())
    agents = ["supervisor", *writer.chance.sample(WORKERS, len(calls) - 1)]
    boundaries = [
        Boundary(
            run=run,
            span_id=f"{1 + step:016x}",
            parent_id=lead if step else None,
            start_ns=FIRST_START_NS + step * 10**9,
            end_ns=FIRST_START_NS + (step or len(calls)) * 10**9 + 10**8,
            kind="call" if step else "entry",
            sender="supervisor" if step else "user",
            agent=agent,
            status="ok",
            contract=KEEPS if step % 2 else Contract(),
            briefing=measurer.payload(call.briefing),
            result=measurer.payload(call.result),
        )
        for step, (agent, call) in enumerate(zip(agents, calls, strict=True))
    ]
    return RunRecords(run.run_id, boundaries)
