import json

import pytest
from opentelemetry import propagate

import handspan
from tests.analyzers.chains import agent, without

ORDER = {"order_id": "ORD-48213", "customer": "Ng", "amount": 1234.5, "due": "2026-03-05"}
STEPS = {
    "intake": lambda order: order | {"channel": "mail"},
    "writer": lambda o: f"Refund 1.234,50 to Ng for {o['order_id']} by 5 March 2026, as asked.",
    "editor": lambda _: "Please refund $1,234.50 to the customer Ng by March 5th, 2026.",
    "planner": lambda _: {"customer": "Ng", "total": 1234.50, "by": "2026-03-05"},
    "payer": lambda plan: plan | {"total": 1243.5},
}


def run_chain():
    value = ORDER
    for name, work in STEPS.items():
        value = agent(name, work)(value)


@pytest.fixture
def follow(cli, traced):
    def paths(value):
        traced()
        found = cli("follow", value, "--format", "json").json["paths"]
        return [(p["first_seen"], p["lost_at"], [hop["state"] for hop in p["hops"]]) for p in found]

    return paths


@pytest.mark.parametrize("wanted", ["ORD-48213", "ord-48213", "order_id", "orderId"])
def test_a_value_lost_at_hop_three_of_five_is_placed_there(follow, found, wanted):
    run_chain()
    assert follow(wanted) == [("intake", "editor", ["kept", "prose", "lost", "absent", "absent"])]
    dropped = found("--select", "dropped-field")
    assert [(f["agent"], f["field"]) for f in dropped] == [("editor", "order_id")]


@pytest.mark.parametrize("wanted", ["1234.5", "1,234.50", "1.234,50", "€1234.50", "amount"])
def test_an_amount_is_followed_into_prose_and_back_until_it_changes(follow, wanted):
    run_chain()
    assert follow(wanted) == [("intake", "payer", ["kept", "prose", "kept", "kept", "changed"])]


def test_a_date_survives_in_any_spelling(follow):
    run_chain()
    assert follow("5 de março de 2026") == [
        ("intake", None, ["kept", "prose", "kept", "kept", "kept"])
    ]


def test_a_value_is_followed_by_its_hash_when_no_text_is_captured(follow):
    handspan.init(capture="structure")
    run_chain()
    [(first_seen, lost_at, states)] = follow("ORD-48213")
    assert (first_seen, lost_at, states[:3]) == ("intake", "editor", ["kept", "prose", "lost"])


@pytest.mark.parametrize(
    ("value", "longer"),
    [
        ("ORD-1", "ORD-12"),
        ("ORD-1", "ORD-1-2"),
        ("a@shop.example", "ana@shop.example"),
        ("/srv/out/1.csv", "/srv/out/1.csv2"),
        ("https://shop.example/o/7", "https://shop.example/o/78"),
        ("注文-7", "注文-78"),
    ],
)
def test_a_value_is_not_found_inside_a_longer_one(follow, value, longer):
    agent("keeper", lambda _: f"It is about {value}.")({"key": value})
    agent("mangler", lambda _: f"It is about {longer}.")(f"It is about {value}.")
    [(first_seen, lost_at, [_, last])] = follow(value)
    assert (first_seen, lost_at) == ("keeper", "mangler")
    assert last in ("lost", "changed")


def test_a_sender_that_passes_the_value_on_itself_has_not_lost_it(follow):
    triage, billing = agent("triage", without("order_id")), agent("billing", dict)
    agent("lead", lambda o: billing(triage(o) | {"order_id": o["order_id"]}))(ORDER)
    assert follow("order_id") == [("lead", None, ["kept", "lost", "kept"])]


def test_a_nested_loss_is_placed_at_the_worker(follow):
    agent("lead", agent("worker", without("order_id")))(ORDER)
    assert follow("order_id") == [("lead", "worker", ["lost", "lost"])]


def test_a_field_gives_one_path_for_each_order_of_a_loop(follow):
    triage = agent("triage", lambda o: without("order_id")(o) if o["amount"] == 7 else o)
    for number in range(30):
        triage(ORDER | {"order_id": f"ORD-{number}", "amount": number})
    assert [lost_at for _, lost_at, _ in follow("order_id")] == [None] * 7 + ["triage"] + [
        None
    ] * 22


def test_a_cut_payload_is_unknown_not_lost(follow):
    filler = "lorem ipsum " * 60_000
    agent("keeper", lambda o: f"{filler} {o['order_id']} {filler}")(ORDER)
    assert follow("ORD-48213") == [("keeper", None, ["unknown"])]


def test_the_terminal_shows_each_hop_and_the_verdict(cli, traced):
    run_chain()
    traced()
    lines = [" ".join(line.split()) for line in cli("follow", "order_id").out.splitlines()]
    assert lines[0].startswith('order_id = "ORD-48213" run ')
    assert lines[2].startswith("main → intake kept as order_id ")
    assert lines[3].startswith("main → writer turned into prose ")
    assert lines[4] == "Refund 1.234,50 to Ng for ORD-48213 by 5 March 2026, as asked."
    assert lines[9] == "First seen at intake. Lost at editor."
    assert cli("follow", "ORD-4").out == "ORD-4 is in no briefing or result of 1 run.\n"
    assert json.loads(cli("follow", "ORD-4", "--format", "json").out) == {"paths": []}


@pytest.mark.parametrize("capture", ["full", "structure"])
@pytest.mark.parametrize(
    "value", ["ORD-48213", "a@shop.example", "https://shop.example/a?x=1", "/srv/a.csv"]
)
@pytest.mark.parametrize("sentence", ["Please see ({}), and act.", "请尽快处理，参见{}。"])
def test_hard_values_are_followed_into_text_of_any_script(follow, capture, value, sentence):
    handspan.init(capture=capture)
    said = agent("writer", lambda _: sentence.format(value))({"about": value})
    agent("editor", lambda _: "Please act on it at once.")(said)
    assert follow(value) == [("writer", "editor", ["prose", "lost"])]


