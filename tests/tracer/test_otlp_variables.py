"""What Python's SDK delivers under some OTEL_* variables, handspan delivers too, and once."""

import json
import time
import zlib
from unittest import mock

import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as OverGrpc
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

import handspan
from handspan.otlp.endpoint import endpoint_of
from tests.collector import collector, grpc_collector
from tests.tracer.test_live_otlp import OTLP, start, worker

__all__ = ["start"]


def delivered(spans):
    worker("q")
    assert handspan.flush(30)
    return [span.name for span in spans] == ["invoke_agent worker"]


class Subclassed(OTLPSpanExporter):
    pass


class Wrapping(SpanExporter):
    def __init__(self, export):
        self._exports = {"all": [lambda spans: export(spans)]}

    def export(self, spans):
        return self._exports["all"][0](spans)


@pytest.fixture
def exporting(monkeypatch):
    """Gives the program a provider, and adds an exporter to it."""
    provider = TracerProvider(shutdown_on_exit=False)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)

    def add(exporter):
        provider.add_span_processor(BatchSpanProcessor(exporter))
        return provider

    yield add
    provider.shutdown()


def test_a_program_that_exports_to_a_vendor_leaves_the_named_endpoint_its_spans(start, exporting):
    with collector() as (url, named), collector() as (vendor_url, vendor):
        start({"ENDPOINT": url})
        provider = exporting(OTLPSpanExporter(f"{vendor_url}/v1/traces"))
        assert delivered(named)
        provider.force_flush()
        # From here on the program sends there itself.
        exporting(OTLPSpanExporter())
        worker("q")
        assert handspan.flush(30)
        provider.force_flush()
    assert (len(named), len(vendor)) == (2, 2)


@pytest.mark.parametrize(
    ("receiver", "exporter"),
    [
        (collector, Subclassed),
        (collector, lambda: Wrapping(OTLPSpanExporter().export)),
        (grpc_collector, lambda: Wrapping(OverGrpc().export)),
    ],
)
def test_a_wrapped_or_subclassed_exporter_doubles_no_span(start, exporting, receiver, exporter):
    with receiver() as (url, spans):
        start({"ENDPOINT": url})
        provider = exporting(exporter())
        worker("q")
        assert handspan.flush(30)
        provider.force_flush()
    assert len(spans) == 1


@pytest.mark.parametrize(
    ("theirs", "is_grpc", "is_same"),
    [
        ("http://127.0.0.1:4318/v1/traces", False, True),
        ("localhost:4317", True, True),
        ("http://localhost:4318/other-team/v1/traces", False, False),
        ("localhost:4319", True, False),
        ("vendor.example:4317", True, False),
        ("unix:///run/otlp", True, False),
    ],
)
def test_which_addresses_are_one_receiver(theirs, is_grpc, is_same):
    assert endpoint_of("http://localhost:4318").is_reached_by(theirs, is_grpc=is_grpc) is is_same


@pytest.mark.parametrize(
    ("address", "variables", "protocols"),
    [
        ("http://host:4317", {}, ["grpc", "http/protobuf"]),
        ("http://host:4318", {}, ["http/protobuf"]),
        ("http://host:14317", {}, ["http/protobuf", "grpc"]),
        ("https://vendor.example", {}, ["http/protobuf"]),
        ("http://host:4317/otlp", {}, ["http/protobuf"]),
        ("host:4317", {}, ["grpc"]),
        ("unix:///run/otlp", {}, ["grpc"]),
        ("http://host:4317", {f"{OTLP}PROTOCOL": "http/json"}, ["http/json"]),
        ("http://host:4317", {"OTEL_TRACES_EXPORTER": "otlp_proto_http"}, ["http/protobuf"]),
        ("http://host:4318", {"OTEL_TRACES_EXPORTER": "console,otlp_proto_grpc"}, ["grpc"]),
    ],
)
def test_the_protocols_that_are_tried(monkeypatch, address, variables, protocols):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    endpoint = endpoint_of(address)
    assert [each.protocol for each in (endpoint, endpoint.alternative) if each] == protocols


