import json
import sys
from dataclasses import dataclass

import pytest
from agents import Agent, RunContextWrapper, SQLiteSession, function_tool, handoff
from agents.extensions.handoff_filters import remove_all_tools
from agents.handoffs import nest_handoff_history
from agents.run import ModelInputData
from pydantic import BaseModel

import handspan
from scripted import Reply, Tool
from tests.integrations.openai_agents_stage import (
    CASE,
    LONG,
    PROSE,
    TICKET,
    WAYS,
    Case,
    agent,
    hops,
    lookup,
    named,
    stage,
    to,
)

LOST = [
    ("dropped-field", "triage", "billing", "order_id"),
    ("dropped-field", "triage", "billing", "amount"),
]
UNFILTERED = [("unfiltered-history", "triage", "billing", None)]


def with_case(billing, on_handoff=lambda context, case: None, **options):
    return handoff(billing, input_type=Case, on_handoff=on_handoff, **options)


def first_only(data):
    return ModelInputData(data.model_data.input[:1], data.model_data.instructions)


def after_a_lookup(route, config=None, **options):
    with stage(triage=[Tool("lookup"), to("billing")], billing=[PROSE]) as model:
        model.run(agent("triage", tools=[lookup], handoffs=[route]), config=config, **options)


@pytest.mark.parametrize("way", WAYS)
def test_each_handoff_is_a_boundary_with_its_own_model_calls(traced, found, sql, way):
    with stage(triage=[to("billing")], billing=[to("writer")], writer=[PROSE]) as model:
        billing = agent("billing", handoffs=[agent("writer")])
        model.run(agent("triage", handoffs=[billing]), way=way)
    entry, first, second = rows = traced()
    assert hops(rows) == [
        ("entry", "main", "triage", "ok"),
        ("handoff", "triage", "billing", "ok"),
        ("handoff", "billing", "writer", "ok"),
    ]
    assert [row["result"] for row in rows] == [PROSE, None, PROSE]
    assert entry["briefing"] == TICKET
    assert json.loads(first["briefing"]) == [
        {"role": "user", "content": TICKET},
        {"tool": "transfer_to_billing", "arguments": "{}"},
    ]
    assert second["offered_tokens"] == second["briefing_tokens"]
    calls = sql("SELECT boundary_id FROM model_calls")
    assert sorted(c["boundary_id"] for c in calls) == sorted(row["boundary_id"] for row in rows)
    assert found() == []


def test_a_router_with_an_output_type_is_no_fault_and_show_says_what_crossed(found, cli):
    with stage(writer=[to("editor")], editor=[PROSE]) as model:
        model.run(agent("writer", output_type=Case, handoffs=[agent("editor")]))
    assert found() == []
    line = cli("show", "last").out.splitlines()[2]
    assert "writer → editor  25 tokens in of 25 offered" in line
    assert line.endswith("handoff: only the history crossed (whole), no Case from writer")


@pytest.mark.parametrize(
    ("route", "config"),
    [
        ({}, {}),
        ({}, {"nest_handoff_history": True}),
        ({"nest_handoff_history": True}, {}),
        ({"input_filter": nest_handoff_history}, {}),
        ({"input_filter": lambda data: data}, {"handoff_input_filter": remove_all_tools}),
        ({}, {"call_model_input_filter": lambda data: data.model_data}),
    ],
)
def test_a_long_history_that_arrives_whole_is_reported(found, route, config):
    after_a_lookup(handoff(agent("billing"), **route), config)
    assert named(found()) == UNFILTERED


@pytest.mark.parametrize(
    ("route", "config"),
    [
        ({"input_filter": remove_all_tools}, {"nest_handoff_history": True}),
        ({}, {"handoff_input_filter": remove_all_tools}),
        ({}, {"nest_handoff_history": True, "handoff_history_mapper": lambda items: items[:1]}),
    ],
)
def test_a_filter_shows_as_offered_against_delivered(traced, found, route, config):
    after_a_lookup(handoff(agent("billing"), **route), config)
    row = traced()[1]
    assert row["briefing_tokens"] < 30 < 2000 < row["offered_tokens"]
    assert found() == []


def test_a_tool_called_beside_the_transfer_is_part_of_what_was_offered(traced):
    with stage(triage=[Reply(Tool("lookup"), to("billing"))], billing=[PROSE]) as model:
        route = handoff(agent("billing"), input_filter=remove_all_tools)
        model.run(agent("triage", tools=[lookup], handoffs=[route]))
    assert traced()[1]["offered_tokens"] > 2000


@pytest.mark.parametrize(("others", "expected"), [(2, UNFILTERED), (1, [])])
def test_the_only_handoff_left_unfiltered_is_reported_at_its_line(found, others, expected):
    with stage(triage=[to("billing")], billing=[PROSE]) as model:
        rest = [handoff(agent(f"desk{n}"), input_filter=remove_all_tools) for n in range(others)]
        line = sys._getframe().f_lineno + 1
        triage = Agent(name="triage", instructions="triage", handoffs=[agent("billing"), *rest])
        model.run(triage)
    assert named(found()) == expected
    assert [f["source"] for f in found()] == [f"{__file__}:{line}"] * len(expected)


