"""Spans that go out while the program runs, as the OTEL_* variables ask."""

import json
import random
import socket
import threading
from functools import reduce

import pytest
from opentelemetry import context, propagate
from opentelemetry.sdk.trace.sampling import TraceIdRatioBased

import handspan
from handspan.tracer import guard
from tests.collector import attributes, collector, grpc_collector, self_signed

OTLP = "OTEL_EXPORTER_OTLP_"
PROSE = "The parcel was late, and the customer would like to have her money back as soon as we can."
NO_NUTS = "Bake a cake, but no nuts."


@pytest.fixture
def start(monkeypatch):
    """Starts tracing this process under the given variables."""
    guard._said.clear()

    def start(variables, **arguments):
        for name, value in variables.items():
            monkeypatch.setenv(name if name.startswith("OTEL") else OTLP + name, value)
        handspan.init(store=".handspan", **arguments)

    yield start
    handspan.init(disabled=True)


@handspan.agent(budget=3)
def worker(task):
    return {"answer": "the private matter"}


@handspan.agent
def lead(task):
    return worker(task)


def test_spans_go_out_with_figures_and_findings_and_no_text(start, sql):
    with collector() as (url, spans):
        start(
            {
                "ENDPOINT": f"{url}/otlp/",
                "HEADERS": "Authorization=Bearer%20abc==, x-team = shop",
                "COMPRESSION": "gzip",
                "OTEL_SERVICE_NAME": "refunds",
                "OTEL_RESOURCE_ATTRIBUTES": "service.name=other,deployment.environment.name=a%2Cb",
            }
        )
        lead("find it")
        assert handspan.flush(30)

    inner, outer = spans
    assert (inner.name, inner.parent_span_id) == ("invoke_agent worker", outer.span_id)
    assert inner.kind == inner.SPAN_KIND_INTERNAL
    assert attributes(inner).items() >= {
        ("gen_ai.operation.name", "invoke_agent"),
        ("gen_ai.agent.name", "worker"),
        ("handspan.sender", "lead"),
        ("handspan.result.tokens", 7),
        ("handspan.result.over_budget", True),
        ("handspan.finding.oversized-return", True),
        ("handspan.findings.severity", "error"),
    }
    [event] = inner.events
    assert (event.name, attributes(event)["handspan.finding.message"]) == (
        "handspan.finding",
        "worker returned 7 tokens, 4 over its budget of 3.",
    )
    request = spans.requests[0]
    assert request.path == "/otlp/v1/traces"
    assert request.headers.items() >= {
        ("authorization", "Bearer abc=="),
        ("x-team", "shop"),
        ("content-encoding", "gzip"),
    }
    assert request.resource.items() >= {
        ("service.name", "refunds"),
        ("deployment.environment.name", "a,b"),
    }
    assert b"private matter" not in request.body
    assert sql("SELECT run_id, boundary_id FROM boundaries WHERE agent = 'worker'") == [
        {"run_id": inner.trace_id.hex(), "boundary_id": inner.span_id.hex()}
    ]


@pytest.mark.parametrize("content", [False, True])
def test_text_in_headings_keys_and_errors_goes_out_only_on_request(start, content):
    with collector() as (url, spans):
        start({}, otlp_endpoint=url, export_content=content)
        with handspan.boundary("writer", {"ana@example.com": PROSE * 20}, budget=5) as writer:
            writer.result(f"## Diagnosis of Ana\n{PROSE * 20}\n\n## Next\nNothing.")
        with pytest.raises(ValueError, match="card"), handspan.boundary("payer"):
            raise ValueError("card declined")
        assert handspan.flush(30)

    sent = b"".join(request.body for request in spans.requests)
    texts = (b"ana@", b"Diagnosis", b"parcel", b"card declined")
    assert [text in sent for text in texts] == [content] * 4
    assert (spans[1].status.code, spans[1].status.message) == (2, "card declined" * content)


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_tls_with_a_client_certificate(start, tmp_path, protocol):
    pem = self_signed(tmp_path)
    with (grpc_collector if protocol == "grpc" else collector)(pem=pem) as (url, spans):
        start(
            {
                "ENDPOINT": url,
                "TRACES_PROTOCOL": protocol,
                "TRACES_HEADERS": "x-team=shop",
                "TRACES_CERTIFICATE": str(pem.certificate),
                "CLIENT_CERTIFICATE": str(pem.certificate),
                "CLIENT_KEY": str(pem.key),
            }
        )
        worker("q")
        assert handspan.flush(30)
    assert [span.name for span in spans] == ["invoke_agent worker"]
    assert spans.requests[0].headers["x-team"] == "shop"


def test_an_unknown_certificate_is_not_trusted(start, tmp_path, caplog):
    with collector(pem=self_signed(tmp_path)) as (url, spans):
        start({"ENDPOINT": url})
        worker("q")
        assert not handspan.flush(30)
    assert spans.requests == []
    assert "failed the TLS handshake: certificate verify failed" in caplog.text


