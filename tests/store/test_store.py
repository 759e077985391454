import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import duckdb
import pytest

from handspan.model import folder, spoolfile
from handspan.model.errors import HandspanError
from handspan.model.measure import Gauge
from handspan.model.records import Boundary, Contract, ModelCall, Run
from handspan.model.spans import to_span
from handspan.store import Loaded, folding, open_store
from handspan.store.duck import loading, migrate

STORE = Path(".handspan")
RUN = Run("a" * 32, "refund", "v2")
BILLING = Boundary(
    run=RUN,
    span_id="b" * 16,
    start_ns=1_700_000_000 * 10**9,
    end_ns=1_700_000_002 * 10**9,
    kind="handoff",
    sender="triage",
    agent="billing",
    status="ok",
    source="shop.py:41",
    briefing=Gauge().payload('it\'s "quoted"; DROP TABLE x'),
    result=Gauge().payload({"notes": ["word " * 200]}),
    offered_tokens=0,
    contract=Contract(budget=5000, keeps=(), final=False),
    facts={"handspan.turn_limit": 3},
)
CALL = ModelCall(
    run=RUN,
    span_id="c" * 16,
    start_ns=BILLING.start_ns,
    boundary_id=BILLING.span_id,
    model="m",
    input_tokens=10,
    output_tokens=0,
    cost_usd=0.25,
    stop_reason="length",
)


def line(number, **changes):
    return spoolfile.encode(to_span(replace(BILLING, span_id=f"{number:016x}", **changes)))


def spool(content, name=None):
    folder.prepare(STORE)
    path = STORE / folder.SPOOL / (name or spoolfile.new_name())
    path.write_bytes(content)
    return path


def fold():
    with open_store(STORE) as store:
        return store.folded


def test_records_come_back_as_they_went_in_wherever_the_store_lies():
    with open_store(Path("odd [name]*'/a=b"), create=True) as store:
        assert store.add([BILLING, CALL]) == Loaded(new=1)
        assert store.add([BILLING, CALL]) == Loaded()
        [records] = store.records([RUN.run_id])
    assert (records.boundaries, records.model_calls) == ([BILLING], [CALL])


def test_the_views_show_the_records(sql):
    with open_store(STORE, create=True) as store:
        store.add([BILLING, CALL])
    assert sql("SELECT run_id, name, label, started_at FROM runs") == [
        {
            "run_id": RUN.run_id,
            "name": "refund",
            "label": "v2",
            "started_at": "2023-11-14T22:13:20+00:00",
        }
    ]
    assert sql(
        "SELECT duration_ms, offered_tokens, delivered_tokens, briefing FROM boundaries"
    ) == [
        {
            "duration_ms": 2000,
            "offered_tokens": 0,
            "delivered_tokens": None,
            "briefing": BILLING.briefing.text,
        }
    ]
    assert sql("SELECT boundary_id, output_tokens, cached_tokens, cost_usd FROM model_calls") == [
        {
            "boundary_id": BILLING.span_id,
            "output_tokens": 0,
            "cached_tokens": None,
            "cost_usd": 0.25,
        }
    ]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_a_closed_span_beats_its_open_record_in_any_order(sql, order, together):
    lines = [line(1, status="unfinished", end_ns=None), line(1)][::order]
    for content in [b"".join(lines)] if together else lines:
        spool(content)
        fold()
    assert sql("SELECT status FROM boundaries") == [{"status": "ok"}]


def test_a_live_writers_file_is_read_up_to_its_last_whole_line_and_kept():
    path = spool(line(1) + line(2)[:40])
    with path.open("ab", buffering=0) as writer:
        assert spoolfile.try_lock(writer.fileno())
        assert fold() == Loaded(new=1)
        writer.write(line(2)[40:])
        assert fold() == Loaded(new=1)
        assert path.exists()
    assert fold() == Loaded()
    assert not path.exists()


def test_damaged_lines_are_counted_and_the_rest_is_kept(cli):
    spool(line(1) + b"\n\0\0\xff junk\n" + line(2)[:90] + b"\n" + line(3) + b"{}\n" + line(4)[:-9])
    spool(line(5))
    ran = cli("sql", "SELECT count(*) AS n FROM boundaries", "--format", "json")
    assert ran.json == [{"n": 3}]
    assert "skipped 4 damaged lines in the spool" in ran.err
    assert "4 damaged lines skipped in all" in cli("doctor").out


def test_a_fold_that_dies_midway_doubles_and_loses_nothing(monkeypatch, sql):
    spool(b"".join(map(line, range(1, 31))))
    load, calls = loading.load_lines, []

    def dying(*arguments):
        calls.append(load(*arguments))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return calls[-1]

    monkeypatch.setattr(folding, "BATCH_BYTES", len(line(1)) * 10 - 1)
    monkeypatch.setattr(loading, "load_lines", dying)
    with pytest.raises(KeyboardInterrupt):
        fold()
    assert fold() == Loaded(new=20)
    assert sql("SELECT count(*) AS n FROM boundaries") == [{"n": 30}]


def test_a_later_migration_runs_once_and_an_older_handspan_refuses_the_store(monkeypatch, tmp_path):
    spool(line(1))
    fold()
    (later := tmp_path / "9999_note.sql").write_text("CREATE TABLE note AS SELECT 1")
    with monkeypatch.context() as newer:
        newer.setattr(migrate, "MIGRATIONS", [*migrate.MIGRATIONS, later])
        fold()
        with open_store(STORE) as store:
            assert [run.boundaries for run in store.runs()] == [1]
    with pytest.raises(HandspanError, match="this handspan reads up to"):
        fold()


def test_a_spool_of_a_newer_format_is_refused_and_left_alone():
    path = spool(json.dumps({"future": True}).encode(), "1-1-a.v99.jsonl")
    with pytest.raises(HandspanError, match="newer handspan"):
        fold()
    assert path.exists()


def test_a_locked_store_names_the_process_that_holds_it():
    spool(line(1))
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", hold, STORE / folder.DATABASE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with (
            pytest.raises(HandspanError, match=f"locked by process {holder.pid}"),
            open_store(STORE, wait=0.1),
        ):
            pass
        holder.communicate(b"\n")
    assert fold() == Loaded(new=1)


def test_a_damaged_database_gives_one_message(cli):
    spool(line(1))
    (STORE / folder.DATABASE).write_bytes(b"junk" * 5000)
    ran = cli("check")
    assert ran.code == 2
    assert "move it aside" in ran.err


def test_a_folder_of_the_users_own_is_not_hidden_from_git():
    Path("notes.txt").touch()
    with open_store(Path(), create=True):
        assert "*" not in Path(".gitignore").read_text().split()


def test_the_database_is_ordinary_duckdb():
    spool(line(1))
    fold()
    with duckdb.connect(STORE / folder.DATABASE, read_only=True) as connection:
        assert connection.sql("SELECT agent FROM boundaries").fetchall() == [("billing",)]
