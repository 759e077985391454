"""Commands work through a store a little at a time, and print what they would of the whole."""

import json
import random
from dataclasses import replace
from pathlib import Path

from handspan.analyzers.engine import findings, pipeline, spill
from handspan.config.settings import load_settings
from handspan.dashboards.report import formats
from handspan.dashboards.report.records import Limits
from handspan.store import batches
from handspan.store.duck.checking import LocalChecks
from tests.importers.span_files import saved, trace
from tests.store.samples import add
from tests.store.test_faults import RUNS, crossed


def test_the_size_of_the_steps_changes_nothing_that_is_printed(cli, monkeypatch):
    chance = random.Random(3)
    records = [crossed(chance, run, number) for run in RUNS for number in (1, 2, 3)]
    few = Limits(boundaries=4, cost_rows=2, runs=2, points_per_hop=4, trend_points=5)
    monkeypatch.setitem(formats._FORMATS, ".json", replace(formats._FORMATS[".json"], limits=few))

    def printed(store):
        add(load_settings(store=store), *records)
        checks = [("--format", "json"), ("--all", "--select", "oversized-return")]
        texts = [cli("check", "--store", store, *options).out for options in checks]
        cli("report", "--store", store, "-o", "report.json")
        return texts, json.loads(Path("report.json").read_text()) | {"made_at": None}

    texts, report = at_once = printed("whole")
    assert texts[0] == json.dumps(json.loads(texts[0]), indent=2) + "\n"
    assert texts[1].endswith(" errors in 36 boundaries of 12 runs.\n")
    assert report["left_out"]["run_costs"] == "The 2 of 12 runs with the most tokens."
    for module, name, small in (
        (batches, "_TOKENS_PER_READ", 4000),
        (LocalChecks, "step", 4000),
        (pipeline, "_TASK", 1000),
        (findings, "_RUNS_PER_READ", 2),
        (spill, "_BYTES_IN_MEMORY", 100),
    ):
        monkeypatch.setattr(module, name, small)
    assert printed("stepwise") == at_once


def test_check_says_how_many_boundaries_came_without_content(cli):
    Path("handspan.toml").write_text('agent_spans = ["triage", "researcher"]')
    Path("otlp.json").write_bytes(saved("otlp.json", trace(marked=False)))
    cli("import", "otlp.json")
    notice = "2 boundaries could not be judged: the tracer sent no result content.\n"
    assert cli("check").out == f"No findings in 2 boundaries of 1 run. {notice}"
    as_json = cli("check", "--run", "last", "--format", "json")
    assert (as_json.code, as_json.json["findings"]) == (2, [])
    assert as_json.err.startswith(f"{notice}handspan: the check is incomplete.")
