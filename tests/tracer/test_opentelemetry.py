import json

import pytest

from tests.collector import attributes, collector, grpc_collector

CHAIN = """
import handspan
@handspan.agent(budget=3)
def worker(task):
    return {"answer": "the private matter"}
@handspan.agent
def lead(task):
    return worker(task)
"""
PROVIDER = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export, sampling
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
"""


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_short_program_sends_its_spans_at_exit_under_its_own_name(program, protocol):
    with (grpc_collector if protocol == "grpc" else collector)() as (url, spans):
        ran = program(
            CHAIN + "worker('q')" + "; handspan.flush(30)" * (protocol == "grpc"),
            OTEL_EXPORTER_OTLP_ENDPOINT=url,
            OTEL_EXPORTER_OTLP_PROTOCOL=protocol,
        )
    assert (ran.err, [span.name for span in spans]) == ("", ["invoke_agent worker"])
    assert attributes(spans[0])["handspan.source"] == "app.py:3"
    assert spans.requests[0].resource["service.name"] == "app"


def test_a_refusing_collector_costs_neither_the_answer_nor_the_local_record(program, sql):
    with collector(status=503) as (url, _):
        ran = program(
            CHAIN + "print(lead('q'), handspan.flush(0.5))", OTEL_EXPORTER_OTLP_ENDPOINT=url
        )
    assert (ran.code, ran.out) == (0, "{'answer': 'the private matter'} False\n")
    assert ran.err.endswith("The store has them all.\n")
    assert len(ran.err.splitlines()) == 1
    assert len(sql("SELECT * FROM boundaries")) == 2


def test_our_spans_join_the_programs_own_trace_and_exporter(program, sql):
    ran = program(
        CHAIN
        + PROVIDER
        + """
import json
provider, memory = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(export.BatchSpanProcessor(memory))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("shop")
@handspan.agent
def querying():
    with tracer.start_as_current_span("query"):
        worker("q")
with tracer.start_as_current_span("request") as request:
    querying()
provider.force_flush()
assert trace.get_tracer_provider() is provider
names = {span.context.span_id: span.name for span in memory.get_finished_spans()}
assert "private matter" not in str([span.attributes for span in memory.get_finished_spans()])
found = {s.name: (s.attributes, s.events) for s in memory.get_finished_spans()}
attributes, [event] = found["invoke_agent worker"]
assert attributes["handspan.finding.oversized-return"] is True
assert event.attributes["handspan.finding.rule"] == "oversized-return"
tree = {s.name: s.parent and names[s.parent.span_id] for s in memory.get_finished_spans()}
print(json.dumps([tree, f"{request.get_span_context().trace_id:032x}"]))
"""
    )
    assert ran.err == ""
    tree, trace_id = json.loads(ran.out)
    assert tree == {
        "request": None,
        "invoke_agent querying": "request",
        "query": "invoke_agent querying",
        "invoke_agent worker": "query",
    }
    assert sql("SELECT run_id, sender FROM boundaries WHERE agent = 'worker'") == [
        {"run_id": trace_id, "sender": "querying"}
    ]


@pytest.mark.parametrize(("sampler", "sent"), [("ALWAYS_ON", 3), ("ALWAYS_OFF", 0)])
def test_a_program_that_sends_otlp_itself_decides_what_goes_out(program, sql, sampler, sent):
    with collector() as (url, spans):
        ran = program(
            CHAIN
            + PROVIDER
            + f"""
provider = TracerProvider(sampler=sampling.{sampler})
provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
lead("q"); worker("r")
""",
            OTEL_EXPORTER_OTLP_ENDPOINT=url,
        )
    assert (ran.err, len(spans)) == ("", sent)
    assert sql("SELECT boundaries FROM runs") == [{"boundaries": 3}]


def test_a_seeded_program_with_a_provider_keeps_its_random_numbers_and_every_call(program, sql):
    ran = program(
        CHAIN
        + PROVIDER
        + """
import random
trace.set_tracer_provider(TracerProvider())
for _ in range(3):
    random.seed(1); worker("q"); print(random.random() == random.Random(1).random())
"""
    )
    assert ran.out == "True\n" * 3
    assert sql("SELECT boundaries FROM runs") == [{"boundaries": 3}]
