"""Addresses, headers and pauses, as the OTLP exporter's specification has them."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from tempfile import TemporaryDirectory

import grpc
import pytest

import handspan
from handspan.conventions.outgoing import outgoing
from handspan.model.errors import SettingsError
from handspan.model.spans import RECORD, Span
from handspan.otlp.delivery import Delivery
from handspan.otlp.endpoint import endpoint_of
from handspan.otlp.transport import DeliveryError
from tests.collector import collector

OTLP = "OTEL_EXPORTER_OTLP_"
SPAN = Span("a" * 32, "b" * 16, None, "invoke_workflow", 1, 2, {RECORD: "run"}, {})
BATCH = [("shop", outgoing(SPAN, [], content=False))]


def test_a_pause_longer_than_the_timeout_holds_back_later_requests_too():
    with collector(answer=lambda _: (429, {"Retry-After": "60"}, b"")) as (url, spans):
        stopping = threading.Event()
        with closing(Delivery(endpoint_of(url), stopping)) as delivery:
            with pytest.raises(DeliveryError) as first:
                delivery.send(BATCH)
            stopping.set()
            with pytest.raises(DeliveryError) as second:
                delivery.send(BATCH)
    assert first.value.reason == "answered 429, and asked for a pause of 60 s"
    assert second.value.reason == "asked for a pause that has not ended"
    assert len(spans.requests) == 1


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("http://collector.example", "http://collector.example:80"),
        ("https://me:key@collector.example/path", "https://collector.example"),
        ("[::1]:5000", "https://[::1]:5000"),
        ("dns:///collector.example:5000", "https://dns:///collector.example:5000"),
    ],
)
def test_the_target_of_a_grpc_address(given, url):
    assert endpoint_of(given, "grpc").url == url


def test_grpc_reaches_a_unix_socket(monkeypatch):
    monkeypatch.setenv(f"{OTLP}INSECURE", "true")
    service = "opentelemetry.proto.collector.trace.v1.TraceService"
    methods = {"Export": grpc.unary_unary_rpc_method_handler(lambda *_: b"")}
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(service, methods)]
    )
    with TemporaryDirectory() as short:  # A socket's path has about 100 bytes at most.
        server.add_insecure_port(address := f"unix://{short}/otlp")
        server.start()
        try:
            with closing(Delivery(endpoint := endpoint_of(address, "grpc"))) as delivery:
                delivery.send(BATCH)
        finally:
            server.stop(None).wait()
    assert (delivery.accepted, str(endpoint)) == (1, address)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("ENDPOINT", "http://collector..example", "is not an http"),
        ("HEADERS", "x+key=1", "is not a list of headers"),
        ("HEADERS", "key-bin=1", "is not a list of headers"),
        ("CERTIFICATE", __file__, "not in the PEM"),
    ],
)
def test_what_the_transport_would_choke_on_is_refused_by_name(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"{OTLP}ENDPOINT", "http://collector.example")
    monkeypatch.setenv(OTLP + name, value)
    with pytest.raises(SettingsError, match=f"{OTLP}{name} .*{cause}"):
        endpoint_of(None, "grpc")


def test_a_package_that_is_run_with_m_names_the_service(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["/srv/shop/__main__.py"])
    with collector() as (url, spans):
        handspan.init(store=".handspan", otlp_endpoint=url)
        with handspan.boundary("worker"):
            pass
        assert handspan.flush(30)
        handspan.init(disabled=True)
    assert spans.requests[0].resource["service.name"] == "shop"
