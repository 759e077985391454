"""Spans of a tracer that marks no agent, or captures no content, are told of as what they are."""

import json
from pathlib import Path

from handspan.dashboards.live.indexing import current_index
from handspan.store import open_store
from handspan.store.run_index import Choice
from tests.importers.span_files import saved, trace


def import_bare_spans(cli):
    Path("otlp.json").write_bytes(saved("otlp.json", trace(marked=False)))
    cli("import", "otlp.json")


def test_doctor_says_why_the_spans_gave_no_boundary(cli):
    import_bare_spans(cli)
    assert "Another tracer sent 1 trace in which no span is marked" in cli("doctor").out


def test_an_agent_whose_result_was_not_sent_did_not_fail(cli):
    Path("handspan.toml").write_text('agent_spans = ["triage", "researcher"]')
    import_bare_spans(cli)
    cli("report", "-o", "report.json")
    report = json.loads(Path("report.json").read_text())
    unjudged = "2 boundaries could not be judged: the tracer sent no result content."
    level, headline, detail = report["verdict"].values()
    assert (level, headline) == ("warning", "The agents could not be seen")
    assert detail.startswith(f"No findings in 2 boundaries of 1 run. {unjudged} No boundary has")
    assert [(hop["level"], hop["unjudged"]) for hop in report["hop_health"]] == [("info", 1)] * 2
    outer, inner = report["runs"][0]["steps"]
    assert inner["end"] < outer["end"] == 1

    cli("report", "-o", "report.md")
    markdown = Path("report.md").read_text()
    assert "| triage → researcher | info | 1 | – | – | – | – | – | – | 0 |" in markdown
    assert "| triage → researcher | no result sent |" in markdown
    with open_store(Path(".handspan")) as store:
        page = current_index(store).page(Choice(), 1)
        assert [listed.unfinished for listed in page.runs] == [0]
    shown = cli("show").out
    assert shown.count("no result sent") == 2
    assert shown.endswith(f"{unjudged}\n")
