"""Finding a run among hundreds: search, filters, and totals that are held against SQL."""

import html
import json
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

import pytest

from handspan.dashboards.live import finding, watching
from handspan.dashboards.live.filters import Filters
from handspan.dashboards.live.opening_words import opening_words
from handspan.model.records import run_id_from
from handspan.store import RunRecords
from tests.dashboards.report_stores import HOSTILE, keep, keep_hostile, make_boundary
from tests.dashboards.serving import serving
from tests.dashboards.support_desk import keep_support
from tests.promises.stores import ARCHIVES, unpack


@pytest.fixture
def server():
    with serving() as running:
        yield running


def ask(server, path="/runs", **query):
    return server.get(f"{path}?{urlencode(query)}")


def listed(page):
    return re.findall(r'<tr id="listed-(\w+)"', page.text)


def tickets(*numbers):
    return [run_id_from(f"support {n}") for n in numbers]


def card(page, title):
    found = re.search(rf"<dt>{title}</dt>\s*<dd>(.*?)</dd>", page.text)[1]
    return [int(figure.replace(",", "")) for figure in re.findall(r"\d[\d,]*", found)]


def test_a_run_is_found_by_a_value_a_key_or_an_error_and_filters_are_exact(server):
    keep_support(12)
    page = ask(server, q="a-10005")
    assert listed(page) == tickets(5)
    assert "Ticket 5: my kettle arrived with a cracked lid." in page.text
    assert len(listed(ask(server, q="Order_ID"))) == 12
    assert listed(ask(server, q="GATEWAY timed out")) == tickets(7)
    assert listed(ask(server, status="failed")) == tickets(7)
    assert listed(ask(server, label="v1")) == listed(ask(server, q="v1"))
    assert listed(ask(server, label="v1")) == tickets(10, 8, 6, 4, 2, 0)
    assert listed(ask(server, "/", label="v10", rule="dropped-field")) == tickets(9, 3)
    assert listed(ask(server, agent="kettle")) == listed(ask(server, "/", agent="kettle")) == []
    hours = {"since": "2026-01-01 02:00 UTC", "until": "2026-01-01T04:00"}
    assert listed(ask(server, **hours)) == tickets(3, 2)


def test_links_keep_the_filters(server):
    keep_support(12)
    opened = re.search(r'<a id="open-[^>]* href="(.*?)"', ask(server, q="lid", label="v1").text)[1]
    back = re.search(r'href="([^"]*)">← Runs', server.get(html.unescape(opened)).text)[1]
    assert html.unescape(back) == f"/runs?q=lid&label=v1&from={tickets(10)[0]}"


@pytest.mark.slow
def test_totals_and_charts_are_of_all_chosen_runs(server, sql):
    keep_support(120)
    for query, where in (
        ({}, "true"),
        ({"label": "v10"}, "label = 'v10'"),
        ({"agent": "billing"}, "agent = 'billing'"),
    ):
        [expected] = sql(
            "SELECT count(*) AS boundaries, count(DISTINCT run_id) AS runs, "
            "count(b.result_tokens) AS results, count(*) FILTER (result_shape = 'prose') AS prose, "
            "count(*) FILTER (b.result_tokens > 2000) AS long, "
            "quantile_disc(b.result_tokens, 0.5) AS median "
            f"FROM boundaries b JOIN (SELECT run_id, label FROM runs) USING (run_id) WHERE {where}"
        )
        [found] = sql(
            "SELECT count(*) FILTER (severity = 'error') AS errors "
            f"FROM findings JOIN runs USING (run_id) WHERE {where}"
        )
        page = ask(server, "/", **query)
        assert card(page, "Boundaries") == [expected["boundaries"]]
        assert card(page, "Results in prose") == [expected["prose"], expected["results"]]
        assert card(page, "Results over budget") == [expected["long"], expected["results"]]
        assert card(page, "Median result") == [expected["median"]]
        assert f'class="lead">{found["errors"]} errors' in page.text
        assert f"{expected['boundaries']} boundaries of {expected['runs']} runs." in page.text
        assert f"The report below is of {expected['runs']} runs." in page.text
        charts = json.loads(re.search(r'id="figures"[^>]*>(.*?)</script>', page.text)[1])
        drawn = sum(len(trace["x"]) for trace in charts["in-order"]["data"])
        assert drawn == expected["results"]


def test_the_report_takes_the_same_filters(cli, sql):
    def totals(*options):
        assert cli("report", "-o", "made.json", *options).code == 0
        return json.loads(Path("made.json").read_text())["totals"]

    keep_support(12)
    [counted] = sql("SELECT count(*) AS prose FROM boundaries WHERE result_shape = 'prose'")
    assert totals()["prose"] == counted["prose"]
    assert totals("--rule", "dropped-field", "--label", "v10")["runs"] == 2
    assert totals("--status", "ok", "--until", "2026-01-01T09:00Z")["runs"] == 8
    refused = cli("report", "--status", "green")
    assert (refused.code, "ok, failed or unfinished" in refused.err) == (2, True)


