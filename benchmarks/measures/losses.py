"""How many finished calls outlive a SIGKILL, and a burst. Size: calls in the burst."""

import signal
from typing import NamedTuple

from benchmarks.contenders import CONTENDERS, WITH_OTLP, Contender
from benchmarks.kept import kept
from benchmarks.plan import Plan, verify
from benchmarks.processes import new_home
from benchmarks.programs.ending import WARM_UP
from benchmarks.sink import listening
from benchmarks.tables import Detail, Outcome

_BEFORE_KILL = 100


class Ending(NamedTuple):
    survivors: int
    cpu_us: float
    elapsed_us: float


def measure(plan: Plan) -> Outcome:
    burst, rounds = plan.size(full=20_000, quick=3000), plan.rounds(full=3)
    rows: list[list[str | float]] = []
    for contender in CONTENDERS:
        if plan.includes(contender.name) and contender is not WITH_OTLP:
            killed = (
                min(_end(plan, contender, _BEFORE_KILL, pause).survivors for _ in range(rounds))
                for pause in (1.0, 0.0)
            )
            rows.append([contender.title, *killed, *_end(plan, contender, burst, None)])
    columns = [
        "Tracer",
        f"Of {_BEFORE_KILL}, killed 1 s later",
        f"Of {_BEFORE_KILL}, killed at once",
        f"Of a burst of {burst:,}",
        "In it, µs of the caller's CPU a call",
        "And µs elapsed",
    ]
    return Outcome(details=[Detail("Finished calls that are kept", columns, rows)])


def _end(plan: Plan, contender: Contender, count: int, pause: float | None) -> Ending:
    home, status = new_home(plan, contender.name), 0 if pause is None else -signal.SIGKILL
    with listening() as sink:
        cpu, elapsed = contender.run("ending", [count, pause], home, sink, status)
        arrived = kept(home).whole if contender.is_ours else sink.delivery().spans
    verify(WARM_UP <= arrived <= WARM_UP + count, f"{contender.title} gave {arrived:,} spans")
    return Ending(arrived - WARM_UP, cpu * 1e6, elapsed * 1e6)