def test_a_value_that_no_later_agent_gets_is_not_said_to_survive(cli, traced):
    agent("lookup", lambda _: ORDER)("find it")
    agent("mailer")("Send the weekly letter.")
    traced()
    assert "It left lookup, and no later agent got it." in cli("follow", "ORD-48213").out


CHILD = """
import handspan
with handspan.boundary("billing", {"topic": "refund"}) as billing:
    billing.result({"refunded": False})
"""


def test_an_agent_in_a_child_process_stands_under_its_caller(cli, traced, program, tmp_path):
    with handspan.boundary("lead", ORDER) as lead:
        propagate.inject(headers := {})
        program(CHILD, TRACEPARENT=headers["traceparent"])
        lead.result(ORDER)
    traced()
    assert cli("show").out.splitlines()[2].startswith("   └─ lead → billing")
    assert "It survived, but billing never got it." in cli("follow", "order_id").out

    (tmp_path / "handspan.toml").write_text("[agents.billing]\nrequires = ['order_id']")
    lines = [" ".join(line.split()) for line in cli("follow", "order_id").out.splitlines()]
    assert lines[3].startswith("lead → billing lost: left out of the briefing")
    assert lines[4] == "First seen at lead. Lost at lead, which left it out of billing's briefing."


def refund_under_a_supervisor():
    def supervise(ticket):
        agent("policy", lambda _: "A duplicate charge is always refundable.")(ticket)
        refund = agent("billing", lambda _: "I've refunded your most recent order.")
        return refund("The policy allows it. Please refund the second payment.")

    agent("lead", supervise)("I was charged twice for order ORD-48213. Do not phone me.")


def test_a_supervisor_that_holds_the_value_is_the_one_that_lost_it(cli, traced, dropped):
    refund_under_a_supervisor()
    traced()
    lines = [" ".join(line.split()) for line in cli("follow", "ORD-48213").out.splitlines()]
    assert lines[-4].startswith("lead → billing lost: left out of the briefing")
    assert lines[-3] == "I've refunded your most recent order."
    assert lines[-2].endswith("Lost at lead, which left it out of billing's briefing.")
    assert dropped() == [("warning", "lead", "billing")]


def test_with_no_value_the_whole_request_is_followed(cli, traced):
    refund_under_a_supervisor()
    traced()
    lines = [" ".join(line.split()) for line in cli("follow").out.splitlines()]
    assert lines[1:4] == [
        "value lead policy billing",
        '"ORD-48213" got got lost',
        '"Do not phone me" got got not got',
    ]
    paths = cli("follow", "--format", "json").json["paths"]
    assert [(p["kind"], p["lost_at"]) for p in paths] == [
        ("identifier", "lead"),
        ("constraint", None),
    ]


@pytest.mark.parametrize(
    ("asked", "passed_on", "state", "changed_to"),
    [
        ("Keep it under $450.", "Spend at most 450 dollars.", "kept", None),
        ("Keep it under $450.", "Keep it under $4500.", "unknown", None),
        ("Keep it under $4,580.", "Keep it under $4,850.", "changed", "$4,850"),
        ("Keep it under $450.", "Keep it under $1,350.", "unknown", None),
        ("Keep it under $450.", "Keep it under €410.", "unknown", None),
        ("Only use account AC-48213.", "Only use account AC-48231.", "changed", "AC-48231"),
    ],
)
def test_a_constraint_reaches_an_agent_only_with_its_figure(
    cli, traced, asked, passed_on, state, changed_to
):
    with handspan.run():
        summary = agent("intake", lambda _: f"A hotel in Porto. {passed_on}")(
            f"Book me a hotel in Porto. {asked}"
        )
        agent("booker", lambda _: "Booked.")(summary)
    traced()
    [path] = (
        p for p in cli("follow", "--format", "json").json["paths"] if p["kind"] == "constraint"
    )
    assert [(hop["state"], hop["changed_to"]) for hop in path["hops"]] == [
        ("kept", None),
        (state, changed_to),
    ]
    assert path["lost_at"] == ("intake" if changed_to else None)


@pytest.fixture
def dropped(found):
    return lambda: [
        (f["severity"], f["sender"], f["agent"]) for f in found("--select", "dropped-field")
    ]


def test_follow_agrees_with_check_on_each_value_of_a_contract(cli, traced, found):
    handspan.agent(lambda _: "Paid.", name="loser", keeps=["amount"])("Pay €101.11 and €138.18.")
    handspan.agent(lambda _: "Refund €67.90.", name="typist", keeps=["amount"])("Refund €76.90.")
    traced()
    [lost] = (finding for finding in found() if finding["rule"] == "dropped-field")
    assert "loser must keep it, and it lost 1 more." in lost["message"]
    [second] = cli("follow", "€138.18", "--format", "json").json["paths"]
    assert (second["lost_at"], second["evidence"]) == ("loser", "declared")
    assert 'Lost at typist, which changed it to "€67.90".' in cli("follow", "€76.90").out


def test_text_that_was_not_captured_is_not_said_to_lack_anything(cli, traced):
    handspan.init(capture="structure")
    keeper = handspan.agent(lambda _: "Noted.", name="keeper", keeps=["constraints"])
    agent("payer", lambda _: "Which order?")(keeper("Refund ORD-48213, but no store credit."))
    traced()
    assert "4 texts that were cut, redacted or not captured" in cli("follow", "store credit").out
    assert "Whether a later agent needed it cannot be seen." in cli("follow", "ORD-48213").out
    assert "Never matched" not in cli("check").out
