"""Where tracers send their spans. It answers 200 and keeps the bytes; they are read afterwards."""

import gzip
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

_ORDER = re.compile(rb"ORD-\d{10}")


class Delivery(NamedTuple):
    spans: int
    whole: int
    """Those that hold both the briefing and the result."""


class Sink(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies: list[bytes] = []

    def delivery(self) -> Delivery:
        whole = {}
        for body in self.bodies:
            plain = gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body
            for resource in ExportTraceServiceRequest.FromString(plain).resource_spans:
                for span in (span for scope in resource.scope_spans for span in scope.spans):
                    if "researcher" in span.name:
                        whole[span.span_id] = len(_ORDER.findall(span.SerializeToString())) >= 2
        return Delivery(len(whole), sum(whole.values()))

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A killed tracer breaks its connection. What it cost shows in the count."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Sink

    def do_POST(self) -> None:
        body = self.rfile.read(length := int(self.headers["Content-Length"]))
        if self.path.endswith("/traces") and len(body) == length:
            self.server.bodies.append(body)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


@contextmanager
def listening() -> Iterator[Sink]:
    with Sink() as sink:
        threading.Thread(target=sink.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield sink
        finally:
            sink.shutdown()
