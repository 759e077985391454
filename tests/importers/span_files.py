"""One trace made by the real SDK, and that trace as each tool would save it."""

import base64
import io
import json
from functools import cache

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import StatusCode, set_span_in_context

START_NS = 1_780_000_000_000_000_000
MS = 1_000_000
TICKET = '{"order_id": "A-1", "note": "Café?"}'


class SmallIds(IdGenerator):
    """Ids with leading zeros, which some tools leave off."""

    def __init__(self, trace_id):
        self.trace_id, self.span_id = trace_id, 0xA0

    def generate_trace_id(self):
        return self.trace_id

    def generate_span_id(self):
        self.span_id += 1
        return self.span_id


def agent(briefing, result):
    return {"openinference.span.kind": "AGENT", "input.value": briefing, "output.value": result}


@cache
def trace(trace_id=0xABC123, marked=True):
    """Triage asks a researcher, who calls a model, and a writer, who fails. Children come first."""
    exporter = InMemorySpanExporter()
    provider = TracerProvider(
        resource=Resource({"service.name": "shop"}),
        id_generator=SmallIds(trace_id),
        shutdown_on_exit=False,
    )
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def start(name, parent, at, attributes):
        return provider.get_tracer("shop.tracing").start_span(
            name,
            parent and set_span_in_context(parent),
            attributes=attributes if marked else {"step": at},
            start_time=START_NS + at * MS,
        )

    usage = {"llm.model_name": "gpt-4o", "llm.token_count.prompt": 12}
    triage = start("triage", None, 0, agent(TICKET, "Refunded."))
    researcher = start("researcher", triage, 10, agent(TICKET, '{"total": "42 €"}'))
    start("chat", researcher, 20, {"openinference.span.kind": "LLM"} | usage).end(
        START_NS + 30 * MS
    )
    researcher.end(START_NS + 40 * MS)
    writer = start("writer", triage, 50, agent("Write it up.", "No."))
    writer.add_event("exception", {"exception.type": "Tired"}, START_NS + 55 * MS)
    writer.set_status(StatusCode.ERROR, "out of ink")
    writer.end(START_NS + 60 * MS)
    triage.end(START_NS + 70 * MS)
    return exporter.get_finished_spans()


def with_briefing(text):
    span = trace()[-1]
    times = {"start_time": span.start_time, "end_time": span.end_time}
    return [ReadableSpan(span.name, span.context, attributes=agent(text, "Done."), **times)]


def protobuf(spans):
    return encode_spans(spans).SerializeToString()


def frames(spans):
    bodies = [protobuf([span]) for span in spans]
    return b"".join(len(body).to_bytes(4, "big") + body for body in bodies)


def tempo(spans):
    return {"batches": MessageToDict(encode_spans(spans))["resourceSpans"]}


def otlp(spans):
    request = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[key] = base64.b64decode(span[key]).hex()
    return request


def console(spans):
    out = io.StringIO()
    ConsoleSpanExporter(out=out).export(spans)
    return out.getvalue()


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def _ids(span):
    parent = span.parent and f"{span.parent.span_id:016x}"
    return f"{span.context.trace_id:032x}", f"{span.context.span_id:016x}", parent


def _tags(attributes):
    kinds = {str: "string", int: "int64", bool: "bool"}
    return [{"key": key, "type": kinds[type(v)], "value": v} for key, v in attributes.items()]


def jaeger(spans, relation="CHILD_OF"):
    def one(span):
        trace_id = f"{span.context.trace_id:016x}"
        failure = {"error": True, "otel.status_description": span.status.description}
        parent = span.parent and {"traceID": trace_id, "spanID": f"{span.parent.span_id:x}"}
        return {
            "traceID": trace_id,
            "spanID": f"{span.context.span_id:x}",
            "operationName": span.name,
            "references": [parent | {"refType": relation}] if parent else None,
            "startTime": span.start_time // 1000,
            "duration": (span.end_time - span.start_time) // 1000,
            "tags": _tags({**span.attributes, **({} if span.status.is_ok else failure)}),
            "logs": [
                {
                    "timestamp": e.timestamp // 1000,
                    "fields": _tags({"event": e.name, **e.attributes}),
                }
                for e in span.events
            ],
            "processID": "p1",
        }

    return {"spans": [*map(one, spans)], "processes": {"p1": {"serviceName": "shop", "tags": []}}}


