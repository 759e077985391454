"""`handspan prune`: what goes, that its space and text go with it, and that nothing else does."""

import os
import random
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

from handspan.config import folder
from handspan.config.settings import Settings, load_settings
from handspan.conventions.convert import read_span
from handspan.model.records import Payload, Run, run_id_from
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.spool import spoolfile
from handspan.store import open_store
from handspan.store.duck import pruning
from handspan.store.duck.connection import folder_lock
from handspan.store.duck.queries import CACHE_LIMIT
from tests.store.samples import (
    BILLING,
    add,
    agent_span,
    checked,
    foreign_spans,
    line,
    outcome_of,
    spool,
)

DAY_NS = 86_400 * 10**9
DATABASE = Path(".handspan", folder.DATABASE)


def noise(name, size):
    """Text that no compression shortens much, or hides."""
    return random.Random(name).randbytes(size // 2).hex()


def run_of(name, *, days_old=0, label=None, size=10_000, span=1):
    start = time.time_ns() - days_old * DAY_NS
    return replace(
        BILLING,
        run=Run(name.encode().hex().ljust(32, "0"), name, label),
        span_id=f"{span:016x}",
        start_ns=start - 1,
        end_ns=start,
        result=Payload(9000, "prose", noise(name, size)),
    )


def names(settings):
    with open_store(settings) as store:
        return sorted(run.name for run in store.runs())


def on_disk(store):
    return b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())


def test_runs_go_by_age_label_and_name_with_their_findings(settings, cli):
    add(
        settings,
        run_of("stale", days_old=40),
        run_of("slow", days_old=40),
        run_of("slow", days_old=1, span=2),
        run_of("trial", days_old=9, label="v1"),
        run_of("retrial", days_old=2, label="v1"),
        run_of("mistake"),
    )
    checked(settings)
    tried = cli("prune", "--older-than", "30d", "--dry-run")
    assert tried.out == "Would remove 1 run with 1 boundary, and leave 4 runs.\n  7374616c\n"
    both = cli("prune", "--label", "v1", "--older-than", "7d", "--format", "json").json
    assert (both["run_ids"], both["runs_left"]) == ([run_of("trial").run.run_id], 4)
    named = cli("prune", "--run", "last", "--run", "retrial", "--run", "7374616c")
    assert named.out.startswith("Removed 3 runs with 3 boundaries. ")
    with open_store(settings) as store:
        for view in ("runs", "boundaries", "findings"):
            left = store.select(f"SELECT DISTINCT run_id FROM {view}").rows
            assert left == [(run_of("slow").run.run_id,)]


def test_another_tracers_run_stays_gone_until_it_is_imported_again(settings, cli):
    no_agent = replace(foreign_spans(3)[0], attributes={"handspan.record": "sighting"}, content={})
    add(settings, *foreign_spans(1), *foreign_spans(2), no_agent)
    assert cli("prune", "--run", "ticket-1").code == 0
    assert checked(settings) == outcome_of(2)
    # Its other spans are gone too, so a late one brings back nothing but itself.
    assert add(settings, foreign_spans(1)[0]).new == 1
    assert add(settings, *foreign_spans(1)).new == 2
    everything = cli("prune", "--older-than", "1d", "--format", "json").json
    assert (everything["boundaries"], everything["other_traces"]) == (6, 1)
    assert checked(settings) == ([], [])


def test_no_mutation_has_a_subquery_which_a_replicated_table_refuses(fleet, cli, monkeypatch):
    monkeypatch.setattr("handspan.store.clickhouse.pruning._IDS_PER_MUTATION", 2)
    add(fleet, *(span for trace in range(1, 4) for span in foreign_spans(trace)))
    checked(fleet)
    assert cli("prune", "--older-than", "1d").code == 0
    with open_store(fleet) as store:
        asked = "SELECT command FROM system.mutations WHERE database = currentDatabase()"
        commands = [command for (command,) in store.select(asked).rows]
        assert not any(store.counts().values())
    assert any("run_id IN" in command for command in commands)
    assert not any("SELECT" in command.upper() for command in commands)


def test_of_two_runs_in_one_trace_only_the_pruned_one_goes_for_good(settings, cli):
    def seen(number, parent, agent, key=None):
        more = {"handspan.run.key": key} if key else {}
        return read_span(
            agent_span(1, number, parent, agent, "Done.", **more), PayloadMeasurer(), Settings()
        )

    def step(number, parent):
        roleless = {"attributes": {"handspan.record": "sighting"}, "content": {}}
        return replace(seen(number, parent, "none"), **roleless)

    gone = seen(2, 1, "boss", "gone"), step(3, 2), seen(4, 3, "aid")
    add(settings, step(1, None), *gone, seen(5, 1, "lead", "kept"), step(6, 5))
    assert cli("prune", "--run", "gone").out.startswith("Removed 1 run with 2 boundaries. ")
    if not settings.server:
        with open_store(settings) as store:
            assert {int(span.span_id, 16) for span in store.everything()[1]} == {1, 5, 6}
    add(settings, seen(7, 6, "late"))
    kept = run_id_from("key", "kept")
    assert checked(settings)[0] == [(kept, "lead", "late"), (kept, "main", "lead")]
    assert cli("prune", "--run", "kept").code == 0
    with open_store(settings) as store, store.pruner() as pruner:
        assert pruner.holdings() == []