def test_grpc_without_a_scheme_is_plain_only_when_told_so(start):
    with grpc_collector() as (url, spans):
        address = url.removeprefix("http://")
        start({"ENDPOINT": address, "PROTOCOL": "grpc", "INSECURE": "true", "COMPRESSION": "gzip"})
        worker("q")
        assert handspan.flush(30)
    assert len(spans) == 1


def test_the_endpoint_for_traces_is_used_as_it_is_and_beats_the_others(start, tmp_path):
    with collector() as (url, spans):
        (tmp_path / "handspan.toml").write_text(f"otlp_endpoint = '{url}/file'")
        start({"TRACES_ENDPOINT": f"{url}/ingest", "PROTOCOL": "http/json"})
        worker("q")
        assert handspan.flush(30)
    [request] = spans.requests
    assert (request.path, request.headers["content-type"]) == ("/ingest", "application/json")
    [span] = json.loads(request.body)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert span["name"] == "invoke_agent worker"


@pytest.mark.parametrize(
    ("name", "value", "warning"),
    [
        ("OTEL_SDK_DISABLED", "TRUE", ""),
        ("OTEL_TRACES_EXPORTER", "none", ""),
        ("OTEL_TRACES_EXPORTER", "console", ""),
        ("OTEL_TRACES_SAMPLER", "always_off", ""),
        ("HEADERS", "Bearer hunter2", "OTEL_EXPORTER_OTLP_HEADERS is not a list of headers"),
        ("CERTIFICATE", "gone.pem", "OTEL_EXPORTER_OTLP_CERTIFICATE names gone.pem"),
    ],
)
def test_nothing_goes_out_when_a_variable_says_so_or_is_wrong(
    start, tmp_path, caplog, name, value, warning
):
    with collector() as (url, spans):
        start({"ENDPOINT": url, name: value})
        worker("q")
        assert handspan.flush(30) == (not warning)
    assert spans.requests == []
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)
    assert "hunter2" not in caplog.text
    [spool] = tmp_path.glob(".handspan/spool/*.jsonl")
    assert b"private matter" in spool.read_bytes()


def test_sampling_takes_whole_traces_as_the_sdk_would_and_never_thins_the_store(start, sql):
    flags = {}
    with collector() as (url, spans):
        sampler = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio"}
        start({"ENDPOINT": url, "OTEL_TRACES_SAMPLER_ARG": "0.5"} | sampler)
        for ticket in range(20):
            with handspan.run(key=ticket) as run:
                propagate.inject(headers := {})
                flags[run.run_id] = headers["traceparent"].endswith("-01")
                lead("q")
        # A parent's choice stands, although the ratio would choose the other way.
        for trace_id, flag in (("f" * 32, "01"), ("0" * 31 + "1", "00")):
            parent = propagate.extract({"traceparent": f"00-{trace_id}-{'1' * 16}-{flag}"})
            token = context.attach(parent)
            worker("q")
            context.detach(token)
        assert handspan.flush(30)

    stock = TraceIdRatioBased(0.5)
    assert flags == {
        id_: stock.should_sample(None, int(id_, 16), "").decision.is_sampled() for id_ in flags
    }
    assert 0 < sum(flags.values()) < 20
    whole = [id_ for id_, is_sampled in flags.items() if is_sampled for _ in range(3)]
    assert [span.trace_id.hex() for span in spans] == [*whole, "f" * 32]
    assert sql("SELECT count(*) AS n FROM boundaries") == [{"n": 42}]


def test_a_throttled_request_is_sent_again_without_touching_the_programs_random_numbers(start):
    answers = iter([(429, {"Retry-After": "0"}, b"")])
    with collector(answer=lambda _: next(answers, None)) as (url, spans):
        start({"ENDPOINT": url})
        state = random.getstate()
        worker("q")
        assert handspan.flush(30)
    assert (len(spans.requests), len(spans), random.getstate() == state) == (2, 1, True)


