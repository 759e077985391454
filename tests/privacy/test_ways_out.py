"""What shows or sends a run has none of its secrets, even when it is asked for content."""

from pathlib import Path

import duckdb

import handspan
from tests import planted
from tests.collector import attributes, collector
from tests.dashboards.serving import serving

PROGRAM = """
import os, handspan
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

class Printing(SpanProcessor):
    def on_start(self, span, parent_context=None):
        print(span.to_json())
    on_end = on_start

trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(Printing())
story, key = os.environ["STORY"], os.environ["KEY"]

@handspan.agent(name=f"reader {key}", budget=9, keeps=["note"])
def reader(note):
    return {key: "word " * 200, "note": "Another."}

@handspan.agent
def failing(text):
    raise ValueError(text)

with handspan.run(f"sync {key}", label=key):
    reader(story)
    try:
        failing(story)
    except ValueError:
        pass
"""


def test_no_page_report_export_or_exporter_has_a_secret(program, cli, sql):
    settings = {"STORY": planted.STORY, "KEY": planted.KEYS[0][0], "HANDSPAN_EXPORT_CONTENT": "1"}
    with collector() as (url, received):
        own_exporter = program(PROGRAM, OTEL_EXPORTER_OTLP_ENDPOINT=url, **settings).out
        cli("export", "--otlp", url, "--content")
    live, exported = (request.body for request in received.requests)
    shown = {"own exporter": own_exporter, "live": live, "exported": exported}
    for name in ("report.html", "report.md", "report.json"):
        cli("report", "-o", name)
        shown[name] = Path(name).read_bytes()
    for name in ("spans.json", "spans.csv", "spans.parquet"):
        cli("export", "--content", "-o", name)
        shown[name] = Path(name).read_bytes()
    shown["spans.parquet"] = str(duckdb.read_parquet("spans.parquet").fetchall())
    for command in ("check", "runs", "show", "follow note"):
        ran = cli(*command.split())
        shown[command] = ran.out + ran.err
    [run] = sql("SELECT run_id FROM runs")
    with serving() as server:
        for path in ("/", f"/runs/{run['run_id']}", "/metrics"):
            shown[path] = server.get(path).text
    assert {name: found for name, text in shown.items() if (found := planted.leaked(text))} == {}
    without_a_marker = [name for name, text in shown.items() if "REDACTED" not in str(text)]
    assert without_a_marker == []


def test_a_live_finding_names_no_field_when_the_heaviest_key_is_data(traced):
    with collector() as (url, spans):
        handspan.init(otlp_endpoint=url)
        for key in ("notes", "ann@shop.example"):
            with handspan.boundary("reader", budget=9) as block:
                block.result({key: ["word"] * 200, "count": 200})
        assert handspan.flush(timeout=60)
    named, masked = (attributes(span.events[0]) for span in spans)
    assert named["handspan.finding.fix"].startswith("shorten notes, ")
    assert masked["handspan.finding.fix"].startswith("ask reader for its conclusions")
    assert "handspan.finding.field" not in masked