def test_any_text_is_only_a_search_or_a_name(server):
    keep_support(2)
    for text in ("<img src=x>", "\"'", "%", "_%", "\\", "\0", "{0} $size", "x" * 20_000):
        for name in ("q", "label"):
            page = ask(server, **{name: text})
            assert (page.status, listed(page), "<img" in page.text) == (200, [], False), text[:20]
    for query in ({"since": "<img>"}, {"until": "9" * 400 + "w"}, {"status": "<img>"}):
        page = ask(server, "/", **query)
        assert (page.status, "cannot be" in page.text, "<img" in page.text) == (400, True, False)
    assert listed(ask(server, q="cracked " * 1000 + "A-10001")) == tickets(1, 0)
    assert Filters.of({"q": "x" * 195 + " cracked"}).q == "x" * 195


def test_a_menu_gives_back_any_label_as_it_is(server):
    keep_hostile()
    label = f" {HOSTILE[0]}  \u200b"
    keep(make_boundary("triage", {}, {}, label=label))
    offered = map(html.unescape, re.findall(r'<option value="(.*?)"', server.get("/runs").text))
    assert label in offered
    assert listed(ask(server, label=label)) == [run_id_from("refund")]


def test_without_content_no_search_tells_a_value_from_any_other_text():
    keep_support(8)
    keyed = make_boundary("triage", {}, {})
    keep(replace(keyed, run=replace(keyed.run, run_id=run_id_from("key", "K-77"))))
    with serving(content=False) as server:
        absent = ask(server, q="nowhere").text
        for text in ("A-10005", "order_id", "gateway", "support", "K-77"):
            assert ask(server, q=text).text == absent.replace("nowhere", text)
        page = ask(server, q="billing")
        assert (len(listed(page)), "kettle" in page.text) == (8, False)
    with serving() as server:
        assert listed(ask(server, q="K-77")) == [run_id_from("key", "K-77")]


def test_a_large_store_is_indexed_in_steps_and_gives_no_answer_before(server, monkeypatch):
    monkeypatch.setattr(finding, "RUNS_INDEXED_AT_ONCE", 3)
    keep_support(5)
    page = ask(server, q="kettle")
    assert (page.status, "2 runs to go" in page.text) == (503, True)
    assert len(listed(ask(server, q="kettle"))) == 5


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_store_of_any_format_is_searched_and_so_are_its_hashed_values(archive, server):
    unpack(archive)
    assert listed(ask(server, q="請求")) == [run_id_from("key", "spooled")]
    assert listed(ask(server, q="a-10432", label="hashed")) == [run_id_from("key", "hashed")]


@pytest.mark.parametrize(
    ("briefing", "words"),
    [
        ("Where  is\nmy order?", "Where is my order?"),
        ({"id": 7, "text": "Where is my order?", "name": "Jo Li"}, "Where is my order?"),
        ({"order_id": "A-1", "amount": 12.5}, "order_id: A-1, amount: 12.5"),
        (
            [
                {"role": "system", "content": "You are a very patient clerk at a shop."},
                {"role": "user", "content": "Refund it"},
            ],
            "Refund it",
        ),
        ("word " * 500, ("word " * 32)[:159] + "…"),
        ({}, None),
    ],
)
def test_a_row_opens_with_what_was_asked(briefing, words):
    assert opening_words(RunRecords("run", [make_boundary("triage", briefing, None)])) == words


def test_a_faults_runs_take_the_same_filters(server):
    keep_support(12)
    fault = re.search(r'href="(/faults/dropped-field[^"]*)"', server.get("/").text)[1]
    assert listed(ask(server, fault)) == tickets(9, 6, 3, 0)
    assert listed(ask(server, fault, label="v1")) == tickets(6, 0)
    assert "None of its 4 runs matches." in ask(server, fault, q="A-10001").text


def test_a_search_checks_no_run_until_the_store_or_the_settings_change(server, monkeypatch):
    keep_support(6)
    for _ in range(2):
        assert listed(ask(server, rule="oversized-return")) == tickets(5, 0)
    with monkeypatch.context() as patched:
        patched.delattr(watching, "refresh_findings")
        assert listed(ask(server, q="A-10003")) == tickets(3)
    keep_support(11)
    for _ in range(2):
        assert listed(ask(server, rule="oversized-return")) == tickets(10, 5, 0)
    Path("handspan.toml").write_text("budget = 3000")
    assert listed(ask(server, rule="oversized-return")) == []
