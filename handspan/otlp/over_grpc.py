"""OTLP over gRPC, with the SDK's exporter. See `transport` for why we read its answers."""

from __future__ import annotations

import inspect
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

from handspan.otlp.as_protobuf import sdk_spans
from handspan.otlp.encoding import Batch
from handspan.otlp.endpoint import Endpoint
from handspan.otlp.transport import DeliveryError, Rejection, headers_unlogged, quoted

_RETRYABLE = (
    "CANCELLED",
    "DEADLINE_EXCEEDED",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNAVAILABLE",
    "DATA_LOSS",
)
_COMPRESSIONS = {"gzip": grpc.Compression.Gzip, "deflate": grpc.Compression.Deflate}
# By default, a collector that is back after a long outage is not tried for two minutes.
_CHANNEL_OPTIONS = (("grpc.max_reconnect_backoff_ms", 2000),)


class _Stub:
    """Stands before the exporter's stub, and keeps the outcome of its call from it."""

    def __init__(self, stub: Any) -> None:
        self._stub = stub
        self.timeout = 0.0
        self.outcome: Any = None

    def Export(self, **call: Any) -> None:
        try:
            self.outcome = self._stub.Export(**call | {"timeout": self.timeout})
        except grpc.RpcError as error:
            self.outcome = error


class GrpcTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        scheme, _, target = endpoint.url.partition("://")
        options: dict[str, Any] = {}
        if scheme == "https":
            # The exporter reads a client's certificate only beside a CA's of the same prefix.
            chain = endpoint.client_certificate
            files = endpoint.certificate, chain and (endpoint.client_key or chain), chain
            keys = (file.read_bytes() if file else None for file in files)
            options["credentials"] = grpc.ssl_channel_credentials(*keys)
        if "channel_options" in inspect.signature(OTLPSpanExporter).parameters:
            options["channel_options"] = _CHANNEL_OPTIONS
        with headers_unlogged():
            exporter: Any = OTLPSpanExporter(
                # A target such as unix:///path must come without our scheme.
                target if "/" in target else endpoint.url,
                insecure=scheme == "http",
                headers=endpoint.headers,
                timeout=endpoint.timeout,
                compression=_COMPRESSIONS.get(endpoint.compression, grpc.Compression.NoCompression),
                **options,
            )
        # The exporter has no public way to see an answer.
        self._stub = exporter._client = _Stub(exporter._client)
        self._exporter = exporter

    def post(self, batch: Batch, timeout: float) -> Rejection:
        self._stub.outcome, self._stub.timeout = None, timeout
        self._exporter.export(sdk_spans(batch))
        outcome: Any = self._stub.outcome
        if outcome is None:
            raise DeliveryError("got no request, since the SDK's exporter could not make one")
        if not isinstance(outcome, grpc.RpcError):
            return outcome.partial_success.rejected_spans, outcome.partial_success.error_message
        code, details, retry_after = outcome.code().name, outcome.details(), _retry_after(outcome)
        is_exhausted = code == "RESOURCE_EXHAUSTED"
        what = "cannot be reached" if code == "UNAVAILABLE" else f"answered {code}"
        raise DeliveryError(
            f"{what}{quoted(details or '')}",
            is_retryable=code in _RETRYABLE or (is_exhausted and retry_after is not None),
            retry_after=retry_after,
            is_too_large=is_exhausted and "larger than max" in (details or ""),
            is_unanswered=code in ("UNAVAILABLE", "DEADLINE_EXCEEDED"),
            may_be_other_protocol=code == "UNAVAILABLE" and retry_after is None,
        )

    def close(self) -> None:
        self._exporter.shutdown()


def _retry_after(error: Any) -> float | None:
    trailers = dict(error.trailing_metadata() or ())
    with suppress(DecodeError):
        for detail in Status.FromString(trailers.get("grpc-status-details-bin", b"")).details:
            if detail.Unpack(info := RetryInfo()):
                return float(max(info.retry_delay.ToNanoseconds(), 0) / 1e9)
    return None
