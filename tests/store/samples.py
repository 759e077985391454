"""Records and other tracers' spans for the tests of every store."""

import json
from dataclasses import replace

from handspan.analyzers import RunView
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.config import folder
from handspan.config.settings import Settings
from handspan.conventions.convert import read_span
from handspan.conventions.history import HistoryWriters
from handspan.conventions.wire import WireSpan
from handspan.model.records import Boundary, Contract, ModelCall, Run, run_id_from
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.payloads.privacy.to_span import to_span
from handspan.spool import spoolfile
from handspan.store import open_store

RUN = Run("a" * 32, "refund", "v2")
BILLING = Boundary(
    run=RUN,
    span_id="b" * 16,
    start_ns=1_700_000_000 * 10**9,
    end_ns=1_700_000_002 * 10**9,
    kind="handoff",
    sender="triage",
    agent="billing",
    status="ok",
    source="shop.py:41",
    briefing=PayloadMeasurer().payload('it\'s "quoted"; DROP TABLE x'),
    result=PayloadMeasurer().payload({"notes": ["word " * 200]}),
    offered_tokens=0,
    contract=Contract(budget=5000, keeps=(), final=False),
    facts={"handspan.turn_limit": 3},
)
CALL = ModelCall(
    run=RUN,
    span_id="c" * 16,
    start_ns=BILLING.start_ns,
    boundary_id=BILLING.span_id,
    model="m",
    input_tokens=10,
    output_tokens=0,
    cost_usd=0.25,
    stop_reason="length",
)


def line(number, **changes):
    return spoolfile.encode(to_span(replace(BILLING, span_id=f"{number:016x}", **changes)))


def spool(store, content, name=None):
    folder.prepare(store)
    path = store / folder.SPOOL / (name or spoolfile.new_name())
    path.write_bytes(content)
    return path


def ingest(where):
    with open_store(where) as store:
        return store.ingested


def add(settings, *records):
    with open_store(settings, create=True) as store:
        return store.add(records)


def checked(settings):
    """Who handed work to whom in which run, and each finding, once the findings are up to date."""
    with open_store(settings) as store:
        assert refresh_findings(store, settings) == {}
        return (
            sorted(store.select("SELECT run_id, sender, agent FROM boundaries").rows),
            sorted(store.select("SELECT run_id, agent, rule FROM findings").rows),
        )


def agent_span(trace, number, parent, agent, result, **more):
    """A span of the GenAI conventions. Each lies within those of a lower number."""
    said = [{"role": "assistant", "parts": [{"type": "text", "content": result}]}]
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": agent,
        "gen_ai.output.messages": json.dumps(said),
    }
    start, end = BILLING.start_ns + number * 10**6, BILLING.end_ns - number * 10**6
    ids = f"{trace:032x}", f"{number:016x}", parent and f"{parent:016x}"
    return WireSpan(*ids, f"invoke_agent {agent}", start, end, attributes | more)


def chain(trace):
    """lead asks planner, which asks writer, whose result is too long. Only lead knows the run."""
    return [
        agent_span(trace, 1, None, "lead", "Done.", **{"handspan.run.key": f"ticket-{trace}"}),
        agent_span(trace, 2, 1, "planner", '{"plan": "short"}'),
        agent_span(trace, 3, 2, "writer", json.dumps({f"k{n}": n for n in range(700)})),
    ]


def foreign_spans(trace):
    return [read_span(wire, PayloadMeasurer(), Settings()) for wire in chain(trace)]


LOOP = [
    ("system", "Be brief."),
    ("user", "Any A4?"),
    ("assistant", '{"item":"A4"}'),
    ("tool", "12 reams"),
    ("assistant", "Twelve reams."),
]


def tool_loop(trace, run_key=None, first=1, histories=None):
    """An agent, its model's two calls and the tool between them. The messages are `LOOP`."""
    asking = {"id": "c1", "name": "stock", "arguments": LOOP[2][1]}
    said = [{"role": role, "content": text} for role, text in LOOP]
    said[2] = {"role": "assistant", "tool_calls": [asking]}
    said[3] |= {"tool_call_id": "c1"}
    chats = [
        {"input.messages": json.dumps(said[:at]), "output.messages": json.dumps([said[at]])}
        for at in (2, 4)
    ]
    tool = {"tool.name": "stock", "tool.call.arguments": LOOP[2][1], "tool.call.result": "12 reams"}
    key = {"handspan.run.key": run_key} if run_key else {}
    wires = [lead := agent_span(trace, first, None, "clerk", "Twelve reams.", **key)]
    for step, (name, given) in enumerate(
        [("chat", chats[0]), ("execute_tool", tool), ("chat", chats[1])], start=1
    ):
        named = {f"gen_ai.{key}": v for key, v in (given | {"operation.name": name}).items()}
        ids, at = (lead.trace_id, f"{first + step:016x}", lead.span_id), lead.start_ns + step * 1000
        wires.append(WireSpan(*ids, name, at, at + 500, named))
    histories = histories or HistoryWriters()
    return [read_span(wire, PayloadMeasurer(), Settings(), histories) for wire in wires]


def seen(settings):
    """By run, the messages of each agent that showed all of them."""
    with open_store(settings) as store:
        stored = store.records([run.run_id for run in store.runs()])
        runs = {records.run_id: RunView.of(records, settings) for records in stored}
    return {
        run_id: [
            (message.role, message.payload.text)
            for boundary in filter(run.saw_all, run.boundaries)
            for message in run.messages_of(boundary)
        ]
        for run_id, run in runs.items()
    }


def outcome_of(*traces):
    """What `checked` gives once all spans of those chains are in."""
    runs = sorted(run_id_from("key", f"ticket-{trace}") for trace in traces)
    hops = [("lead", "planner"), ("main", "lead"), ("planner", "writer")]
    return (
        [(run, *hop) for run in runs for hop in hops],
        [(run, "writer", "oversized-return") for run in runs],
    )
