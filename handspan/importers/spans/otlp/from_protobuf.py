"""OTLP in binary protobuf. Tempo's own protobuf has the same fields under other names."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from handspan.importers.spans.otlp import scalars
from handspan.importers.spans.otlp.scalars import SPAN_ID_BYTES, TRACE_ID_BYTES
from handspan.importers.spans.wire import Rejected, WireEvent, WireSpan

if TYPE_CHECKING:
    from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
    from opentelemetry.proto.trace.v1.trace_pb2 import Span


def spans_of_protobuf(body: bytes) -> Iterator[WireSpan | Rejected]:
    # Only those who read protobuf should pay for loading it.
    from handspan.importers.spans.otlp.mending import parsed

    traces, unreadable = parsed(body)
    for _ in range(unreadable):
        yield Rejected("it is damaged, or nested more deeply than protobuf allows")
    for group in traces.resource_spans:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_spans:
            scope = scoped.scope.name
            for span in scoped.spans:
                try:
                    yield _span(span, resource, scope)
                except ValueError as error:
                    yield Rejected(str(error))


def _span(span: Span, resource: dict[str, Any], scope: str) -> WireSpan:
    status = span.status
    return WireSpan(
        scalars.required_id(span.trace_id, TRACE_ID_BYTES, "trace id"),
        scalars.required_id(span.span_id, SPAN_ID_BYTES, "span id"),
        scalars.optional_id(span.parent_span_id, SPAN_ID_BYTES, "parent's id"),
        span.name,
        scalars.checked_time(span.start_time_unix_nano),
        scalars.checked_time(span.end_time_unix_nano) or None,
        _attributes(span.attributes),
        [_event(event) for event in span.events],
        status.code == scalars.STATUS_ERROR,
        status.message,
        resource,
        scope,
    )


def _event(event: Span.Event) -> WireEvent:
    return WireEvent(event.name, _attributes(event.attributes))


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    # Most values are text, and asking for that first saves asking which kind each one is.
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "int_value":
            return value.int_value
        case "string_value":
            return value.string_value
        case "bool_value":
            return value.bool_value
        case "double_value":
            return scalars.json_number(value.double_value)
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
    return None
