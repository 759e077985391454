"""Checking a chat again after one more hop, against all of it. Size: the chat's hops."""

import itertools
import time
from pathlib import Path
from statistics import median

from benchmarks.chats import CHATS, chat
from benchmarks.kept import STORE
from benchmarks.plan import Plan, verify
from benchmarks.processes import HANDSPAN, metered, new_home
from benchmarks.tables import Detail, Outcome, at_most
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.config.settings import Settings
from handspan.store import open_store


def measure(plan: Plan) -> Outcome:
    size, rounds = plan.size(full=400, quick=60), plan.rounds(full=3)
    outcome, rows = Outcome(), []
    for shape in CHATS:
        hops = list(itertools.islice(chat(shape), size + rounds))
        steps = [hops[:size], *([hop] for hop in hops[size:])]
        row: list[str | float] = [f"As {shape}"]
        for check, name in ((_in_process, "in `serve`"), (_as_a_command, "by a new `check`")):
            home, taken = new_home(plan, f"one-hop-{shape}"), []
            for added in steps:
                with open_store(home / STORE, create=True) as store:
                    store.add(added)
                taken.append(check(home))
            whole, one = taken[0], median(taken[1:])
            row += whole, one, one / whole
            if shape == CHATS[0]:
                title = f"One more hop in a chat of {size:,}, {name}"
                outcome.targets.append(at_most(0.1, title, one, whole, "s", "all of it"))
        rows.append(row)
    columns = ["History", "All, in `serve`", "One more", "Ratio", "All, by `check`", "One more"]
    title = f"A chat of {size:,} hops, in seconds of CPU"
    outcome.details.append(Detail(title, [*columns, "Ratio"], rows))
    return outcome


def _in_process(home: Path) -> float:
    started = time.process_time()
    with open_store(home / STORE) as store:
        failures = refresh_findings(store, Settings())
    verify(not failures, f"rules failed: {failures}")
    return time.process_time() - started


def _as_a_command(home: Path) -> float:
    return metered([*HANDSPAN, "check", "--fail-on", "never"], home).cpu_seconds
