"""A decorated call while tracing is switched off. Size: calls in a round."""

from statistics import median

from benchmarks.kept import STORE
from benchmarks.plan import Plan, verify
from benchmarks.processes import new_home, run_program
from benchmarks.tables import Outcome, at_most


def measure(plan: Plan) -> Outcome:
    home = new_home(plan, "off")
    arguments = plan.size(full=500_000, quick=100_000), plan.rounds(full=15, quick=7)
    rounds = run_program("switched_off", arguments, home, settings={"HANDSPAN_DISABLED": "1"})
    verify(not (home / STORE).exists(), "handspan wrote a store while it was switched off")
    plain, ours = (median(side) * 1e9 for side in zip(*rounds, strict=True))
    return Outcome([at_most(2, "Switched off", ours, plain, "ns", "`functools.wraps`")])