def zipkin(span):
    failure = {} if span.status.is_ok else {"error": span.status.description}
    return dict(zip(("traceId", "id", "parentId"), _ids(span), strict=True)) | {
        "name": span.name,
        "timestamp": span.start_time // 1000,
        "duration": (span.end_time - span.start_time) // 1000,
        "localEndpoint": {"serviceName": "shop"},
        "tags": {key: str(value) for key, value in span.attributes.items()} | failure,
        "annotations": [
            {"timestamp": e.timestamp // 1000, "value": json.dumps({e.name: dict(e.attributes)})}
            for e in span.events
        ],
    }


def flat(span, clock=int):
    return dict(zip(("trace_id", "span_id", "parent_span_id"), _ids(span), strict=True)) | {
        "name": span.name,
        "start_time": clock(span.start_time),
        "end_time": clock(span.end_time),
        "attributes": dict(span.attributes),
        "status": {"code": span.status.status_code.name, "message": span.status.description},
        "events": [
            {"name": e.name, "timestamp": clock(e.timestamp), "attributes": dict(e.attributes)}
            for e in span.events
        ],
        "resource": {"service.name": "shop"},
    }


def camel_and_nested(span):
    row = flat(span, lambda ns: ns // MS)
    nested = row["attributes"] = {}
    for key, value in span.attributes.items():
        *parents, last = key.split(".")
        holder = nested
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[last] = value
    return {key[0] + key.title().replace("_", "")[1:]: value for key, value in row.items()}


def phoenix(span):
    row = flat(span, lambda ns: ns // MS)
    attributes, status = row.pop("attributes"), row.pop("status")
    return {
        "context.trace_id": row.pop("trace_id"),
        "context.span_id": row.pop("span_id"),
        "parent_id": row.pop("parent_span_id"),
        "span_kind": attributes.pop("openinference.span.kind"),
        "status_code": status["code"],
        "status_message": status["message"],
        "attributes.tool.name": None,
        **{f"attributes.{key}": value for key, value in attributes.items()},
        **row,
    }


def among_prints(spans):
    said = ["Starting…\n", "{'order': 1}\n{\n", "[INFO] thinking... ", '{"level": "info"}\n']
    return (
        "".join(words + console([span]) for words, span in zip(said, spans, strict=True)) + "Done"
    )


METRICS = {"resourceMetrics": [{"scopeMetrics": []}]}
FORMATS = {
    "otlp.json": otlp,
    "collector.jsonl": lambda spans: lines([METRICS, *(otlp([s]) for s in spans), {}, METRICS]),
    "request.pb": protobuf,
    "collector.binpb": frames,
    "tempo.json": tempo,
    "tempo-v2.json": lambda spans: {"trace": {"resourceSpans": tempo(spans)["batches"]}},
    "jaeger-api.json": lambda spans: {"data": [jaeger(spans)], "total": 0, "errors": None},
    "jaeger-trace.json": lambda spans: jaeger(spans, "FOLLOWS_FROM"),
    "jaeger-v3.json": lambda spans: {"result": otlp(spans)},
    "zipkin.json": lambda spans: [[*map(zipkin, spans)]],
    "console.txt": console,
    "console.log": among_prints,
    "console.json": lambda spans: [json.loads(span.to_json()) for span in spans],
    "console.ndjson": lambda spans: "".join(span.to_json(None) + "\n" for span in spans),
    "flat.json": lambda spans: {"spans": [*map(flat, spans)]},
    "flat-seconds.jsonl": lambda spans: lines(flat(span, lambda ns: ns / 10**9) for span in spans),
    "flat-camel.json": lambda spans: [*map(camel_and_nested, spans)],
    "phoenix.json": lambda spans: [*map(phoenix, spans)],
    "bare-otlp.json": lambda spans: [
        span | {"resource": group["resource"]}
        for group in otlp(spans)["resourceSpans"]
        for span in group["scopeSpans"][0]["spans"]
    ],
}


def saved(name, spans=None):
    """The bytes of the file of that name."""
    made = FORMATS[name](spans or trace())
    text = json.dumps(made, indent=1, ensure_ascii=False) if isinstance(made, dict | list) else made
    return text.encode() if isinstance(text, str) else text
