"""OTLP collectors on loopback, over HTTP and gRPC, that keep what they are sent."""

import gzip
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def resource(self):
        return attributes(
            ExportTraceServiceRequest.FromString(self.body).resource_spans[0].resource
        )


class Received(list):
    """The spans of the requests that were accepted. `requests` has the refused ones too."""

    def __init__(self):
        super().__init__()
        self.requests = []


def spans_in(request):
    return [s for r in request.resource_spans for scope in r.scope_spans for s in scope.spans]


def attributes(holder):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in holder.attributes}


@contextmanager
def collector(status=200, *, answer=None, pem=None):
    """Gives its address, and the list that received spans are added to.

    `answer(request)` may give a status, headers and a body. With `pem` it speaks TLS, and demands
    the same certificate of its clients.
    """
    received = Received()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            headers = {name.lower(): value for name, value in self.headers.items()}
            received.requests.append(request := Request(self.path, headers, body))
            code, headers, reply = (answer and answer(request)) or (status, {}, b"")
            if code == 200 and self.headers["Content-Type"] == "application/x-protobuf":
                received.extend(spans_in(ExportTraceServiceRequest.FromString(body)))
            with suppress(ConnectionError):  # The client may have given up.
                self.send_response(code)
                for header in (*headers.items(), ("Content-Length", len(reply))):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if pem:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem.certificate)
            tls.load_cert_chain(*pem)
            tls.verify_mode = ssl.CERT_REQUIRED
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http{'s' if pem else ''}://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


@contextmanager
def grpc_collector(*, answer=None, pem=None):
    """The same over gRPC, with its stock limit of 4 MiB. `answer(context)` may abort the call."""
    import grpc
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service

    received = Received()

    class Service(service.TraceServiceServicer):
        def Export(self, request, context):
            headers = dict(context.invocation_metadata())
            received.requests.append(Request("", headers, request.SerializeToString()))
            response = (answer and answer(context)) or ExportTraceServiceResponse()
            received.extend(spans_in(request))
            return response

    server = grpc.server(ThreadPoolExecutor(1))
    service.add_TraceServiceServicer_to_server(Service(), server)
    if pem:
        chain, key = (path.read_bytes() for path in pem)
        keys = grpc.ssl_server_credentials([(key, chain)], chain, require_client_auth=True)
        port = server.add_secure_port("127.0.0.1:0", keys)
    else:
        port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"http{'s' if pem else ''}://127.0.0.1:{port}", received
    finally:
        server.stop(None).wait()


class Pem(NamedTuple):
    certificate: object
    key: object


def self_signed(folder):
    """A new certificate for 127.0.0.1, and its key, as files."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=collector"), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, text = Pem(folder / "certificate.pem", folder / "key.pem"), serialization.Encoding.PEM
    pem.certificate.write_bytes(certificate.public_bytes(text))
    pem.key.write_bytes(
        key.private_bytes(text, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return pem