def test_a_collector_that_hangs_or_is_down_holds_up_no_call(start, sql, caplog):
    asked, release = threading.Event(), threading.Event()

    def hang(request):
        asked.set()
        release.wait(60)

    with collector(answer=hang) as (url, spans):
        start({"ENDPOINT": url, "TIMEOUT": "60000"})
        worker("q")
        assert not handspan.flush(0.01)
        assert asked.wait(30)
        answers = [worker("q") for _ in range(5)]
        assert (len(answers), spans) == (5, [])
        release.set()
        assert handspan.flush(30)
    assert len(spans) == 6

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        start({"ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "TIMEOUT": "0.15"})
        worker("q")
        assert not handspan.flush(30)
    assert "cannot be reached: Connection refused" in caplog.text
    assert sql("SELECT count(*) AS n FROM boundaries") == [{"n": 7}]


def call(agent, briefing, result, inside=None, **options):
    with handspan.boundary(agent, briefing, **options) as boundary:
        if inside:
            inside()
        boundary.result(result)


def faults_and_near_misses():
    order, long = {"order_id": "A-10432"}, {"notes": ["refund parcel"] * 40}
    keeps, requires = {"keeps": ["order_id"]}, {"requires": ["order_id"]}
    cases = [
        ("long", "q", long),
        ("long-in-its-budget", "q", long, None, {"budget": 500}),
        ("long-and-ignored", "q", long, None, {"ignore": ["Oversized_Return"]}),
        ("long-by-the-file", "q", long),
        ("prose", "q", PROSE),
        ("prose-for-a-person", "q", PROSE, None, {"final": True}),
        ("prose-of-an-error", "q", f"Error: {PROSE}"),
        ("relay", "q", PROSE, lambda: call("answer", "q", PROSE, final=True)),
        ("briefed", long, order),
        ("carries", "q", order, lambda: (call("bulk", "q", long), call("reader", long, order))),
        ("empty", "q", {}),
        ("may-be-empty", "q", [], None, {"returns": list[int]}),
        ("loses", order, {"done": 1}, None, keeps),
        ("changes", order, {"order_id": "B-77123"}, None, keeps),
        ("outer", order, {"no": 1}, lambda: call("inner", order, {"no": 1}, **keeps), keeps),
        ("lacks", {"topic": "x"}, order, None, requires),
        ("renames", order, order, lambda: call("gets-it", {"ref": "A-10432"}, order, **requires)),
        ("loses-a-price", "It cost €76.90.", {"ok": 1}, None, {"keeps": ["amount"]}),
        ("rewrites-a-price", "It cost €76.90.", {"due": "76,90 EUR"}, None, {"keeps": ["amount"]}),
        ("lacks-a-code", "Refund her.", order, None, {"requires": [r"/ORD-\d+/"]}),
        (
            "unlabelled",
            "On order A-10432.",
            order,
            lambda: call("has", "A-10432", order, **requires),
        ),
        ("forgets", NO_NUTS, {"dish": "cake"}, None, {"keeps": ["constraints"]}),
        ("recalls", NO_NUTS, {"avoid": ["nuts"]}, None, {"keeps": ["constraints"]}),
        ("host", NO_NUTS, order, lambda: call("untold", "Bake.", order, requires=["constraints"])),
    ]
    for agent, briefing, result, inside, options in ((*c, None, None)[:5] for c in cases):
        with handspan.run():
            call(agent, briefing, result, inside, **options or {})


MEMBERS = ("rule", "severity")
LIVE = {
    ("long", "oversized-return"),
    ("bulk", "oversized-return"),
    ("prose", "prose-only"),
    ("briefed", "oversized-briefing"),
    ("empty", "empty-result"),
    ("loses", "dropped-field"),
    ("inner", "dropped-field"),
    ("lacks", "dropped-field"),
    ("loses-a-price", "dropped-field"),
    ("lacks-a-code", "dropped-field"),
    ("forgets", "lost-constraint"),
    ("untold", "lost-constraint"),
}


@pytest.mark.parametrize(
    ("setting", "rules"),
    [
        ("", {rule for _, rule in LIVE}),
        ("select = ['prose-only', 'empty-result']\nignore = ['empty-result']", {"prose-only"}),
    ],
)
def test_live_findings_agree_with_check(start, tmp_path, cli, setting, rules):
    (tmp_path / "handspan.toml").write_text(
        f"{setting}\nbudget = 50\n[thresholds]\noversized-briefing = 60\n"
        "[agents.long-by-the-file]\nbudget = 500"
    )
    with collector() as (url, spans):
        start({"ENDPOINT": url})
        faults_and_near_misses()
        assert handspan.flush(30)

    live = {
        (attributes(span)["gen_ai.agent.name"], *(said[f"handspan.finding.{m}"] for m in MEMBERS))
        for span in spans
        for said in map(attributes, span.events)
    }
    checked = cli("check", "--format", "json").json["findings"]
    assert {finding[:2] for finding in live} == {pair for pair in LIVE if pair[1] in rules}
    assert live == {(f["agent"], f["rule"], f["severity"]) for f in checked if f["rule"] in rules}
    fixes = {attributes(event)["handspan.finding.fix"] for span in spans for event in span.events}
    # Only `check` has followed the value, and so says "the amount" and "pass on".
    traced = {"add the amount": "add amount", "constraints on to": "constraints to"}
    assert fixes == {
        reduce(lambda fix, words: fix.replace(*words), traced.items(), f["fix"])
        for f in checked
        if f["rule"] in rules
    }
