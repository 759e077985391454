"""The CPU of a traced call, on the caller's thread and in all. Size: calls of each kind."""

import sys
from collections import defaultdict
from statistics import median

from benchmarks.contenders import BARE, CONTENDERS, HANDSPAN, PEERS, PROMPT_LOGFIRE, Contender
from benchmarks.kept import STORE, has_spool, kept
from benchmarks.payloads import KINDS
from benchmarks.plan import Plan, verify
from benchmarks.processes import metered, new_home
from benchmarks.programs.calling import WARM_UP
from benchmarks.sink import listening
from benchmarks.tables import Detail, Outcome, Target, at_most, figure

Costs = dict[str, float]
_COLUMNS = {
    f"{clock} {kind}": f"{clock.title()}, {kind}"
    for clock in ("caller", "process")
    for kind in KINDS
} | {"children": "Child processes", "start": "Start, ms"}


def measure(plan: Plan) -> Outcome:
    count, rounds = plan.size(full=1500, quick=500), plan.rounds(full=5)
    taken: dict[str, list[Costs]] = defaultdict(list)
    chosen = [c for c in CONTENDERS if plan.includes(c.name) and c is not PROMPT_LOGFIRE]
    for seed in range(rounds):
        for contender in chosen:
            taken[contender.name].append(_one_process(plan, contender, count, seed))
    costs = {
        name: {column: median(each[column] for each in runs) for column in _COLUMNS}
        for name, runs in taken.items()
    }
    rows: list[list[str | float]] = [[each.title, *(costs[each.name].values())] for each in chosen]
    title = f"A traced call, in µs of CPU: {rounds} × {count:,} calls of each kind"
    return Outcome(_targets(costs), [Detail(title, ["Tracer", *_COLUMNS.values()], rows)])


def _one_process(plan: Plan, contender: Contender, count: int, seed: int) -> Costs:
    home, made = new_home(plan, contender.name), (WARM_UP + count) * len(KINDS)
    with listening() as sink:
        seconds: Costs = contender.run("calling", [count, seed], home, sink)
        sent = sink.delivery()
    if contender is not HANDSPAN:
        # Logfire blanks a whole text that has a word like "secret" in it.
        is_all = sent.spans == made and sent.whole >= made * (0.9 if contender.package else 1)
        verify(is_all, f"{contender.title} made {made:,} calls, but gave {sent}")
    if contender.is_ours:
        if has_spool(home):
            loading = metered([sys.executable, "-m", "handspan.store", STORE], home)
            seconds["children"] += loading.cpu_seconds
        verify((held := kept(home)).is_all_of(made), f"handspan made {made:,} calls, but {held}")
    seconds["children"] /= made
    return {key: value * (1e3 if key == "start" else 1e6) for key, value in seconds.items()}


def _targets(costs: dict[str, Costs]) -> list[Target]:
    if (ours := costs.get(HANDSPAN.name)) is None:
        return []
    targets = []
    for kind in KINDS if BARE.name in costs else ():
        key, measure = f"caller {kind}", f"Caller's thread, {kind}"
        targets.append(at_most(0.5, measure, ours[key], costs[BARE.name][key], "µs", "bare span"))
    peers = {peer.label: costs[peer.name] for peer in PEERS if peer.name in costs}
    for kind in KINDS if peers else ():
        key, measure = f"process {kind}", f"Whole process, {kind}"
        least, lightest = min((cost[key], label) for label, cost in peers.items())
        target = at_most(1.25, measure, ours[key], least, "µs", lightest)
        child = f"{figure(ours['children'])} µs in the loading child"
        targets.append(target._replace(handspan=f"{target.handspan}, and {child}"))
    return targets
