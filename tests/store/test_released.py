"""Rules run with the store released, so anything may happen to it before their findings return."""

import subprocess
import sys
from dataclasses import replace

import pytest

from benchmarks.large_store import records
from handspan.analyzers.engine import catalog, pipeline, worker_pool
from handspan.analyzers.engine.refreshing import refresh_briefly, refresh_findings
from handspan.config.settings import load_settings
from handspan.model.errors import HandspanError
from handspan.store import open_store
from handspan.store.duck.checking import LocalChecks
from tests.store.samples import BILLING, RUN, add, checked

PROSE = [(RUN.run_id, "billing", "prose-only")]


def is_free(settings):
    """Whether another process can write to the database."""
    write = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute('CHECKPOINT')"
    command = [sys.executable, "-c", write, settings.store / "handspan.duckdb"]
    return subprocess.run(command, capture_output=True).returncode == 0


@pytest.fixture
def local(monkeypatch):
    monkeypatch.setattr(pipeline, "_LIGHT", 0)
    return load_settings()


@pytest.fixture
def meanwhile(monkeypatch):
    """Has something happen once, in the middle of the rules. The list has each run judged."""

    def arrange(act):
        acts, judged = [act], []

        def check(run):
            judged.append(len(run.boundaries))
            while acts:
                acts.pop()()
            return ()

        rule = replace(catalog.rule_named("field-drift"), check=check)
        monkeypatch.setitem(catalog.all_rules(), rule.name, rule)
        return judged

    return arrange


@pytest.mark.slow
@pytest.mark.parametrize("refresh", [refresh_findings, lambda *both: refresh_briefly(*both, 0)])
def test_another_process_can_write_while_rules_run(local, meanwhile, refresh):
    add(local, BILLING)
    during = []
    meanwhile(lambda: during.append(is_free(local)))
    with open_store(local) as store:
        refresh(store, local)
        assert (during, len(store.findings([RUN.run_id])), is_free(local)) == ([True], 1, False)


@pytest.mark.slow
def test_a_long_run_is_read_with_the_store_released(local, monkeypatch):
    monkeypatch.setattr("handspan.store.duck.database._LONG_RUN", 0)
    add(local, BILLING)
    with open_store(local) as store:
        assert [is_free(local) for _ in store.records([RUN.run_id])] == [True]
        assert store.counts()["boundaries"] == 1


def test_a_run_that_grew_has_its_findings_so_far_and_is_checked_next_time(local, meanwhile):
    add(local, BILLING)
    judged = meanwhile(lambda: add(local, replace(BILLING, span_id="d" * 16, agent="mailer")))
    assert checked(local)[1] == PROSE
    assert checked(local)[1] == [*PROSE, (RUN.run_id, "mailer", "prose-only")]
    checked(local)
    assert judged == [1, 2]


def test_a_run_that_came_meanwhile_is_checked_before_anything_is_said_of_it(local, meanwhile):
    add(local, BILLING)
    meanwhile(lambda: add(local, replace(BILLING, run=replace(RUN, run_id="d" * 32))))
    assert checked(local)[1] == [*PROSE, ("d" * 32, "billing", "prose-only")]


def test_late_findings_do_not_replace_newer_ones(local, meanwhile):
    add(local, BILLING)
    meanwhile(lambda: (add(local, replace(BILLING, result=None)), checked(local)))
    assert checked(local)[1] == []


def test_a_run_that_was_pruned_meanwhile_leaves_no_finding(local, meanwhile, cli):
    add(local, BILLING)
    meanwhile(lambda: cli("prune", "--run", RUN.run_id))
    assert checked(local) == ([], [])


def test_a_check_ends_with_findings_by_its_own_settings(local, meanwhile):
    add(local, BILLING)
    meanwhile(lambda: checked(replace(local, ignore=("prose-only",))))
    assert checked(local)[1] == PROSE


@pytest.fixture
def in_workers(local, monkeypatch, slow):
    monkeypatch.setattr(pipeline, "_WORTH_WORKERS", 0)
    monkeypatch.setattr(pipeline, "_TASK", 5000)
    monkeypatch.setattr(LocalChecks, "step", 30_000)
    return replace(local, check_workers=2)


def test_workers_find_what_one_process_does(in_workers, meanwhile):
    alone = replace(in_workers, store=in_workers.store.with_name("alone"), check_workers=1)
    for settings in (alone, in_workers):
        add(settings, *records(300))
    expected, here = checked(alone), meanwhile(lambda: None)
    assert expected[1]
    assert checked(in_workers) == expected
    assert len(here) <= 1  # A lone run of a second pass gets no worker.


def test_a_worker_that_dies_is_named_and_no_finding_is_lost(in_workers, monkeypatch):
    add(in_workers, *records(300))
    ask, asked = worker_pool.WorkerPool._ask, []

    def kill_at_the_tenth(pool, task):
        asked.append(task)
        if len(asked) >= 10:
            pool._idle.put(worker := pool._idle.get())
            worker.kill()
        return ask(pool, task)

    with monkeypatch.context() as patch:
        patch.setattr(worker_pool.WorkerPool, "_ask", kill_at_the_tenth)
        with pytest.raises(HandspanError, match="a process that checks runs ended with status -9"):
            checked(in_workers)
    alone = replace(in_workers, check_workers=1)
    whole = replace(alone, store=alone.store.with_name("whole"))
    add(whole, *records(300))
    assert checked(alone) == checked(whole)
