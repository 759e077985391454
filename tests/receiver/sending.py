"""Export requests, and posting them to a receiver on loopback."""

import http.client
import json

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

JSON, PROTOBUF = "application/json", "application/x-protobuf"
START_NS = 1_790_000_000 * 10**9


def agent_span(name, trace=1, span=1, parent=0, briefing="Look it up.", result="Done."):
    attributes = {
        "openinference.span.kind": "AGENT",
        "agent.name": name,
        "input.value": briefing,
        "output.value": result,
    }
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{span:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(START_NS + span),
        "endTimeUnixNano": str(START_NS + 1000 - span),
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
    }


def as_json(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def as_protobuf(*spans):
    messages = [
        {
            "trace_id": bytes.fromhex(span["traceId"]),
            "span_id": bytes.fromhex(span["spanId"]),
            "parent_span_id": bytes.fromhex(span["parentSpanId"]),
            "name": span["name"],
            "start_time_unix_nano": int(span["startTimeUnixNano"]),
            "end_time_unix_nano": int(span["endTimeUnixNano"]),
            "attributes": [
                {"key": pair["key"], "value": {"string_value": pair["value"]["stringValue"]}}
                for pair in span["attributes"]
            ],
        }
        for span in spans
    ]
    request = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": messages}]}])
    return request.SerializeToString()


def post(port, body, content_type=JSON, path="/v1/traces", method="POST", **headers):
    """A body that is an iterator goes in chunks."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path, body, {"Content-Type": content_type} | headers)
        response = connection.getresponse()
        response.body = response.read()
        return response
    finally:
        connection.close()
