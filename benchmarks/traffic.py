"""Runs of a supervisor and nine workers, as OTLP requests in OpenInference's convention."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.large_store import FIRST_START_NS, RUN_BOUNDARIES, WORKERS
from benchmarks.payloads import KINDS, Call, Writer, as_text


class Span(NamedTuple):
    trace_id: bytes
    span_id: bytes
    parent_id: bytes
    agent: str
    start_ns: int
    end_ns: int
    call: Call
    label: str | None = None

    def attributes(self) -> dict[str, str]:
        said = {"openinference.span.kind": "AGENT", "agent.name": self.agent}
        for side, value in zip(("input", "output"), self.call, strict=True):
            media = "text/plain" if isinstance(value, str) else "application/json"
            said |= {f"{side}.value": as_text(value), f"{side}.mime_type": media}
        return said | ({"handspan.run.label": self.label} if self.label else {})


def large_run(number: int) -> Iterator[Span]:
    """Ten boundaries of 10 kB. Runs of JSON and of prose take turns."""
    writer = Writer(number)
    order_id = writer.order_id()
    calls = [writer.call(KINDS[number % 2], order_id) for _ in range(RUN_BOUNDARIES)]
    if number % 5 == 0:
        calls[-1] = writer.call(KINDS[number % 2], order_id, leaks=True)
    return _run(writer, number, calls)


def small_run(number: int) -> Iterator[Span]:
    """Ten boundaries of 300 bytes. One in 25 answers in prose or leaves out its order's id."""
    writer = Writer(number)
    order_id = writer.order_id()
    calls = [writer.small_call(order_id) for _ in range(RUN_BOUNDARIES)]
    for step, (briefing, result) in enumerate(calls):
        if (luck := writer.chance.random()) < 0.02:
            calls[step] = Call(briefing, f"On {order_id}: {writer.sentence(10)}")
        elif luck < 0.04:
            del result["order_id"]
    return (span._replace(label=f"v{1 + number % 2}") for span in _run(writer, number, calls))


def _run(writer: Writer, number: int, calls: list[Call]) -> Iterator[Span]:
    """The supervisor comes last, as it ends last."""
    chance, start = writer.chance, FIRST_START_NS + number * 20 * 10**9
    trace_id, lead = chance.randbytes(16), chance.randbytes(8)
    for step, agent in enumerate(chance.sample(WORKERS, len(calls) - 1), start=1):
        at = start + step * 10**9
        yield Span(trace_id, chance.randbytes(8), lead, agent, at, at + 10**8, calls[step])
    yield Span(trace_id, lead, b"", "supervisor", start, start + len(calls) * 10**9, calls[0])


def as_protobuf(spans: Iterable[Span]) -> bytes:
    request = ExportTraceServiceRequest()
    added = request.resource_spans.add().scope_spans.add().spans
    for span in spans:
        wire = added.add(
            trace_id=span.trace_id,
            span_id=span.span_id,
            parent_span_id=span.parent_id,
            name=span.agent,
            start_time_unix_nano=span.start_ns,
            end_time_unix_nano=span.end_ns,
        )
        for key, value in span.attributes().items():
            wire.attributes.add(key=key).value.string_value = value
    return bytes(request.SerializeToString())


def as_json_line(spans: Iterable[Span]) -> str:
    """As the collector's file exporter writes a request."""
    return json_line_of(json_of(*span[:-2], span.attributes()) for span in spans)


def json_line_of(spans: Iterable[dict[str, Any]]) -> str:
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [*spans]}]}]}) + "\n"


def json_of(
    trace_id: bytes,
    span_id: bytes,
    parent_id: bytes,
    name: str,
    start_ns: int,
    end_ns: int,
    attributes: dict[str, str],
) -> dict[str, Any]:
    return {
        "traceId": trace_id.hex(),
        "spanId": span_id.hex(),
        "parentSpanId": parent_id.hex(),
        "name": name,
        "startTimeUnixNano": str(start_ns),
        "endTimeUnixNano": str(end_ns),
        "attributes": [
            {"key": key, "value": {"stringValue": value}} for key, value in attributes.items()
        ],
    }
