"""What nearly always crosses a hop, counted in each store."""

from dataclasses import replace

import pytest

from handspan.analyzers.engine.habit_profile import habit_subject, habits_in, hop_subject
from handspan.analyzers.engine.refreshing import refresh_briefly, refresh_findings
from handspan.analyzers.engine.unmatched import Unmatched, unmatched
from handspan.config.settings import load_settings
from handspan.model.records import Contract, Run
from handspan.store import open_store
from tests.analyzers.chains import Story
from tests.store.samples import add

RULES = ("dropped-field", "lost-constraint")


def chain(number, request, summary, reader="resolver", **changes):
    story, place = Story(), {"run": Run(f"{number:032x}"), "kind": "call"}
    story.add("intake", request, summary, **place, **changes)
    story.add(reader, f"Deal with this: {summary}", "That is now settled.", **place)
    return [replace(b, span_id=f"{number:08x}{b.span_id[8:]}") for b in story.records.boundaries]


def refund(number, summary="The customer wants {} back for a warm box of fish.", **changes):
    price = f"€{40 + number}.90"
    request = f"My fish was warm when it came. The box cost {price}."
    return chain(number, request, summary.format(price), **changes)


def forgetful(number):
    return refund(number, "The customer wants her money back for a warm box of fish.")


def store_runs(settings, *runs):
    add(settings, *(boundary for run in runs for boundary in run))


def findings(settings):
    with open_store(settings) as store:
        assert refresh_findings(store, settings) == {}
        return [f for f in store.each_finding(None) if f.rule in RULES]


def test_the_few_runs_that_drop_an_amount_are_found_once_there_are_enough(settings):
    store_runs(settings, forgetful(1), *map(refund, range(2, 11)))
    assert findings(settings) == []

    store_runs(settings, *map(refund, range(11, 31)))
    [finding] = findings(settings)
    assert (finding.severity, finding.evidence, finding.agent) == ("warning", "habit", "intake")
    assert finding.message == (
        'The amount "€41.90" entered intake and is not in its result; values of its kind cross '
        'this hop in 29 of 30 runs. Given: "The box cost €41.90."'
    )

    store_runs(settings, *map(forgetful, range(31, 41)))
    assert findings(settings) == []


def test_a_limit_that_is_left_out_is_one_lost_constraint(settings):
    def trip(number, summary="The traveller wants a hotel in Porto for at most €{}."):
        limit = 100 + number
        return chain(number, f"Find a hotel in Porto, under €{limit}.", summary.format(limit))

    store_runs(settings, trip(1, "The traveller wants a hotel in Porto."), *map(trip, range(2, 26)))
    assert [(f.rule, f.severity, f.evidence, f.value) for f in findings(settings)] == [
        ("lost-constraint", "warning", "habit", "under €101")
    ]


def test_healthy_runs_that_merely_vary_break_no_habit():
    settings, usual = load_settings(), "The customer wants €31.50 back for the fish."
    store_runs(
        settings,
        *map(refund, range(10, 70)),
        chain(1, "Where is my parcel?", "The customer asks where her parcel is."),
        chain(2, "The cod cost €12.50, and the hake €19.", usual),
        chain(3, "It cost €31.50. I have spent €900 with you this year.", usual),
        chain(4, "The box cost €30.", "The customer wants thirty euros back for the fish."),
        chain(5, "Is the €45 box organic?", "A question on sourcing, no refund.", reader="faq"),
        refund(6, "Error: the model timed out before it could answer."),
        refund(7, "word " * 100_000),
        refund(8, "", status="error"),
    )
    assert findings(settings) == []


def test_a_habit_goes_with_the_runs_that_are_pruned(settings, cli):
    usual = [b for n in range(2, 22) for b in refund(n)]
    store_runs(settings, forgetful(1), [replace(b, run=replace(b.run, label="old")) for b in usual])
    assert [f.evidence for f in findings(settings)] == ["habit"]
    assert cli("prune", "--label", "old").code == 0
    assert findings(settings) == []


def test_follow_says_lost_where_check_does(cli):
    store_runs(load_settings(), forgetful(1), *map(refund, range(2, 22)))
    assert "Lost at intake." in cli("follow", "€41.90").out


def test_a_kind_that_most_runs_do_not_have_is_no_habit():
    settings = load_settings()
    others = (chain(n, "Where is it?", "She asks where her parcel is.") for n in range(100, 140))
    store_runs(settings, forgetful(1), *map(refund, range(2, 31)), *others)
    assert findings(settings) == []


def test_an_identifier_of_another_series_is_not_held_to_the_habit():
    def about(number, code, summary="The customer asks where {} has got to."):
        return chain(number, f"What became of {code}?", summary.format(code))

    settings, vague = load_settings(), "The customer asks where the thing has got to."
    orders = (about(n, f"ORD-48{n}") for n in range(100, 140))
    store_runs(settings, *orders, about(1, "ORD-77213", vague), about(2, "PROMO-2031", vague))
    assert [(f.value, f.severity) for f in findings(settings)] == [("ORD-77213", "warning")]


def test_a_server_that_checks_briefly_comes_back_for_the_habits():
    settings = load_settings()
    store_runs(settings, forgetful(1), *map(refund, range(2, 22)))
    with open_store(settings) as store:
        assert [refresh_briefly(store, settings, 600) for _ in range(2)] == [True, False]
        assert [f.evidence for f in store.each_finding(None) if f.rule in RULES] == ["habit"]


@pytest.mark.parametrize(
    ("met", "runs", "words"),
    [
        (18, 19, None),
        (18, 20, None),
        (19, 20, "19 of 20 runs"),
        (28, 30, "28 of 30 runs"),
        (45, 50, "45 of 50 runs"),
        (890, 1000, None),
        (2400, 2500, "at least 95% of 2,000 or more runs"),
    ],
)
def test_how_many_runs_make_a_habit(met, runs, words):
    hop = hop_subject("intake")
    habit = habit_subject(hop, "amount")
    assert habits_in([(hop, runs, runs), (habit, runs, met)]).get(habit) == words


def test_a_term_is_unmatched_until_some_run_matches_it(settings):
    def idle():
        with open_store(settings) as store:
            refresh_findings(store, settings)
            return list(unmatched(store, settings, [f"{1:032x}"]))

    keeps = Contract(keeps=("amount",))
    store_runs(settings, chain(1, "Where is it?", "She asks where it is.", contract=keeps))
    assert idle() == [Unmatched("intake", "keeps", "amount", 1)]
    store_runs(settings, refund(2, contract=keeps))
    assert idle() == []
