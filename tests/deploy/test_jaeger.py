"""A program's spans go to Jaeger, live and by export, and are found there by their findings."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from tests.conftest import FOREIGN
from tests.deploy.jaeger import jaeger
from tests.requirements import ROOT

SHOP = """
import handspan

@handspan.agent
def triage(ticket):
    return {"category": "damaged"} | ({} if fault == "forgetful" else ticket)

@handspan.agent
def researcher(topic):
    pages = ["Damaged goods may be returned within thirty days."] * (300 if "long" in fault else 3)
    return " ".join(pages) if "prose" in fault else {"pages": pages}

@handspan.agent(requires=["order_id"])
def billing(case):
    if fault == "declined":
        raise ValueError("the card was declined")
    return {"refunded": True, "amount": 20.5}

@handspan.agent(role="supervisor", final=True)
def supervisor(topic):
    case = triage({"order_id": "A-10432"})
    researcher(topic)
    return billing(case)

for fault in ("none", "long", "long prose", "forgetful", "declined"):
    with handspan.run("refund", label=fault):
        try:
            supervisor("returns")
        except ValueError:
            pass
"""
BY_RULE = {
    "oversized-return": {"long", "long prose"},
    "prose-only": {"long prose"},
    "dropped-field": {"forgetful"},
    "changed-value": set(),
}


@pytest.fixture(scope="module")
def server(slow):
    with jaeger() as started:
        yield started


@pytest.fixture(scope="module")
def store(server, tmp_path_factory):
    """The shop has run, as the service `live`."""
    store = tmp_path_factory.mktemp("shop") / "store"
    environment = {name: v for name, v in os.environ.items() if not name.startswith(FOREIGN)} | {
        "HANDSPAN_STORE": str(store),
        "OTEL_EXPORTER_OTLP_ENDPOINT": server.otlp,
        "OTEL_SERVICE_NAME": "live",
    }
    (store.parent / "shop.py").write_text(SHOP)
    subprocess.run([sys.executable, "shop.py"], cwd=store.parent, env=environment, check=True)
    server.wait_for("live")
    return store


@pytest.fixture
def exported(store, cli, monkeypatch):
    """A second Jaeger, which has only what `handspan export --content` sent it."""
    monkeypatch.setenv("OTEL_SERVICE_NAME", "handspan")
    with jaeger() as server:
        ran = cli("export", "--store", store, "--otlp", server.otlp, "--content")
        assert ran.code == 0, ran.err
        server.wait_for("handspan")
        yield server


def labels(traces):
    tags = [tag for trace in traces for span in trace["spans"] for tag in span["tags"]]
    return {tag["value"] for tag in tags if tag["key"] == "handspan.run.label"}


def test_the_compose_files_jaeger_can_search_for_errors_and_is_the_documented_one():
    """Before 2.17 the memory store took the search's "true" for false."""
    service = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]["jaeger"]
    image, _, version = service["image"].partition(":")
    major, minor, _ = map(int, version.split("."))
    assert image == "jaegertracing/jaeger"
    assert (major, minor) >= (2, 17)
    page = (ROOT / "docs/jaeger.md").read_text(encoding="utf-8")
    assert f"starts Jaeger {major}.{minor}," in page
    for port in (4318, 16686):
        assert f"localhost:{port}" in page
        assert f"127.0.0.1:{port}:{port}" in service["ports"]


def test_live_spans_are_found_by_what_one_boundary_decides(server, store):
    traces = server.search("live")
    assert [len(trace["spans"]) for trace in traces] == [5] * 5
    assert not any(span["warnings"] for trace in traces for span in trace["spans"])
    for rule, faulty in BY_RULE.items():
        assert labels(server.search("live", {f"handspan.finding.{rule}": "true"})) == faulty, rule
    errors = server.search("live", {"handspan.findings.severity": "error"})
    assert labels(errors) == {"long", "long prose", "forgetful"}
    dropped = {"handspan.finding.dropped-field": "true"}
    for agent, faulty in (("billing", {"forgetful"}), ("researcher", set())):
        assert labels(server.search("live", dropped | {"gen_ai.agent.name": agent})) == faulty
    assert labels(server.search("live", {"error": "true"})) == {"declined"}
    assert not any(text in json.dumps(traces) for text in ("A-10432", "thirty", "the card"))


def test_an_export_is_found_by_the_dashboards_link_and_comes_back_whole(exported, store, cli):
    board = json.loads((ROOT / "deploy/grafana/dashboards/handspan.json").read_text())
    (table,) = (panel for panel in board["panels"] if panel["title"] == "Findings")
    ((link,),) = (
        option["value"]
        for override in table["fieldConfig"]["overrides"]
        for option in override["properties"]
        if option["id"] == "links"
    )
    for rule, faulty in BY_RULE.items():
        query = parse_qs(urlsplit(link["url"].replace("${__data.fields.rule}", rule)).query)
        assert labels(exported.search("handspan", json.loads(*query["tags"]))) == faulty, rule

    Path("traces.json").write_text(json.dumps({"data": exported.search("handspan")}))
    ran = cli("import", "traces.json")
    assert ran.code == 0, ran.err

    def held(*where):
        # Jaeger keeps microseconds.
        query = "SELECT * EXCLUDE (duration_ms, attributes) FROM boundaries ORDER BY boundary_id"
        boundaries = cli("sql", query, "--format", "json", *where).json
        return boundaries, cli("check", "--format", "json", *where).json["findings"]

    boundaries, findings = held()
    assert (len(boundaries), len(findings)) == (20, 4)
    assert (boundaries, findings) == held("--store", store)
