"""Parsing protobuf so that one bad string or span does not cost the whole request.

Protobuf refuses a message if any string in it is not UTF-8, and exporters send such strings: one
cut by a length limit in the middle of a character, or half of a JavaScript surrogate pair.
"""

from __future__ import annotations

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Span, TracesData


def parsed(body: bytes) -> tuple[TracesData, int]:
    """The spans that can be parsed, and how many cannot. An export request has the same fields."""
    try:
        return TracesData.FromString(body), 0
    except DecodeError:
        pass
    try:
        traces = _lenient(TracesData).FromString(body)
    except DecodeError:
        raise ValueError("it is not OTLP protobuf, or it is cut short") from None
    unreadable = 0
    for group in traces.resource_spans:
        for scoped in group.scope_spans:
            kept = [span for span in map(_mended_span, scoped.spans) if span is not None]
            unreadable += len(scoped.spans) - len(kept)
            scoped.spans[:] = kept
    _mend(traces, TracesData.DESCRIPTOR)
    return TracesData.FromString(traces.SerializeToString()), unreadable


def _mended_span(raw: bytes) -> bytes | None:
    try:
        span = _lenient(Span).FromString(raw)
        _mend(span, Span.DESCRIPTOR)
        # Tried in its envelope, whose levels count towards protobuf's limit.
        envelope = _lenient(TracesData)()
        envelope.resource_spans.add().scope_spans.add().spans.append(span.SerializeToString())
        TracesData.FromString(envelope.SerializeToString())
    except DecodeError:
        return None
    return bytes(span.SerializeToString())


def _mend(message: Any, strict: Any) -> None:
    """Puts U+FFFD for what is not UTF-8, in each field that `strict` says is a string."""
    for field, held in message.ListFields():
        meant = strict.fields_by_number[field.number]
        if field.type == FieldDescriptor.TYPE_MESSAGE:
            for part in [held] if hasattr(held, "ListFields") else held:
                _mend(part, meant.message_type)
        elif meant.type == FieldDescriptor.TYPE_STRING and isinstance(held, bytes):
            setattr(message, field.name, _as_utf8(held))
        elif meant.type == FieldDescriptor.TYPE_STRING:
            held[:] = [_as_utf8(item) for item in held]


def _as_utf8(raw: bytes) -> bytes:
    return raw.decode("utf-8", "replace").encode()


@functools.cache
def _lenient(strict: Any) -> Any:
    """The same message, with bytes in place of each string and of each span."""
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for outer in file.message_type:
            for field in (field for each in (outer, *outer.nested_type) for field in each.field):
                if field.type == field.TYPE_STRING or field.type_name.endswith(".Span"):
                    field.type = field.TYPE_BYTES
                    field.ClearField("type_name")
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(strict.DESCRIPTOR.full_name))
