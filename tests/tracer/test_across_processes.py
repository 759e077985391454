"""Three agents in three processes are one run, and what is lost between them is found."""

import json

import pytest

STAGE = """
import json, os, sys
from opentelemetry import context, propagate
import handspan

@handspan.agent
def intake(ticket):
    return {"order_id": "A-10432", "customer_id": "C-2209", "issue": "the parcel came damaged"}

@handspan.agent
def triage(ticket):
    return {"customer_id": ticket["customer_id"], "queue": "refunds", "case": "K-77120"}

@handspan.agent(requires=["order_id"])
def billing(ticket):
    return {"refunded": False}

agent, message = globals()[sys.argv[1]], json.loads(sys.argv[2])
if message["headers"]:
    context.attach(propagate.extract(message["headers"]))
with handspan.run("refund", key=message["key"]):
    propagate.inject(headers := {})
    print(json.dumps({"body": agent(message["body"]), "headers": headers}))
"""


@pytest.mark.parametrize("joined_by", ["key", "traceparent"])
def test_the_field_lost_between_processes_is_found(program, cli, sql, joined_by):
    sent = {"body": "My parcel came damaged.", "headers": {}}
    for agent in ("intake", "triage", "billing"):
        message = {"body": sent["body"], "headers": {}, "key": None}
        environment = {}
        if joined_by == "key":
            message["key"] = "T-4711"
        elif agent == "triage":
            message["headers"] = sent["headers"]
        elif agent == "billing":
            environment["TRACEPARENT"] = sent["headers"]["traceparent"]
        ran = program(STAGE, agent, json.dumps(message), **environment)
        assert ran.err == ""
        sent = ran.json

    assert sql("SELECT name, boundaries FROM runs") == [{"name": "refund", "boundaries": 3}]
    [finding] = cli("check", "--format", "json").json["findings"]
    assert (finding["rule"], finding["sender"], finding["agent"], finding["message"]) == (
        "dropped-field",
        "triage",
        "billing",
        'order_id ("A-10432") entered triage and is not in its result; billing requires it.',
    )
    [path] = cli("follow", "A-10432", "--format", "json").json["paths"]
    assert (path["first_seen"], path["lost_at"]) == ("intake", "triage")
