"""Every figure here is worked out by hand.

A million tokens of claude-haiku-4-5 list at $1 in, $0.10 cached, $1.25 written and $5 out.
"""

from dataclasses import replace

import pytest

from handspan.analyzers.economics.figures import Estimate
from handspan.analyzers.economics.ledger import ledger_of
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.run_figures import figures_of
from handspan.config.settings import Settings
from handspan.conventions.prices import cost_usd
from handspan.model import attributes as attr
from handspan.model.records import ModelCall, Payload, Run
from handspan.store.figure_sums import Among
from handspan.store.scratch import scratch_sums
from tests.analyzers.chains import Story, text

HAIKU = "claude-haiku-4-5"
NOW = 1_790_000_000 * 10**9


class Billed(Story):
    def delegate(self, agent, briefing, result, **changes):
        added = self.add(agent, **changes)
        sized = replace(
            added,
            start_ns=NOW + added.start_ns,
            end_ns=NOW + added.end_ns,
            briefing=Payload(briefing, "prose"),
            result=Payload(result, "prose"),
        )
        self.records.boundaries[-1] = sized
        return sized

    def call(self, owner, sent, output=0, *, cached=0, written=0, model=HAIKU, **rest):
        at = NOW + next(self._clock) * 10
        usage = {"input_tokens": sent, "output_tokens": output, "cached_tokens": cached}
        self.records.model_calls.append(
            ModelCall(
                run=Run(self.records.run_id),
                span_id=f"{at:016x}",
                start_ns=at,
                boundary_id=owner and owner.span_id,
                model=model,
                cost_usd=cost_usd(model, **usage, cache_write_tokens=written, at_ns=at),
                **usage | rest,
            )
        )

    def economics(self, agent=None):
        figures = figures_of(self.records, RunView.of(self.records, Settings()), [])
        with scratch_sums([figures], Among(agent=agent)) as sums:
            return ledger_of(sums).economics

    def agents(self):
        return {cost.agent: cost for cost in self.economics().agents}


def session(*later_inputs, **changes):
    story = Billed()
    story.call(None, 1000, 100)
    story.call(story.delegate("scout", 50, 2000, **changes), 500, 2000)
    for sent in later_inputs:
        story.call(None, sent, 10)
    return story


def test_a_return_is_read_once_and_then_paid_again_in_each_later_call():
    story = session(3100, 3200, 3300)
    total = story.economics().total
    assert (total.spent.tokens, total.spent.cost_usd) == (13_230, pytest.approx(0.02175))
    assert total.resent == story.agents()["scout"].resent == Estimate(4000, pytest.approx(0.004))
    # The briefing is written and read; the result is written, and read three times.
    assert total.handoff == Estimate(8100, pytest.approx((250 + 50 + 10_000 + 6000) / 1e6))
    assert total.handoff_share_of_tokens == pytest.approx(8100 / 13_230, abs=1e-6)
    assert total.handoff_share_of_cost == pytest.approx(16_300 / 21_750, abs=1e-6)
    assert story.agents()["scout"].spent_per_returned == 1.25
    assert story.economics().gaps == ()


@pytest.mark.parametrize(
    ("inputs", "again"),
    [
        ((3100, 3200, 1500, 4000), 2000),
        ((9000, 9100, 5000, 5100), 2000),
        ((3100, 3050), 2000),
        ((1500, 4000, 4100), 0),
        ((3100,), 0),
    ],
)
def test_a_return_is_not_in_a_call_that_is_too_small_or_compacted(inputs, again):
    assert session(*inputs).economics().total.resent.tokens == again


def test_what_was_delivered_is_paid_for_and_not_what_was_spilled():
    total = session(1500, 1600, delivered_tokens=300).economics().total
    assert (total.returned_tokens, total.resent.tokens) == (2000, 300)


def test_cached_tokens_are_cheaper_and_a_cache_write_is_dearer():
    story = session(3100)
    story.call(None, 3200, cached=3100)
    assert story.economics().total.resent == Estimate(2000, pytest.approx(0.0002))
    story.call(None, 3300, written=3300)
    assert story.economics().total.resent == Estimate(4000, pytest.approx(0.0002 + 0.0025))


