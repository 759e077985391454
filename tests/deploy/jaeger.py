"""Jaeger with an OTLP port.

The Jaeger that can be installed is older than its OTLP receiver. So what arrives here is passed on
to its Zipkin port, mapped as the OpenTelemetry specification says.
"""

import gzip
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.requirements import ROOT, require
from tests.servers import direct, eventually, free_addresses, get_json, running

PROGRAM = ROOT / "build/jaeger/bin/jaeger-all-in-one"
_PORTS = (
    "query.http-server.host-port",
    "collector.zipkin.host-port",
    "admin.http.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
    "query.grpc-server.host-port",
)
_KINDS = {2: "SERVER", 3: "CLIENT", 4: "PRODUCER", 5: "CONSUMER"}


@dataclass
class Jaeger:
    ui: str
    otlp: str
    received: set[tuple[str, str]]
    """The service and id of each span that was passed on."""

    def search(self, service, tags=None):
        found = get_json(f"{self.ui}/api/traces", service=service, tags=json.dumps(tags or {}))
        return found["data"]

    def wait_for(self, service):
        """Jaeger stores a span some time after it has acknowledged it."""
        sent = {span_id for sender, span_id in self.received if sender == service}
        assert sent
        eventually(lambda: {s["spanID"] for t in self.search(service) for s in t["spans"]} == sent)


def _plain(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_plain(item) for item in value.array_value.values]
    return getattr(value, kind)


def _values(attributes):
    return {attribute.key: _plain(attribute.value) for attribute in attributes}


def _text(value):
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _as_zipkin(span, resource, scope):
    tags = resource | _values(span.attributes) | {"otel.scope.name": scope.name}
    if span.status.code:
        tags["otel.status_code"] = ("OK", "ERROR")[span.status.code - 1]
    if span.status.code == 2:
        tags["error"] = span.status.message
    mapped = {
        "traceId": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "parentId": span.parent_span_id.hex() or None,
        "name": span.name,
        "kind": _KINDS.get(span.kind),
        "timestamp": span.start_time_unix_nano // 1000,
        "duration": max((span.end_time_unix_nano - span.start_time_unix_nano) // 1000, 1),
        "localEndpoint": {"serviceName": tags.pop("service.name")},
        "tags": {key: _text(value) for key, value in tags.items()},
        "annotations": [
            {
                "timestamp": event.time_unix_nano // 1000,
                "value": f"{json.dumps(event.name)}: {json.dumps(_values(event.attributes))}",
            }
            for event in span.events
        ],
    }
    return {key: value for key, value in mapped.items() if value is not None}


@contextmanager
def jaeger():
    require(PROGRAM.is_file(), "Jaeger is absent: run `make peers`")
    addresses = free_addresses(len(_PORTS))
    ui, zipkin = (f"http://{address}" for address in addresses[:2])
    flags = [f"--{name}={address}" for name, address in zip(_PORTS, addresses, strict=True)]
    received = set()

    class Forwarder(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            spans = [
                _as_zipkin(span, _values(group.resource.attributes), scoped.scope)
                for group in ExportTraceServiceRequest.FromString(body).resource_spans
                for scoped in group.scope_spans
                for span in scoped.spans
            ]
            headers = {"Content-Type": "application/json"}
            post = Request(f"{zipkin}/api/v2/spans", json.dumps(spans).encode(), headers)
            direct.open(post, timeout=30).close()
            received.update((span["localEndpoint"]["serviceName"], span["id"]) for span in spans)
            self.send_response(200 if self.path == "/v1/traces" else 404)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    # Jaeger traces itself, to a fixed port that may be someone else's.
    with (
        running(PROGRAM, *flags, "--log-level=warn", JAEGER_DISABLED="true"),
        ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            eventually(lambda: get_json(f"{ui}/api/services"))
            yield Jaeger(ui, f"http://127.0.0.1:{server.server_port}", received)
        finally:
            server.shutdown()
