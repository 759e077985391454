"""What a store adds up in SQL is what adding up its findings one by one gives."""

import random
from dataclasses import replace

from handspan.analyzers.engine.findings import grouped, ranked
from handspan.analyzers.engine.refreshing import refresh_briefly, refresh_findings
from handspan.model.records import Contract, Run, run_id_from
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.store import Scope, Selection, open_store
from tests.store.samples import BILLING, CALL

RUNS = [Run(run_id_from("key", f"t{n}"), f"ticket {n % 6}", f"v{n % 2}") for n in range(12)]
RESULTS = [PayloadMeasurer().payload("word " * words) for words in (1, 60, 60, 90)]


def crossed(chance, run, number):
    """Runs overlap in time, and times and sizes are often equal."""
    return replace(
        BILLING,
        run=run,
        span_id=f"{number:016x}",
        start_ns=BILLING.start_ns + chance.randrange(6) * 1000,
        kind="call",
        agent=chance.choice(["billing", "billing", "mailer"]),
        source=chance.choice(["a.py:1", "a.py:2", "b.py:1", "log.json:1", "log.json:2", None]),
        result=chance.choice(RESULTS),
        contract=Contract(budget=50),
    )


def test_faults_add_up_as_their_findings_do_also_after_spans_come_again_or_late(settings):
    chance = random.Random(7)
    with open_store(settings, create=True) as store:
        for numbers, boundaries in (((1, 2, 3), 36), ((3, 4), 48)):
            store.add(crossed(chance, run, number) for run in RUNS for number in numbers)
            refresh_findings(store, settings)
            assert store.scope(None) == Scope(12, boundaries)
            for run_ids in (None, [run.run_id for run in RUNS[3:9]]):
                assert ranked(store.groups(run_ids)) == grouped(store.each_finding(run_ids))
            assert any(group.times > group.runs > 1 for group in store.groups(None))
        assert (store.groups([]), list(store.each_finding([]))) == ([], [])
        assert store.scope([]) == Scope(0, 0)


def test_a_run_is_chosen_by_when_it_started_and_a_lone_call_is_not_counted(settings):
    def at(number, second, **changes):
        start_ns = BILLING.start_ns + second * 10**9
        span_id = f"{second:016x}"
        return replace(BILLING, run=RUNS[number], span_id=span_id, start_ns=start_ns, **changes)

    with open_store(settings, create=True) as store:
        store.add([at(0, 1), at(0, 9), at(6, 2), at(1, 3, agent="mailer"), at(3, 4)])
        store.add([replace(CALL, run=RUNS[5], boundary_id=None)])

        def chosen(run, **filters):
            ids = [each.run_id for each in RUNS]
            return [ids.index(each.run_id) for each in store.runs(Selection(run, **filters))]

        assert chosen("last") == [3]
        assert chosen("last", label="v0") == [6]
        assert chosen("last", agent="mailer") == chosen("t1") == [1]
        assert chosen("ticket 0") == [0, 6]
        assert chosen(RUNS[3].run_id[:9].upper()) == [3]
        assert chosen("billing") == chosen("\udc80") == chosen("last", label="v9") == []
        # With no time at all, a turn checks one run.
        assert [refresh_briefly(store, settings, 0) for _ in range(5)] == [True] * 4 + [False]
        assert store.scope(None) == Scope(4, 5)
