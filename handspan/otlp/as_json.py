"""Spans as OTLP JSON, for files and http/json. The SDK has no encoder for it.

Unlike protobuf's own JSON, it has hex ids, and numbers for enums.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json, to_json

from handspan.config.charset import well_formed
from handspan.conventions.outgoing import FINDING, Outgoing
from handspan.model.version import __version__
from handspan.otlp.encoding import SCOPE, Batch, by_resource
from handspan.payloads import accessors

CONTENT_TYPE = "application/json"
OPENING, CLOSING = b'{"resourceSpans":[', b"]}"
_KIND_INTERNAL, _KIND_CLIENT, _STATUS_ERROR, _FLAG_SAMPLED = 1, 3, 2, 1


def _span(outgoing: Outgoing) -> bytes:
    source, end = outgoing.span, str(outgoing.end_ns)
    encoded: dict[str, Any] = {
        "traceId": source.trace_id,
        "spanId": source.span_id,
        **({"parentSpanId": source.parent_span_id} if source.parent_span_id else {}),
        "flags": _FLAG_SAMPLED,
        "name": well_formed(source.name),
        "kind": _KIND_CLIENT if outgoing.is_client else _KIND_INTERNAL,
        "startTimeUnixNano": str(source.start_ns),
        "endTimeUnixNano": end,
        "attributes": _pairs(outgoing.attributes),
    }
    if outgoing.events:
        encoded["events"] = [
            {"timeUnixNano": end, "name": FINDING, "attributes": _pairs(event)}
            for event in outgoing.events
        ]
    if (failure := outgoing.failure) is not None:
        encoded["status"] = {"code": _STATUS_ERROR, "message": well_formed(failure)}
    return to_json(encoded, inf_nan_mode="strings")


def request(batch: Batch) -> bytes:
    return OPENING + resource_spans(batch) + CLOSING


def resource_spans(batch: Batch) -> bytes:
    """Encodes a batch as `resourceSpans` items, which go between `OPENING` and `CLOSING`."""
    scope = to_json({"name": SCOPE, "version": __version__})
    return b",".join(
        b'{"resource":{"attributes":%b},"scopeSpans":[{"scope":%b,"spans":[%b]}]}'
        % (to_json(_pairs(resource)), scope, b",".join(map(_span, spans)))
        for resource, spans in by_resource(batch)
    )


def rejection(response: bytes) -> tuple[int, str]:
    partial = accessors.mapping(_object(response).get("partialSuccess"))
    return accessors.count(partial.get("rejectedSpans")) or 0, accessors.string(
        partial.get("errorMessage")
    )


def complaint(response: bytes) -> str:
    return accessors.string(_object(response).get("message")) or response.decode(errors="replace")


def _object(response: bytes) -> dict[str, Any]:
    try:
        return accessors.mapping(from_json(response))
    except ValueError:
        return {}


def _pairs(attributes: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"key": well_formed(key), "value": _value(value)} for key, value in attributes.items()]


def _value(value: Any) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int) and abs(value) < 2**63:
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    if isinstance(value, list | tuple):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {} if value is None else {"stringValue": well_formed(str(value))}
