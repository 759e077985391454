"""Several checkers share the runs of one ClickHouse store."""

import subprocess
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from handspan.model.records import Run
from handspan.store import open_store
from handspan.store.clickhouse import intent_log
from tests.servers import eventually
from tests.store.samples import BILLING, RUN, add
from tests.store.test_fleet import before_insert

RUN_IDS = [f"{number:032x}" for number in range(1, 25)]
# Each notes the runs that it judges. The one named `stuck` never gets past its first.
CHECKER = """
import sys, time
from dataclasses import replace
from handspan.analyzers.engine import catalog
from handspan.cli import main
from handspan.store.clickhouse import checking, claims

name, sys.argv[1:] = sys.argv[1], ["check", "--format", "json", "--fail-on", "never"]
checking.ServerChecks.step, claims.LEASE_SECONDS = 1500, 5

def note(run):
    with open(name, "a") as file:
        print(run.boundaries[0].run.run_id, file=file)
    time.sleep(600 if name == "stuck" else 0.1)
    return ()

catalog.all_rules()["field-drift"] = replace(catalog.rule_named("field-drift"), check=note)
main()
"""


def test_checkers_judge_each_run_once_and_take_over_from_one_that_is_killed(fleet):
    add(fleet, *(replace(BILLING, run=Run(run_id)) for run_id in RUN_IDS))

    def start(name):
        command = [sys.executable, "-c", CHECKER, name]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def judged(name):
        return Path(name).read_text().split() if Path(name).exists() else []

    checkers = {"stuck": start("stuck")}
    try:
        [held] = eventually(lambda: judged("stuck"))
        checkers |= {name: start(name) for name in ("one", "two")}
        with open_store(fleet) as store:
            marks = partial(intent_log.standing, store._connection)
            eventually(lambda: len({mark.id for mark in marks("run")}) <= 4)
            # It is alive, so its runs are waited for.
            assert held not in judged("one") + judged("two")
            assert [checkers[name].poll() for name in ("one", "two")] == [None, None]
            checkers["stuck"].kill()
            said = [checkers[name].communicate(timeout=60)[0] for name in ("one", "two")]
            assert marks("run") == marks("claim") == []
    finally:
        for checker in checkers.values():
            checker.kill()
            checker.communicate()
    assert Counter(judged("one") + judged("two")) == Counter(RUN_IDS)
    assert judged("one")
    assert judged("two")
    assert all(run_id in each for each in said for run_id in RUN_IDS)


def test_of_two_that_claim_at_once_only_one_gets_the_run(fleet, monkeypatch):
    add(fleet, BILLING)
    with open_store(fleet) as one, open_store(fleet) as other:
        sizes, won = one.sizes([RUN.run_id]), []
        # After `one` has seen the run free, and before it writes its claim.
        before_insert(monkeypatch, 0, lambda: won.append(other.checks.claim(sizes)))
        assert (one.checks.claim(sizes), won) == (([], sizes), [(sizes, [])])
        other.checks.close()
        assert one.checks.claim(sizes) == (sizes, [])
        one.keep_findings([RUN.run_id], [])
        assert other.checks.claim(sizes) == ([], [])


def test_a_run_judged_by_a_habit_that_has_since_changed_is_checked_again(settings):
    other = replace(BILLING, run=Run("d" * 32))
    add(settings, BILLING, other)
    with open_store(settings) as slow, open_store(settings) as quick:
        run_ids = slow.unchecked_runs("rules", {}, {})
        slow.checks.claim(slow.sizes(run_ids))
        quick.unchecked_runs("rules", {}, {"hop": "19 of 20 runs"})
        slow.keep_findings(run_ids, [], {RUN.run_id: {"hop": False}, "d" * 32: {"hop": True}})
        assert quick.unchecked_runs("rules", {}, {"hop": "19 of 20 runs"}) == [RUN.run_id]
