"""Sound inputs to start from, made by the tests' own builders."""

import json

from handspan.analyzers.engine import baseline
from handspan.conventions.outgoing import outgoing
from handspan.otlp import as_json, as_protobuf
from handspan.payloads.privacy.to_span import to_span
from handspan.spool import spoolfile
from tests.conventions import test_forms as forms
from tests.conventions.traces import agent, chat, span, stored, tool
from tests.exporters.records import records
from tests.importers import span_files
from tests.importers.transcripts import Transcript, notification, one_delegation

SUBAGENT = b"\n--- subagent ---\n"
"""What follows it in an input is saved as the transcript of the session's subagent."""

_SETTINGS = """\
store = "traces"
spool = "waiting"
label = "v2"
capture = "full"
disabled = false
encoding = "o200k_base"
export_content = "no"
budget = 900
select = ["prose-only", "dropped-field", "contract-failed", "oversized-return"]
ignore = "empty-result"
agent_spans = ["bill*"]
thresholds.oversized-briefing = 50
agents.billing.requires = ["order_id"]
agents.billing.keeps = ["order.id"]
agents.billing.final = true
agents.billing.role = "supervisor"
agents.triage.returns.type = "object"
agents.triage.returns.required = ["order_id"]
agents.triage.returns.properties.order_id.pattern = "^A"
"""


def logs():
    yield from map(span_files.saved, span_files.FORMATS)
    each = [span_files.otlp([span])["resourceSpans"][0] for span in span_files.trace()]
    yield from (json.dumps({"resourceSpans": each}, indent=n).encode() for n in (None, 1))
    yield from _transcripts()
    yield from (json.dumps(each, indent=1).encode() for each in _chats())
    yield from (span_files.lines(each).encode() for each in _chats())
    yield from (span_files.lines(map(_row, wires)).encode() for wires in _conventions())
    for encoding in (as_json, as_protobuf):
        for spans in _own_runs():
            sent = (outgoing(each, [], content=True) for each in spans)
            yield encoding.request([("shop", each) for each in sent])


def spools():
    for spans in (*_own_runs(), map(stored, _conventions()[0])):
        yield b"".join(map(spoolfile.encode, spans))


def settings():
    return [_SETTINGS.encode(), f"[project]\nname = 'a'\n[tool.handspan]\n{_SETTINGS}".encode()]


def baselines():
    dropped = baseline.Fault("triage", "billing", "dropped-field", "order_id")
    return [baseline.encode({dropped: "error", baseline.Fault("a", "b", "prose-only"): "warning"})]


def _own_runs():
    runs = ([*map(to_span, records(seed, runs=1))] for seed in range(40))
    return [spans for spans in runs if sum(len(spoolfile.encode(s)) for s in spans) < 6000]


def _transcripts():
    yield one_delegation().text.encode()
    log = Transcript().user("Go.").launches("c", "Find A-1.", "a1")
    child = log.subagent("a1").user("Find A-1.").delegates("d", "Look.").gets("d", "Here.")
    child.says("It is in Porto.").says("Found.")
    log.user(notification("a1", "Found.", "c")).uses("SendMessage", "s", to="a1", message="More.")
    log.gets("s", "Sent.", {"resumedAgentId": "a1"}).user(notification("a1", None, "s", "failed"))
    yield log.text.encode() + SUBAGENT + child.text.encode()
    details = {"content": [{"type": "text", "text": "42"}], "turnLimit": {"turns": 3}}
    log = Transcript().delegates("c", "Total?").gets("c", "42", details | {"agentId": "a1"})
    log.uses("StructuredOutput", "o", total=42).gets("o", "Not valid.", is_error=True)
    yield log.user("[structured-output-enforce]").says("No.").text.encode()


def _chats():
    call = {"function": {"name": "price", "arguments": '{"order_id": "A-10432"}'}}
    timed = {"type": "TextMessage", "created_at": "2026-03-01T09:00:00Z"}
    yield [
        {"role": "user", "name": "lead", "content": [{"type": "text", "text": "Price A-10432."}]},
        {"role": "assistant", "name": "clerk", "content": None, "tool_calls": [call]},
        {"role": "tool", "name": "runner", "tool_responses": [{"content": "12"}]},
    ]
    yield [
        timed | {"source": "MagenticOneOrchestrator", "content": {"order_id": "A-10432"}},
        timed | {"source": "Coder", "content": "12", "models_usage": {"prompt_tokens": 5}},
    ]
    yield [{"role": "Orchestrator (-> Coder)", "content": "Go."}, {"role": "Coder", "content": "1"}]


def _conventions():
    ticket = json.dumps({"order_id": "A-10432", "total": 12})
    team = [
        span("a", None, (0, 9), agent("lead", ticket, "Done.")),
        span("b", "a", (1, 5), tool("ask_billing", {"task": ticket}, "Paid.")),
        span("c", "b", (2, 4), agent("billing", ticket, "Paid.")),
        span("d", "c", (2, 3), chat(ticket, "Paid.")),
        span("e", "a", (6, 7), tool("transfer_to_writer")),
    ]
    others = [
        {"langfuse.observation.type": "agent", "langfuse.observation.input": ticket},
        {"langfuse.observation.type": "generation", "langfuse.observation.usage_details": "{}"},
        {"mlflow.spanType": '"AGENT"', "mlflow.spanInputs": ticket, "mlflow.spanOutputs": '"A"'},
        {"logfire.msg": "run", "agent_name": "a", "pydantic_ai.all_messages": "[]"},
        {"span.type": "agentic.invocation", "entity.1.name": "a", "entity.1.type": "agent.x"},
    ]
    tools = ([span("t", "a", (1, 2), said, events=told)] for said, told in forms.TOOLS.values())
    return [
        team,
        *forms.AGENTS.values(),
        *([team[0], *each] for each in tools),
        *([team[0], span("b", "a", (1, 2), each)] for each in others),
    ]


def _row(wire):
    ids = ("trace_id", "span_id", "parent_span_id")
    names = (*ids, "name", "start_ns", "end_ns", "attributes", "scope")
    events = [event._asdict() for event in wire.events]
    return {name: getattr(wire, name) for name in names} | {"events": events}
