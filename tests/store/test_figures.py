"""The figures that a check stores, as both stores add them up."""

from dataclasses import replace

import pytest

from handspan.analyzers.engine.findings import StoredFindings
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.dashboards.report.gathering import Subject, gather
from handspan.dashboards.report.records import Limits, OpenBoundary
from handspan.model.records import Contract, Payload, Run
from handspan.store import Selection, open_store
from tests.store.samples import BILLING, CALL, add

pytestmark = pytest.mark.slowest
SIZES = (40, 10, 30, 120, 20, 300, 60)
LIMITS = Limits(boundaries=3, points_per_hop=3, trend_points=3, cost_rows=2, runs=2)


def run_id(number):
    return f"{number:032x}"


def billed(number, tokens, **changes):
    """A run of one boundary with a budget of 100, and its model call."""
    at = {"run": Run(run_id(number), f"case {number}"), "start_ns": BILLING.start_ns + number}
    sized = {"result": Payload(tokens, "structured"), "contract": Contract(budget=100)}
    boundary = replace(BILLING, kind="call", **at | sized | changes)
    return boundary, replace(CALL, **at, input_tokens=100 * number, stop_reason=None)


def report(settings, **subject):
    with open_store(settings) as store:
        assert refresh_findings(store, settings) == {}
        findings = StoredFindings(store, None, Selection())
        return gather(store, Subject(None, findings, Selection(), settings, **subject), LIMITS)


def test_they_add_up_to_the_report_and_follow_late_spans_and_a_prune(settings, cli):
    add(settings, *(record for n, size in enumerate(SIZES, 1) for record in billed(n, size)))
    add(settings, billed(8, 0, status="unfinished", end_ns=None, result=None)[0])

    made = report(settings, running=[OpenBoundary(run_id(8), BILLING.span_id, "triage", "billing")])
    totals, [hop], [chart] = made.totals, made.hop_health, made.hops
    assert (totals.runs, totals.running, totals.unfinished, totals.median_tokens) == (8, 1, 0, 40)
    assert totals.standings == {"over": 2, "near": 1, "within": 4, "answer": 0}
    assert (hop.p50_tokens, hop.p95_tokens, hop.largest_budget) == (40, 300, 100)
    assert (hop.trend, hop.change, hop.level) == ((30, 60), 1.0, "error")
    assert (hop.spent.input_tokens, hop.spent.cost_usd) == (2800, 1.75)
    assert [point.result_tokens for point in chart.points] == [10, 40, 300]
    assert [(nth, p.result_tokens) for nth, p in made.trend.points] == [(1, 40), (6, 300), (7, 60)]
    assert [row.evidence.crossing.result_tokens for row in made.boundaries] == [300, 120, 60]
    assert [run.name for run in made.runs] == ["case 6", "case 4"]
    assert [run.name for run in made.economics.runs] == ["case 7", "case 6"]

    add(settings, billed(8, 500, contract=Contract(keeps=("id",)), lost=("id",))[0])
    assert cli("prune", "--run", "case 6").code == 0
    made = report(settings)
    [hop] = made.hop_health
    assert (hop.calls, hop.unfinished, hop.largest_tokens, hop.largest_budget) == (7, 0, 500, 2000)
    assert (hop.fields_declared, hop.fields_kept, hop.losses) == (1, 0, (0, 1))
    assert made.economics.total.spent.input_tokens == 2200

    # A page that was made before a new run had figures must be made again, findings or none.
    add(settings, *billed(9, 5))
    with open_store(settings) as store:
        unchecked = store.revision(), store.revision(run_id(9))
        refresh_findings(store, settings)
        assert store.findings([run_id(9)]) == []
        assert {store.revision(), store.revision(run_id(9))}.isdisjoint(unchecked)


def test_a_count_that_no_column_can_hold_stops_neither_a_check_nor_a_report(settings):
    boundary, call = billed(1, 7.0, contract=Contract(budget=10**30))
    large = replace(call, input_tokens=2**62, output_tokens=3.0, cost_usd=1e308)
    add(settings, boundary, large, replace(large, span_id="d" * 16), *billed(2, 9))

    made = report(settings)
    assert (made.totals.boundaries, made.totals.handed_on_tokens) == (2, 16)
    spent = made.economics.total.spent
    assert (spent.calls, spent.input_tokens, spent.output_tokens) == (3, 200, 6)
    assert spent.cost_usd == 0.25
