"""A DuckDB store copied into ClickHouse gives the same answers to every command."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import handspan
from benchmarks.large_store import records
from handspan.config import folder
from handspan.config.settings import load_settings
from handspan.dashboards.metrics.totals import Labels, totals_of
from handspan.model.errors import HandspanError
from handspan.store import batches, open_store
from handspan.store.clickhouse import database
from tests.store.samples import (
    BILLING,
    CALL,
    LOOP,
    add,
    checked,
    foreign_spans,
    outcome_of,
    seen,
    tool_loop,
)

ASKING = replace(CALL, facts={"handspan.request.schema": '{"type":"object"}'})
COMMANDS = [
    ("check", "--format", "json"),
    ("runs", "--label", "v1", "--since", "2023-01-01"),
    ("show", "last"),
    ("follow", "order_id", "--format", "json"),
    ("contract", "supervisor"),
    ("cost", "--format", "json"),
    ("diff", "v1", "v2"),
    ("report", "-o", "out.md"),
    ("export", "--content", "-o", "out.json"),
    *(
        ("sql", f"SELECT * FROM {view} ORDER BY {order}", "--format", "json")
        for view, order in {
            "runs": "run_id",
            "boundaries": "run_id, boundary_id",
            "model_calls": "run_id, started_at",
            "tool_calls": "run_id, started_at",
            "findings": "run_id, boundary_id, rule",
        }.items()
    ),
]


def test_every_command_answers_the_same_from_the_copy(cli, url):
    local = load_settings()
    add(local, *records(60), BILLING, ASKING, *foreign_spans(1), *tool_loop(2))
    key = folder.hash_key(local.store)
    ran = cli("copy", ".handspan", "--store", url)
    assert re.fullmatch(r"Copied 65 boundaries in 9 runs to \S+fleet@\S+: 65 new.\n", ran.out)

    def answer(command, store):
        ran = cli(*command, "--store", store)
        assert ran.code < 2, ran.err
        written = Path(command[-1]).read_text() if "-o" in command else ""
        return ran.code, ran.out, re.sub(r"\d\d:\d\d", "", written)

    for command in COMMANDS:
        assert answer(command, url) == answer(command, ".handspan"), command
    ours, theirs = handspan.open_store(url), handspan.open_store()
    assert ours.model_calls(agent="billing") == theirs.model_calls(agent="billing") != []
    assert "s3cr" not in repr(ours)
    assert seen(load_settings(store=url))[f"{2:032x}"] == LOOP
    with open_store(load_settings(store=url)) as copy, open_store(local) as original:
        assert totals_of(copy, Labels()) == totals_of(original, Labels())
        assert (copy.counts(), copy.hash_keys()) == (original.counts(), [key])


def test_a_copy_that_was_cut_short_goes_on_and_its_traces_can_still_grow(cli, fleet, monkeypatch):
    lead, *rest = foreign_spans(1)
    add(load_settings(store=".handspan"), *rest)
    load = database.load_spans

    def once(*arguments):
        load(*arguments)
        raise HandspanError("the network is gone.")

    with monkeypatch.context() as failing:
        failing.setattr(batches, "BATCH_BYTES", 1)
        failing.setattr(database, "load_spans", once)
        assert cli("copy", ".handspan").code == 2
    assert cli("copy", ".handspan", "--format", "json").json["new"] == 1
    add(fleet, lead)
    assert checked(fleet) == outcome_of(1)


@pytest.mark.parametrize("arguments", [[".handspan"], ["clickhouse://a/b", "clickhouse://c/d"]])
def test_copy_says_which_way_it_goes(cli, arguments):
    ran = cli("copy", *arguments)
    assert (ran.code, "copy reads a local store" in ran.err) == (2, True)


def test_import_and_run_write_to_the_server(cli, url, shared_data):
    spans = shared_data / "otlp-instrumentors" / "pydantic_ai.json"
    there, here = (cli("import", spans, "--store", store).out for store in (url, "local"))
    assert there.splitlines()[0] == here.splitlines()[0]
    assert "s3cr" not in there
    Path("app.py").write_text(
        "import os, handspan\nos.chdir('local')\nhandspan.agent(name='mute')(lambda x: '')('hi')"
    )
    ran = cli("run", "--store", url, "app.py")
    assert (ran.code, "empty-result" in ran.err) == (0, True)
