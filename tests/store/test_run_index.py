"""The index of runs gives the same answers in both stores, and the same as SQL over the views."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from handspan.analyzers.engine.findings import StoredFindings
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.dashboards.live.indexing import StillIndexingError, current_index
from handspan.dashboards.report.gathering import Subject, gather
from handspan.dashboards.report.records import Limits
from handspan.model.records import run_id_from
from handspan.store import Selection, open_store
from handspan.store.run_index import Choice
from handspan.store.terms import number_of, terms_held, terms_sought
from tests.dashboards.report_stores import PROSE, make_boundary, sized


def ticket(n):
    given = {"run": f"Émile {n}", "label": "v10" if n % 3 == 0 else "v1"}
    asked = {"order_id": f"A-{10430 + n}", "message": f"My kettle {n} is cracked"}
    yield make_boundary("triage", asked, PROSE if n % 2 else sized(400 * n), **given)
    if n == 2:
        error = {"error_type": "TimeoutError", "error": "The Straße gateway hung"}
        yield make_boundary("billing", {}, None, status="error", **error, **given)
    if n == 4:
        yield make_boundary("billing", {}, None, status="unfinished", end_ns=None, **given)


def indexed(store, settings, most=None):
    refresh_findings(store, settings)
    return current_index(store, most)


def numbers(run_ids):
    return [[run_id_from(f"Émile {n}") for n in range(20)].index(id_) for id_ in run_ids]


@pytest.mark.parametrize(
    ("text", "search", "is_found"),
    [
        ('{"order_id":"A-10432"}', "a-10432", True),
        ('{"order_id": "A-10432"}', '"ORDER_ID":"a-10432"', True),
        ("see /orders/A-10432/refund.", "A-10432", True),
        ("A-10432", "10432", True),
        ("A-104321", "A-10432", False),
        ("a B-10432", "A-10432", False),
        ('"first\\nA-10432"', "A-10432", True),
        ('"caf\\u00e9"', "CAFÉ", True),
        ("cafe\u0301", "Café", True),
        ("C:\\new\\tom", "tom", True),
        ("注文A-10432を請求する", "請求", True),
        ("注文A-10432を請求する", "a-10432", True),
        ("求請", "請求", False),
        ("mail Jo@Shop.example.", "jo@shop.example", True),
    ],
)
def test_a_text_is_found_by_its_whole_words(text, search, is_found):
    sought = terms_sought(search)
    assert sought
    assert (sought <= terms_held([text])) == is_found


def test_runs_are_found_filtered_paged_and_added_up(settings):
    boundaries = [boundary for n in range(7) for boundary in ticket(n)]
    third = datetime.fromtimestamp(boundaries[4].start_ns // 10**9, UTC)
    with open_store(settings, create=True) as store:
        store.add(boundaries)
        index = indexed(store, settings)
        for search, runs in {
            "a-10432": [2],
            "A-1043": [],
            "ORDER_ID": list(range(7)),
            "STRASSE hung": [2],
            "timeouterror": [2],
            "éMILE 5": [5],
            "V1": [1, 2, 4, 5],
            "bill": [2, 4],
            "prose-only": [1, 3, 5],
            run_id_from("Émile 6")[:9].upper(): [6],
            **{
                text: []
                for text in ("%", "_%", "' OR 1=1 --", "{size:Int64} $size", "\\", "\0\ud800")
            },
        }.items():
            assert numbers(index.run_ids(Choice(search=search))) == runs, search
        for search, runs in {"a-10432": [], "émile": [], "hung": [], "billing": [2, 4]}.items():
            assert numbers(index.run_ids(Choice(search=search, content=False))) == runs, search
        for filters, runs in (
            ({"label": "v1"}, [1, 2, 4, 5]),
            ({"label": "V1"}, []),
            ({"agent": "billing"}, [2, 4]),
            ({"agent": "kettle"}, []),
            ({"rule": "prose-only", "label": "v1"}, [1, 5]),
            ({"rule": "prose-only", "agent": "triage"}, [1, 3, 5]),
            ({"rule": "prose"}, []),
            ({"status": "failed"}, [2]),
            ({"status": "unfinished"}, [4]),
            ({"status": "ok"}, [0, 1, 3, 5, 6]),
            ({"since": third}, [3, 4, 5, 6]),
            ({"until": third}, [0, 1, 2]),
            ({"until": datetime(9999, 1, 1, tzinfo=UTC)}, list(range(7))),
        ):
            selection = Selection(**filters)
            assert numbers(index.run_ids(Choice(selection))) == runs, filters
            assert numbers(run.run_id for run in store.runs(selection)) == runs, filters

        page = index.page(Choice(), 2, run_id_from("Émile 4"))
        assert [each.run for each in page.runs] == store.runs()[4:2:-1]
        assert (numbers([page.newer, page.older]), page.matching) == ([6, 2], 7)
        assert [(each.place, each.unfinished) for each in page.runs] == [(3, 1), (4, 0)]
        assert page.runs[1].findings == {"error": 0, "warning": 1, "info": 0}
        assert page.runs[0].opening == "My kettle 4 is cracked"
        [bare] = index.page(Choice(content=False), 1).runs
        assert (bare.run.name, bare.opening) == ("triage", None)
        assert index.page(Choice(), 2, "unknown").runs == ()
        assert numbers(index.run_ids(Choice(through=run_id_from("Émile 1")))) == [0, 1]
        assert index.names() == (
            ["v10", "v1"],
            ["billing", "supervisor", "triage"],
            sorted({finding.rule for finding in store.each_finding(None)}),
        )

        sums = index.sums(Choice())
        [(tokens,)] = store.select("SELECT sum(result_tokens) FROM boundaries").rows
        assert (sums[:5], sums.findings["warning"]) == ((7, 9, 2, 1, tokens), 3)
        assert index.sums(Choice(search="triage", through=run_id_from("Émile 0"))).runs == 1
        billing = index.sums(Choice(Selection(agent="billing")))
        assert (billing.runs, billing.boundaries, billing.agents) == (2, 2, 1)

        def totals(**filters):
            chosen = Selection(**filters)
            run_ids = index.run_ids(Choice(chosen))
            subject = Subject(run_ids, StoredFindings(store, run_ids, chosen), chosen, settings)
            return gather(store, subject, Limits(faults=0, boundaries=0, runs=0)).totals

        whole = totals()
        [(prose,)] = store.select(
            "SELECT count(*) FROM boundaries WHERE result_shape = 'prose'"
        ).rows
        assert (whole.prose, whole.handed_on_tokens) == (prose, tokens)
        assert (whole.runs, whole.hops, whole.unfinished, whole.unjudged) == (7, 2, 1, 0)
        assert whole.standings == {"over": 1, "near": 1, "within": 5, "answer": 0}
        assert totals(status="ok", label="v10", since=third).prose == 1
        assert totals(agent="triage", label="v1").median_tokens < 800
        assert totals(agent="billing").median_tokens is None


def test_the_index_follows_late_spans_and_goes_with_a_prune(settings):
    def terms_stored(store, text):
        table = "internal_terms" if settings.server else "internal.terms"
        return store.select(f"SELECT term FROM {table} WHERE term = {number_of(text)}").rows

    with open_store(settings, create=True) as store:
        [first] = ticket(0)
        store.add([first])
        indexed(store, settings)
        store.add([replace(first, briefing=replace(first.briefing, text='{"id":"Z-1"}'))])
        for n in (1, 2, 3):
            store.add(ticket(n))
            indexed(store, settings)
        store.add(boundary for n in (5, 6, 7) for boundary in ticket(n))
        with pytest.raises(StillIndexingError) as stopped:
            indexed(store, settings, most=2)
        assert stopped.value.waiting == 1
        index = indexed(store, settings, most=2)
        for search, runs in {"a-10430": [], "z-1": [0], "kettle": [1, 2, 3, 5, 6, 7]}.items():
            assert numbers(index.run_ids(Choice(search=search))) == runs, search
        assert terms_stored(store, "a 10432")
        with store.pruner() as pruner:
            pruner.remove([each for each in pruner.holdings() if each.id == run_id_from("Émile 2")])
    with open_store(settings) as store:
        assert not terms_stored(store, "a 10432")
        assert store.index().waiting() == []
        assert numbers(store.index().run_ids(Choice(search="kettle"))) == [1, 3, 5, 6, 7]
        assert store.index().sums(Choice()).runs == 6
