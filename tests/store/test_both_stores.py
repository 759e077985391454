"""What every store does. Each test runs on DuckDB and on ClickHouse."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.analyzers.rules.changed_value import RULE
from handspan.model.errors import HandspanError
from handspan.model.records import Run, run_id_from
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.payloads.privacy.to_span import to_span
from handspan.spool import spoolfile
from handspan.store import Coverage, Loaded, Selection, open_store
from handspan.store.faults import Dated
from tests.analyzers.chains import Story
from tests.store.samples import (
    BILLING,
    CALL,
    RUN,
    add,
    checked,
    foreign_spans,
    ingest,
    line,
    outcome_of,
    spool,
)


def test_the_views_show_the_records(settings, sql):
    with open_store(settings, create=True) as store:
        store.add([BILLING, CALL])
    assert sql("SELECT run_id, name, label, started_at FROM runs") == [
        {
            "run_id": RUN.run_id,
            "name": "refund",
            "label": "v2",
            "started_at": "2023-11-14T22:13:20+00:00",
        }
    ]
    assert sql(
        "SELECT duration_ms, offered_tokens, delivered_tokens, briefing FROM boundaries"
    ) == [
        {
            "duration_ms": 2000,
            "offered_tokens": 0,
            "delivered_tokens": None,
            "briefing": BILLING.briefing.text,
        }
    ]
    assert sql("SELECT boundary_id, output_tokens, cached_tokens, cost_usd FROM model_calls") == [
        {
            "boundary_id": BILLING.span_id,
            "output_tokens": 0,
            "cached_tokens": None,
            "cost_usd": 0.25,
        }
    ]


@pytest.mark.parametrize("in_one_batch", [True, False])
def test_of_two_spans_the_higher_rank_wins_and_at_equal_rank_the_later(settings, sql, in_one_batch):
    bare = {"briefing": replace(BILLING.briefing, text=None), "result": None}
    unfinished = {"status": "unfinished", "end_ns": None}
    by_rank = [unfinished | bare, unfinished, bare, {}]
    pairs = list(product(range(4), repeat=2))
    first, second = (
        [
            replace(BILLING, span_id=f"{number:016x}", agent=agent, **by_rank[pair[side]])
            for number, pair in enumerate(pairs, start=1)
        ]
        for side, agent in enumerate(("first", "second"))
    )
    for batch in [first + second] if in_one_batch else [first, second]:
        add(settings, *batch)
    assert sql("SELECT agent FROM boundaries ORDER BY boundary_id") == [
        {"agent": "first" if earlier > later else "second"} for earlier, later in pairs
    ]


def test_a_closed_span_beats_an_open_one_and_text_beats_none_in_any_order(settings):
    bare = {"briefing": replace(BILLING.briefing, text=None), "result": None}
    lines = [
        [line(number, **worse), line(number)][:: 1 if number % 2 else -1]
        for number, worse in enumerate([{"status": "unfinished", "end_ns": None}] * 4 + [bare] * 4)
    ]
    together, apart = lines[0:2] + lines[4:6], lines[2:4] + lines[6:8]
    spool(settings.store, b"".join([*map(b"".join, together), *(pair[0] for pair in apart)]))
    assert ingest(settings) == Loaded(new=8)
    spool(settings.store, b"".join(pair[1] for pair in apart))
    with open_store(settings) as store:
        assert store.ingested == Loaded(updated=2)
        rows = store.select("SELECT status, briefing FROM boundaries").rows
    assert rows == [("ok", BILLING.briefing.text)] * 8


def test_a_live_writers_file_is_read_up_to_its_last_whole_line_and_kept(settings):
    path = spool(settings.store, line(1) + line(2)[:40])
    with path.open("ab", buffering=0) as writer:
        assert spoolfile.try_lock(writer.fileno())
        assert ingest(settings) == Loaded(new=1)
        writer.write(line(2)[40:])
        assert ingest(settings) == Loaded(new=1)
        assert path.exists()
    assert ingest(settings) == Loaded()
    assert not path.exists()


def test_damaged_lines_are_counted_and_the_rest_is_kept(settings, cli):
    spool(
        settings.store,
        line(1) + b"\n\0\0\xff junk\n" + line(2)[:90] + b"\n" + line(3) + b"{}\n" + line(4)[:-9],
    )
    spool(settings.store, line(5))
    ran = cli("sql", "SELECT count(*) AS n FROM boundaries", "--format", "json")
    assert ran.json == [{"n": 3}]
    assert "skipped 4 damaged lines in the spool" in ran.err
    assert "4 damaged lines skipped in all" in cli("doctor").out


def test_a_spool_of_a_newer_format_is_refused_and_left_alone(settings):
    path = spool(settings.store, json.dumps({"future": True}).encode(), "1-1-a.v99.jsonl")
    with pytest.raises(HandspanError, match="newer handspan"):
        ingest(settings)
    assert path.exists()


def test_records_come_back_as_they_went_in_and_a_later_one_replaces_them(settings):
    odd = "it's \\ {x:String} %s \t\n\0 \\N é😀"
    first = replace(
        BILLING, agent=odd, run=replace(RUN, label=odd), result=PayloadMeasurer().payload(odd)
    )
    # A day later, as when a log with no clock is imported again: in ClickHouse, another partition.
    later = replace(BILLING, start_ns=BILLING.start_ns + 10**14, end_ns=BILLING.end_ns + 10**14)
    with open_store(settings, create=True) as store:
        assert store.revision() == "empty"
        assert store.add([first, CALL]) == Loaded(new=1)
        revision = store.revision()
        assert store.add([first, CALL]) == Loaded()
        assert store.revision() == store.revision(RUN.run_id) == revision
        many = [f"{number:032x}" for number in range(20_000)] + [RUN.run_id]
        [records] = store.records(many)
        assert (records.boundaries, records.model_calls) == ([first], [CALL])
        assert [row["result"] for row in store.rows("boundaries", many, odd)] == [odd]
        assert [run.run_id for run in store.runs(Selection(agent=odd))] == [RUN.run_id]
        assert store.add([later]) == Loaded(updated=1)
        assert store.revision() != revision
        assert [spans for _, spans in store.spans([RUN.run_id])] == [
            [
                replace(s, attributes=json.loads(json.dumps(s.attributes)))
                for s in map(to_span, (CALL, later))
            ]
        ]


def test_runs_are_chosen(settings):
    runs = [Run(run_id_from("key", f"t{n}"), f"Émile {n}", f"v{n % 2}") for n in range(5)]
    ids = [run.run_id for run in runs]
    start = datetime.fromtimestamp(BILLING.start_ns // 10**9, UTC)
    with open_store(settings, create=True) as store:
        store.add(
            replace(BILLING, run=run, start_ns=BILLING.start_ns + n * 1000, agent=f"agent{n % 3}")
            for n, run in enumerate(runs)
        )
        refresh_findings(store, settings)

        def chosen(**filters):
            return [ids.index(run.run_id) for run in store.runs(Selection(**filters))]

        assert chosen(label="v0", since=start + timedelta(microseconds=2)) == [2, 4]
        assert chosen(agent="agent1") == [1, 4]
        assert chosen(invocation="none") == []
        assert (store.run_id_starting(ids[1][:9]), store.run_id_starting("")) == (ids[1], None)


def test_only_what_changed_is_checked_again(settings):
    other = replace(BILLING, run=Run("d" * 32), agent="mailer")
    with open_store(settings, create=True) as store:

        def check(rules, profiles, complete=True):
            run_ids = store.unchecked_runs(rules, profiles)
            store.keep_findings(run_ids, [], complete=complete)
            return "".join(sorted(run_id[0] for run_id in run_ids))

        store.add([BILLING, other])
        assert check("one", {}, complete=False) == check("one", {}) == "ad"
        store.add([BILLING, replace(other, status="error")])
        assert check("one", {}) == "d"
        assert check("one", {"billing": {"notes": "list"}}) == check("one", {}) == "a"
        assert check("two", {}) == "ad"
        assert check("two", {}) == ""


def test_a_finding_keeps_its_evidence_and_its_reader(settings, sql):
    add(settings, BILLING)
    finding = RULE.finding(BILLING, "It is new.", "look.", evidence="no source", reader="gpt-5")
    with open_store(settings) as store:
        refresh_findings(store, settings)
        store.keep_findings([RUN.run_id], [Dated(finding, BILLING.start_ns)])
        assert store.findings([RUN.run_id]) == [finding]
    assert sql("SELECT evidence, reader FROM findings") == [
        {"evidence": "no source", "reader": "gpt-5"}
    ]


def test_foreign_spans_may_come_late_twice_and_child_first(settings):
    orders = [(0, 1, 2), (2, 1, 0), (2, 0, 1), (1, 2, 0)]
    traces = [foreign_spans(trace) for trace in range(1, 5)]
    loaded = Loaded()
    for step in range(3):
        loaded += add(settings, *(t[order[step]] for t, order in zip(traces, orders, strict=True)))
        outcome = checked(settings)
    # What was first put in a run of the trace's own is taken back, and its findings with it.
    assert (outcome, loaded.new) == (outcome_of(1, 2, 3, 4), 12)
    with open_store(settings) as store:
        assert store.add(span for trace in traces for span in trace) == Loaded()
        assert store.counts()["runs"] == 4
        trace = traces[1][0].trace_id
        assert store.runs_of_traces([trace]) == {trace: [(run_id_from("key", "ticket-2"), 3, 0)]}


def test_coverage_counts_what_was_seen(settings):
    story = Story()
    story.add("chat", "Hello.", "Hi.", kind="entry")
    add(settings, *story.records.boundaries)
    with open_store(settings) as store:
        seen = Coverage(boundaries=1, with_content=1, lone_entries=1)
        assert store.coverage(None) == store.coverage([story.records.run_id]) == seen
        assert store.coverage([]) == Coverage()