def test_prune_works_under_a_cap_on_memory_and_lifts_it_for_large_texts(cli, monkeypatch):
    caps, copy = [], pruning.DuckPruner._copy

    def copying(pruner, gone):
        caps.extend(pruner._connection.execute(CACHE_LIMIT).fetchone())
        copy(pruner, gone)

    monkeypatch.setattr(pruning.DuckPruner, "_copy", copying)
    large = Payload(9000, "prose", "word " * 2_000_000)
    add(load_settings(), run_of("a"), run_of("b"), replace(run_of("large"), result=large))
    assert (cli("prune", "--run", "a").code, caps) == (0, ["320.0 MiB"])
    monkeypatch.setattr(pruning.queries, "MEMORY_LIMITS", ("4MiB", "8MiB"))
    assert cli("prune", "--run", "b").code == 0
    assert (caps[1:3], len(caps)) == (["4.0 MiB", "8.0 MiB"], 4)
    assert names(load_settings()) == ["large"]


def test_a_running_programs_spool_file_loses_the_text_and_goes_on(settings, cli):
    old, kept = run_of("old", days_old=9, size=100_000), run_of("kept")
    path = spool(settings.store, b"")
    descriptor = spoolfile.locked(path)
    for number, boundary in enumerate((old, kept)):
        os.write(descriptor, line(number, run=boundary.run, result=boundary.result))
    assert cli("prune", "--run", "old").code == 0
    assert old.result.text[:40].encode() not in on_disk(settings.store)
    os.write(descriptor, line(2, run=run_of("later").run))
    os.close(descriptor)
    assert names(settings) == ["kept", "later"]
    with open_store(settings) as store:
        assert store.counts()["damaged_lines"] == 0


def test_the_oldest_runs_go_until_the_store_fits(settings, cli):
    runs = [run_of(f"run{n:02}", days_old=30 - n, size=500_000) for n in range(9)]
    add(settings, *runs)
    with open_store(settings) as store, store.pruner() as pruner:
        most = pruner.size() * 2 // 3
    done = cli("prune", "--max-size", f"{most}B", "--format", "json").json
    assert most * 0.7 < done["bytes_after"] <= most
    assert names(settings) == [run.run.name for run in runs[len(done["run_ids"]) :]]


def test_the_file_shrinks_and_keeps_nothing_of_the_run_and_all_of_the_rest(cli, duckdb_connect):
    settings, secret = load_settings(), run_of("private-matter", size=3_000_000)
    add(settings, secret, run_of("kept"))
    with duckdb_connect(DATABASE) as connection:
        connection.execute("CREATE TABLE \"my notes\" AS SELECT 'mine' AS run_id")
    before = DATABASE.stat().st_size
    assert b"private-matter" in on_disk(settings.store)
    (aside := Path(f"{DATABASE}.damaged-20260101-0a0a")).touch()
    ran = cli("prune", "--run", "private-matter")
    assert (ran.code, f"{aside}, which a repair set aside, keeps its text" in ran.err) == (0, True)
    assert b"private-matter" not in on_disk(settings.store)
    assert DATABASE.stat().st_size < before - 1_400_000
    assert DATABASE.stat().st_mode & 0o777 == 0o600
    kept = cli("sql", 'SELECT n.run_id, result FROM "my notes" n, boundaries', "--format", "json")
    assert kept.json == [{"run_id": "mine", "result": run_of("kept").result.text}]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "prune needs to be told what to remove"),
        (["--dry-run"], "prune needs to be told what to remove"),
        (["--run", ""], "cannot be empty"),
        (["--older-than", "30"], "--older-than cannot be '30'"),
        (["--max-size", "500"], "Give a size with its unit"),
        (["--max-size", "1GB", "--store", "absent"], "is empty"),
    ],
)
def test_an_unclear_request_is_refused(cli, arguments, cause):
    ran = cli("prune", *arguments)
    assert ran.code == 2
    assert cause in ran.err


def test_a_request_that_cannot_be_met_removes_nothing(cli):
    add(load_settings(), run_of("kept"))
    assert "no run matches 'typo'" in cli("prune", "--run", "kept", "--run", "typo").err
    assert "cannot shrink to 1.0 kB: an empty store takes" in cli("prune", "--max-size", "1kB").err
    assert cli("prune", "--max-size", "1GiB").out.startswith("Nothing to remove. ")
    assert [path.name for path in DATABASE.parent.glob("*.duckdb*")] == [folder.DATABASE]
    assert names(load_settings()) == ["kept"]


def test_a_full_disk_or_a_kill_leaves_the_store_as_it_was(program):
    settings = load_settings()
    add(settings, run_of("old"), run_of("kept", size=1_500_000))
    ran = program(
        """
        import os, pathlib, resource, signal, sys
        from handspan.cli import main

        sys.argv[1:] = ["prune", "--run", "old"]
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, -1))
        try:
            main()
        except SystemExit as ended:
            print(ended.code, *sorted(os.listdir(".handspan")), flush=True)
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        main()
        """
    )
    assert "Pruning needs free space for a copy of what stays" in ran.err
    assert (ran.code, ran.out) == (-signal.SIGKILL, "2 .gitignore handspan.duckdb spool\n")
    assert list(settings.store.glob("*.pruning"))
    assert names(settings) == ["kept", "old"]
    assert not list(settings.store.glob("*.pruning*"))


def test_the_file_is_not_swapped_while_another_is_opening_it(cli, monkeypatch):
    add(load_settings(), run_of("old"))
    inode, about_to_swap, seen = DATABASE.stat().st_ino, threading.Event(), []
    monkeypatch.setattr(pruning, "scrub_ingested", lambda *_: about_to_swap.set())

    def open_slowly():
        with folder_lock(DATABASE.parent):
            opening.set()
            about_to_swap.wait(30)
            time.sleep(0.2)
            seen.append(DATABASE.stat().st_ino)

    opening, other = threading.Event(), threading.Thread(target=open_slowly)
    other.start()
    opening.wait(30)
    assert cli("prune", "--run", "old").code == 0
    other.join()
    assert seen == [inode] != [DATABASE.stat().st_ino]
