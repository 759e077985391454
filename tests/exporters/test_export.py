"""`handspan export`, to files and to collectors that work, refuse or are down."""

import csv
import json
import re
import socket
from pathlib import Path

import duckdb
import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

import handspan
from tests.collector import attributes, collector, grpc_collector

TEXTS = (b"parcel", b"Diagnosis", b"A-10432", b"ana@example.com")


@pytest.fixture
def shop(traced):
    """One run, in which triage loses the order's id and billing runs over its budget."""
    with handspan.run("refund", label="v2"):
        with handspan.boundary("triage", {"order_id": "A-10432"}, keeps=["order_id"]) as triage:
            triage.result({"queue": "refunds"})
        with handspan.boundary("billing", "=1+1", budget=2) as billing:
            billing.result({"refunded": True})
    assert handspan.flush(30)


def partly(rejected, why):
    response = ExportTraceServiceResponse()
    response.partial_success.rejected_spans, response.partial_success.error_message = rejected, why
    return response


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_every_finding_is_a_searchable_attribute_and_an_event(cli, varied, protocol):
    findings = cli("check", "--store", varied, "--format", "json").json["findings"]
    with (grpc_collector if protocol == "grpc" else collector)() as (url, spans):
        ran = cli("export", "--store", varied, "--otlp", url, "--protocol", protocol)

    assert (ran.code, ran.err) == (0, "")
    assert ran.out.startswith(f"Sent {len(spans)} spans and {len(findings)} findings of 40 runs")
    expected = sorted((f["boundary_id"], f["rule"], f["severity"]) for f in findings)
    assert expected == sorted(
        (span.span_id.hex(), said["handspan.finding.rule"], said["handspan.finding.severity"])
        for span in spans
        for said in map(attributes, span.events)
    )
    by_id = {span.span_id.hex(): {a.key: a.value for a in span.attributes} for span in spans}
    for boundary_id, rule, severity in expected:
        assert by_id[boundary_id][f"handspan.finding.{rule}"].bool_value
        if severity == "error":
            assert by_id[boundary_id]["handspan.findings.severity"].string_value == "error"
    assert {(span.name.split()[0], span.kind) for span in spans} == {
        ("invoke_agent", 1),
        ("invoke_workflow", 1),
        ("chat", 3),
        ("execute_tool", 1),
    }
    assert all(span.end_time_unix_nano >= span.start_time_unix_nano for span in spans)
    assert all((s.status.code == 2) == ("error.type" in by_id[s.span_id.hex()]) for s in spans)


@pytest.mark.parametrize("file", ["out.json", "out.csv"])
def test_no_captured_text_leaves_unless_it_is_asked_for(cli, varied, file):
    for flags in (["--content"], []):
        assert cli("export", "--store", varied, "-o", file, *flags).code == 0
        written = Path(file).read_bytes()
        assert [text in written for text in TEXTS] == [bool(flags)] * len(TEXTS)
    assert Path(file).stat().st_mode & 0o777 == 0o600
    assert [path.name for path in Path().iterdir()] == [file]


def test_json_is_spelled_as_the_specification_asks(cli, shop, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "refunds")
    ran = cli("export", "-o", "out.json", "--agent", "billing", "--label", "v2", "--run", "refund")
    assert ran.out == (
        "Wrote 2 spans and 1 finding of 1 run to out.json, "
        "without captured text (--content adds it).\n"
    )
    [group] = json.loads(Path("out.json").read_text())["resourceSpans"]
    service = {"key": "service.name", "value": {"stringValue": "refunds"}}
    assert service in group["resource"]["attributes"]
    run, billing = group["scopeSpans"][0]["spans"]
    assert re.fullmatch("[0-9a-f]{32} [0-9a-f]{16}", f"{run['traceId']} {run['spanId']}")
    assert {"key": "gen_ai.workflow.name", "value": {"stringValue": "refund"}} in run["attributes"]
    assert (billing["parentSpanId"], billing["kind"]) == (run["spanId"], 1)
    assert billing["startTimeUnixNano"].isdecimal()
    assert {"key": "handspan.contract.budget", "value": {"intValue": "2"}} in billing["attributes"]


