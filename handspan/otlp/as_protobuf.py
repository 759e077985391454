"""Our spans as the SDK's span objects, which its exporters encode as OTLP protobuf."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status as RpcStatus
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode

from handspan.config.charset import well_formed
from handspan.conventions.outgoing import FINDING, NULLS, Outgoing
from handspan.model.version import __version__
from handspan.otlp.encoding import SCOPE, Batch, by_resource

_SCOPE = InstrumentationScope(SCOPE, __version__)
_UNSET = Status()


def sdk_spans(batch: Batch) -> list[ReadableSpan]:
    converted = []
    for attributes, spans in by_resource(batch):
        resource = Resource(_encodable(attributes))
        converted += [_sdk_span(span, resource) for span in spans]
    return converted


def request(batch: Batch) -> bytes:
    return bytes(encode_spans(sdk_spans(batch)).SerializeToString())


def rejection(response: bytes) -> tuple[int, str]:
    """From a successful answer: how many spans were rejected all the same, and why."""
    try:
        partial = ExportTraceServiceResponse.FromString(response).partial_success
    except DecodeError:
        return 0, ""
    return partial.rejected_spans, partial.error_message


def complaint(response: bytes) -> str:
    """The message in the answer to a request that failed."""
    try:
        return str(RpcStatus.FromString(response).message)
    except DecodeError:
        return response.decode(errors="replace")


def _sdk_span(outgoing: Outgoing, resource: Resource) -> ReadableSpan:
    source, failure = outgoing.span, outgoing.failure
    trace_id, parent = int(source.trace_id, 16), source.parent_span_id
    attributes = _encodable(outgoing.attributes)
    if nulls := [name for name, value in outgoing.attributes.items() if value is None]:
        attributes[NULLS] = nulls
    return ReadableSpan(
        well_formed(source.name),
        SpanContext(trace_id, int(source.span_id, 16), is_remote=False),
        SpanContext(trace_id, int(parent, 16), is_remote=False) if parent else None,
        resource,
        attributes,
        [Event(FINDING, _encodable(event), outgoing.end_ns) for event in outgoing.events],
        kind=SpanKind.CLIENT if outgoing.is_client else SpanKind.INTERNAL,
        status=_UNSET if failure is None else Status(StatusCode.ERROR, well_formed(failure)),
        start_time=source.start_ns,
        end_time=outgoing.end_ns,
        instrumentation_scope=_SCOPE,
    )


def _encodable(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Mends what the encoder would drop with a traceback in the program's log."""
    return {well_formed(name): _value(value) for name, value in attributes.items()}


def _value(value: Any) -> Any:
    if type(value) is str:
        return well_formed(value)
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    if isinstance(value, list | tuple):
        return [_value(item) for item in value]
    return "" if value is None else well_formed(str(value))