def test_a_side_agents_call_neither_holds_a_return_nor_ends_its_stay():
    story = session(3100)
    story.call(None, 200, facts={attr.SIDE_AGENT: True})
    story.call(None, 3200)
    assert story.economics().total.resent.tokens == 2000
    assert story.agents()[None].own.calls == 4


@pytest.mark.parametrize(("second", "again"), [(7000, 2000), (5100, 0)])
def test_a_functions_result_counts_only_when_the_input_grows_by_it(second, again):
    story = Billed()
    lead = story.delegate("lead", 10, 10, kind="call")
    story.call(lead, 5000)
    story.delegate("tool", 10, 2000, kind="call", parent=lead)
    story.call(lead, second)
    story.call(lead, second + 100)
    assert story.economics().total.resent.tokens == again


def test_an_agent_inside_itself_is_counted_once():
    story = Billed()
    outer = story.delegate("planner", 10, 100)
    inner = story.delegate("planner", 10, 50, parent=outer)
    for owner, sent in ((outer, 100), (inner, 200), (story.delegate("b", 1, 1, parent=inner), 400)):
        story.call(owner, sent)
    planner = story.agents()["planner"]
    assert (planner.own.tokens, planner.with_beneath.tokens) == (300, 700)
    assert (planner.returned_tokens, planner.spent_per_returned) == (150, 7)
    assert story.economics(agent="b").total.spent.tokens == 400


def test_a_deep_chain_and_a_cycle_of_parents_add_up():
    story, parent = Billed(), None
    for depth in range(1500):
        story.call(parent := story.delegate("a", 1, depth, parent=parent), 10)
    assert story.agents()["a"].with_beneath.tokens == 15_000
    story.records.boundaries[0] = replace(story.records.boundaries[0], parent_id=parent.span_id)
    assert story.agents()["a"].with_beneath.tokens == 15_000


def test_results_carried_into_later_briefings_are_paid_again():
    story, done = Billed(), []
    for size in (1000, 500, 200, None):
        carries = {attr.CARRIES: tuple(done), attr.CARRIED_SHARES: (1.0,) * len(done)}
        known = {attr.INFERRED: True} | carries
        story.call(story.delegate("boss", 1800, 5, kind="call", facts=known), 2000)
        if size:
            done.append(story.delegate(f"worker{size}", 5, size, kind="call").span_id)
    again = {name: cost.resent.tokens for name, cost in story.agents().items()}
    assert again == {"boss": 0, "worker1000": 2000, "worker500": 500, "worker200": 0}
    assert story.economics().total.resent.cost_usd == pytest.approx(0.0025)


def test_with_no_usage_a_supervisors_briefings_agree_with_the_rule_and_have_no_price():
    story, done = Billed(), []
    for step in range(4):
        story.add("boss", {"done": done}, {"next": step}, kind="call")
        done.append(text(step, 300))
        story.add("worker", f"step {step}", done[-1], kind="call")
    [finding] = story.findings("growing-context")
    total = story.economics().total
    assert total.resent == Estimate(finding.tokens, None, finding.tokens)
    assert (total.spent.tokens, total.spent.cost_usd, total.handoff_share_of_tokens) == (None,) * 3


def test_missing_usage_and_prices_are_counted_and_named():
    story = session(3100)
    story.call(None, 3200, model="home-made")
    story.call(None, None, None)
    economics = story.economics()
    assert economics.total.resent == Estimate(2000, None, 2000)
    assert {m.model: m.spent.cost_usd for m in economics.models}["home-made"] is None
    assert economics.gaps == (
        "Usage is missing from 1 of 5 model calls.",
        "No price is known for 1 of 5 model calls (home-made), so dollars leave them out.",
        "No price is known for 2,000 of the re-sent tokens.",
    )


def test_a_sender_with_no_usage_makes_what_was_resent_unknown():
    story = Billed()
    story.call(story.delegate("scout", 50, 2000), 500, 2000)
    assert story.economics().total.resent == Estimate(None, None, unknown=1)