@pytest.mark.parametrize("capture", ["full", "structure"])
@pytest.mark.parametrize(
    ("route", "config", "cutter"),
    [
        ({"input_filter": remove_all_tools}, {}, "remove_all_tools"),
        ({}, {"handoff_input_filter": remove_all_tools}, "remove_all_tools"),
        ({}, {"call_model_input_filter": first_only}, "first_only"),
    ],
)
def test_a_payload_that_a_filter_removed(found, tmp_path, route, config, cutter, capture):
    if capture == "structure":
        handspan.init(store=tmp_path / ".handspan", capture=capture)
    with stage(triage=[to("billing", **CASE)], billing=[PROSE]) as model:
        model.run(agent("triage", handoffs=[with_case(agent("billing"), **route)]), config=config)
    findings = found()
    assert sorted(named(findings)) == sorted(LOST)
    assert all(f["severity"] == "error" and cutter in f["message"] for f in findings)
    assert ("A-10432" in str(findings)) == (capture != "structure")


@dataclass
class Desk:
    case: Case | None = None


def keep_case(context, case):
    context.context.case = case


@function_tool
def refund(context: RunContextWrapper[Desk]) -> str:
    return "done" if context.context.case else "no case"


@pytest.mark.parametrize(
    ("ticket", "billing", "replies", "expected"),
    [
        ("Order a-10432 cost me $49.90 twice.", {}, [], []),
        ("Order A-104321 cost me $49.90 twice.", {}, [], LOST[:1]),
        (TICKET, {"instructions": lambda context, _: f"billing {context.context.case}"}, [], []),
        (TICKET, {"tools": [refund]}, [Tool("refund")], []),
        (TICKET, {"tools": [refund]}, [], LOST),
    ],
    ids=["in the ticket", "another order", "in instructions", "read by a tool", "never read"],
)
def test_a_value_that_arrives_another_way_is_not_lost(found, ticket, billing, replies, expected):
    with stage(triage=[to("billing", **CASE)], billing=[*replies, PROSE]) as model:
        route = with_case(agent("billing", **billing), keep_case, input_filter=remove_all_tools)
        model.run(agent("triage", handoffs=[route]), ticket, context=Desk())
    assert sorted(named(found())) == sorted(expected)


def test_a_payload_survives_nesting_however_it_is_escaped(found):
    class Note(BaseModel):
        text: str

    with stage(triage=[to("billing", text='Zoë said "no"\ntwice')], billing=[PROSE]) as model:
        route = handoff(
            agent("billing"),
            input_type=Note,
            on_handoff=lambda context, note: None,
            input_filter=lambda data: nest_handoff_history(data),
        )
        model.run(agent("triage", handoffs=[route]))
    assert found() == []


@pytest.mark.parametrize(
    ("instructions", "expected"),
    [("billing", UNFILTERED), (f"billing {LONG}", [])],
    ids=["history", "prompt"],
)
def test_a_history_on_the_server_is_sized_from_usage_and_drops_nothing(
    found, tmp_path, instructions, expected
):
    (tmp_path / "handspan.toml").write_text('[agents.billing]\nrequires = ["customer_id"]\n')
    answer = Reply(PROSE, usage=(3000, 10, 0))
    with stage(triage=[to("billing", **CASE)], billing=[answer]) as model:
        route = with_case(agent("billing", instructions=instructions))
        model.run(agent("triage", handoffs=[route]), conversation_id="conv_1")
    assert len(model.bodies[1]["input"]) == 1
    assert named(found()) == expected
    assert all("about 2,99" in f["message"] for f in found())


def test_what_a_filter_removed_comes_back_from_the_session(traced, found):
    replies = [Tool("lookup"), to("desk"), to("billing")]
    with stage(triage=replies, desk=[PROSE], billing=[PROSE]) as model:
        desk = handoff(agent("desk"), input_filter=remove_all_tools)
        triage = agent("triage", tools=[lookup], handoffs=[desk, agent("billing")])
        session = SQLiteSession("customer")
        model.run(triage, session=session)
        model.run(triage, "And my refund?", session=session)
        session.close()
    assert json.loads(traced()[2]["briefing"])[1:] == [
        {"role": "user", "content": "And my refund?"}
    ]
    assert named(found()) == UNFILTERED


def test_the_turns_of_a_chat_are_no_chain(found):
    with stage(desk=[PROSE], billing=["It is on its way."]) as model, handspan.run("chat"):
        said = model.run(agent("desk")).to_input_list()
        model.run(agent("billing"), [*said, {"role": "user", "content": "And my refund?"}])
    assert found() == []


def test_a_run_whose_answer_briefs_the_next_is_a_chain(found):
    with stage(researcher=[PROSE], writer=[PROSE]) as model:
        notes = model.run(agent("researcher"), way="run_sync").final_output
        model.run(agent("writer"), notes, way="run_sync")
    assert named(found("--select", "prose-only")) == [("prose-only", "main", "researcher", None)]


def test_an_image_is_not_counted_as_text(traced, found):
    image = {"type": "input_image", "image_url": "data:image/png;base64," + "iVBORw0K" * 9000}
    with stage(triage=[to("billing")], billing=[PROSE]) as model:
        given = [{"role": "user", "content": [image]}]
        model.run(agent("triage", handoffs=[agent("billing")]), given)
    assert traced()[0]["briefing"] == "<input_image>"
    assert found() == []


def test_the_faulty_example_is_told_its_two_faults(example):
    out, findings = example("openai_agents_faulty.py")
    assert out.endswith("I have refunded the last order.\n")
    assert named(findings) == [LOST[0], ("unfiltered-history", "billing", "writer", None)]
    assert [f["code"].partition(" =")[0] for f in findings] == ["to_billing", "to_writer"]


def test_the_mended_example_has_no_findings(example_here):
    out, findings = example_here("openai_agents_mended.py")
    assert out.endswith("I have refunded order A-10432.\n")
    assert findings == []