def test_tables_hold_the_boundaries_view_and_its_findings(cli, shop, sql):
    view = sql("SELECT * FROM boundaries ORDER BY started_at")
    for file in ("it's [1].parquet", "out.csv"):
        assert cli("export", "-o", file, "--content").code == 0
    Path("it's [1].parquet").rename("out.parquet")
    with duckdb.connect() as connection:
        table = connection.execute("SELECT * FROM 'out.parquet'")
        columns = [column[0] for column in table.description]
        rows = [dict(zip(columns, row, strict=True)) for row in table.fetchall()]
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))

    added = ["finding_count", "finding_severity", "finding_rules", "findings"]
    assert columns == list(lines[0]) == [*view[0], *added]
    for row, same in zip(rows, view, strict=True):
        assert same["started_at"].startswith(row["started_at"].isoformat())
        plain = same.keys() - {"started_at", "attributes"}
        assert {name: row[name] for name in plain} == {name: same[name] for name in plain}
    for table in (rows, lines):
        assert [row["finding_rules"] for row in table] == ["dropped-field", "oversized-return"]
        assert json.loads(table[0]["findings"])[0]["value"] == "A-10432"
    assert (rows[1]["briefing"], lines[1]["briefing"]) == ("=1+1", "'=1+1")


def test_requests_stay_under_a_collectors_limit(cli, traced, monkeypatch):
    for _ in range(5):
        with handspan.boundary("reader", "parcel " * 140_000):
            pass
    assert handspan.flush(30)
    with grpc_collector() as (url, spans):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        assert cli("export", "--content").code == 0
    assert (len(spans), len(spans.requests)) == (5, 3)


def test_a_request_that_is_too_large_is_split(cli, shop):
    def strict(request):
        return (413, {}, b"") if request.body.count(b"handspan.record") > 1 else None

    with collector(answer=strict) as (url, spans):
        assert cli("export", "--otlp", f"{url}/v1/traces").code == 0
    assert len(spans) == 3
    assert {request.path for request in spans.requests} == {"/v1/traces"}


def test_an_endpoint_that_does_not_take_everything_is_an_error(cli, shop, monkeypatch):
    def failure(url, *flags):
        ran = cli("export", "--otlp", url.replace("//", "//me:hunter2@") + "?key=hunter2", *flags)
        assert (ran.code, ran.out, "hunter2" in ran.err) == (2, "", False)
        return ran.err.replace(url, "URL").removeprefix("handspan: ")

    for answer, attempts, said in [
        ((401, {}, b"no \x1b[31mkey\n"), 1, "answered 401: no [31mkey.\n  0 of 3 spans were sent"),
        ((503, {"Retry-After": "0"}, b""), 5, "answered 503."),
        ((302, {"Location": "/login"}, b""), 1, "answered 302."),
        ((200, {"Content-Type": "text/html"}, b"<html>"), 1, "answered with a web page"),
        ((200, {}, partly(1, "too old").SerializeToString()), 1, "rejected 1 of 3 spans: too old."),
    ]:
        with collector(answer=lambda _, answer=answer: answer) as (url, spans):
            assert failure(url).startswith(f"URL/v1/traces {said}")
        assert len(spans.requests) == attempts
    with grpc_collector(answer=lambda _: partly(2, "")) as (url, _):
        assert failure(url, "--protocol", "grpc").startswith("URL rejected 2 of 3 spans.\n")
    with grpc_collector(answer=lambda c: c.abort(grpc.StatusCode.UNAUTHENTICATED, "who?")) as (
        url,
        _,
    ):
        assert failure(url, "--protocol", "grpc").startswith("URL answered UNAUTHENTICATED: who?")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.15")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert "cannot be reached: Connection refused." in failure(url)
        silent.listen()
        assert "did not answer within 0.15 s." in failure(url)


def test_a_mistaken_command_says_what_is_wrong_and_leaves_no_file(cli, shop):
    for arguments, said in [
        ([], "there is nowhere to export to"),
        (["-o", "out.xlsx"], "does not say what to write"),
        (["-o", "out.json", "--otlp", "http://127.0.0.1"], "goes with neither --otlp"),
        (["--otlp", "127.0.0.1:4318"], "is not an http:// or https:// address"),
        (["-o", "absent/out.json"], "absent/out.json cannot be written"),
        (["-o", "out.json", "--label", "v9"], "no run matches"),
        (["-o", "out.json", "--store", "absent"], "is empty"),
    ]:
        ran = cli("export", *arguments)
        assert (ran.code, said in ran.err) == (2, True), ran.err
    assert [path.name for path in Path().iterdir()] == [".handspan"]