@pytest.mark.parametrize("receiver", [collector, grpc_collector])
@pytest.mark.parametrize("is_the_grpc_port", [False, True])
def test_an_endpoint_alone_gets_the_protocol_that_it_speaks(
    start, cli, monkeypatch, caplog, receiver, is_the_grpc_port
):
    with receiver() as (url, spans):
        if is_the_grpc_port:  # The real 4317 may be a developer's own collector.
            monkeypatch.setattr("handspan.otlp.endpoint._GRPC_PORT", int(url.rpartition(":")[2]))
        start({"ENDPOINT": url})
        assert delivered(spans)
        ran = cli("export")
    assert (ran.code, len(spans), caplog.messages) == (0, 2, [])
    assert f" to {url}{'/v1/traces' * (receiver is collector)}," in ran.out


def test_the_grpc_exporters_name_gives_grpc(start):
    with grpc_collector() as (url, spans):
        # With a path, nothing else would suggest gRPC.
        start({"ENDPOINT": f"{url}/otlp", "OTEL_TRACES_EXPORTER": "otlp_proto_grpc"})
        assert delivered(spans)


@pytest.mark.parametrize("receiver", [collector, grpc_collector])
def test_each_unknown_setting_is_one_warning_and_is_ignored(start, cli, caplog, receiver):
    unknown = {"PROTOCOL": "thrift", "TIMEOUT": "10s", "COMPRESSION": "zstd"}
    with receiver() as (url, spans):
        start({"ENDPOINT": url} | unknown)
        assert delivered(spans)
        ran = cli("export")
    assert (ran.code, len(spans)) == (0, 2)
    expected = [f"handspan: {OTLP}{n} cannot be '{v}', and is ignored" for n, v in unknown.items()]
    for said in (caplog.messages, ran.err.splitlines()):
        assert [line.partition(". ")[0] for line in said] == expected


def test_a_timeout_of_120_is_seconds_as_in_pythons_sdk(start, monkeypatch):
    with collector(answer=lambda _: time.sleep(0.25)) as (url, spans):
        start({"ENDPOINT": url, "TIMEOUT": "120"})
        assert delivered(spans)
    for given, seconds in (("120", 120), ("999", 999), ("1000", 1), ("10000", 10), ("0.5", 0.5)):
        monkeypatch.setenv(f"{OTLP}TIMEOUT", given)
        assert endpoint_of(url).timeout == seconds


@pytest.mark.parametrize(
    ("receiver", "stock"), [(collector, OTLPSpanExporter), (grpc_collector, OverGrpc)]
)
def test_the_sdks_exporter_sends_and_logs_no_header(start, caplog, receiver, stock):
    watched = mock.patch.object(stock, "export", autospec=True, side_effect=stock.export)
    with receiver() as (url, spans), watched as export:
        start({"ENDPOINT": url, "HEADERS": 'x-key=hunter2;"b"'})
        assert delivered(spans)
    assert spans.requests[0].headers["x-key"] == 'hunter2;"b"'
    assert [span.name for span in export.call_args.args[1]] == ["invoke_agent worker"]
    assert caplog.messages == []


def test_the_sdks_exporter_reads_no_clock_that_a_test_has_mocked(start):
    with collector() as (url, spans):
        start({"ENDPOINT": url})
        with mock.patch("time.time", side_effect=range(0, 10**9, 1000)):
            assert delivered(spans)


@pytest.mark.parametrize("compression", ["gzip", "deflate"])
def test_json_goes_with_the_same_headers_and_compression(start, compression):
    with collector() as (url, spans):
        given = {"PROTOCOL": "http/json", "COMPRESSION": compression, "HEADERS": "x-team=shop"}
        start({"ENDPOINT": url} | given)
        worker("q")
        assert handspan.flush(30)
    [(_, headers, body)] = spans.requests
    assert (headers["content-encoding"], headers["x-team"]) == (compression, "shop")
    sent = json.loads(zlib.decompress(body) if compression == "deflate" else body)
    assert sent["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["name"] == "invoke_agent worker"
