"""Economics put into words and cells, alike for the terminal and the report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from handspan.analyzers.economics.figures import AgentCost, Bill, Economics, Estimate, Spend
from handspan.dashboards.text import counted, figure, shortened

KEY = "~ is an estimate, ≥ lacks a part, ? is unknown, – has no record. List prices, or your own."
_OUTSIDE = "(outside any agent)"
_NAME_CHARS = 40


class Headline(NamedTuple):
    title: str
    figure: str
    detail: str


class Sheet(NamedTuple):
    """A table. Its first column is a name, and the others are figures."""

    by: str
    about: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


def headlines(bill: Bill) -> list[Headline]:
    spent, resent = bill.spent, bill.resent
    if spent.tokens is None:
        paid = Headline("Spent", "unknown", "no usage was recorded")
    else:
        cost = "price unknown" if spent.cost_usd is None else cost_of(spent)
        paid = Headline(
            "Spent", f"{_tokens(spent)} tokens", f"{cost}, {counted(spent.calls, 'model call')}"
        )
    if bill.returned_tokens is None:
        returned = Headline("Returned", "–", "no result for another agent was recorded")
    else:
        returned = Headline(
            "Returned", counted(bill.returned_tokens, "token"), "from agent to agent"
        )
    if resent.tokens is None:
        again = Headline("Paid again", "unknown", "the records do not tell")
    elif resent.tokens == 0:
        again = Headline("Paid again", "~0 tokens", "no result was found re-sent")
    else:
        cost = "price unknown" if resent.cost_usd is None else _estimated_cost(resent)
        again = Headline("Paid again", f"{_estimate(resent)} tokens", f"{cost}, re-sent results")
    return [paid, returned, again, _handoff(bill)]


def _handoff(bill: Bill) -> Headline:
    of_tokens, of_cost = bill.handoff_share_of_tokens, bill.handoff_share_of_cost
    if of_tokens is None:
        return Headline("Handoff", "unknown", "the records do not tell")
    detail = "share of cost unknown"
    if of_cost is not None:
        whole = "the cost" if bill.spent.is_priced else "the cost that is known"
        detail = f"{_share(of_cost)} of {whole}"
    return Headline("Handoff", f"{_share(of_tokens)} of tokens", detail)


def sheets(economics: Economics) -> list[Sheet]:
    runs = [
        (
            _name(f"{run.run_id[:8]} {run.name or ''}".rstrip()),
            _tokens(run.bill.spent),
            cost_of(run.bill.spent),
            figure(run.bill.returned_tokens),
            _estimate(run.bill.resent),
            _share(run.bill.handoff_share_of_tokens),
        )
        for run in economics.runs
    ]
    models = [
        (
            _name(model.model or "(unnamed)"),
            f"{model.spent.calls:,}",
            _reported(model.spent.input_tokens, model.spent),
            _reported(model.spent.cached_tokens, model.spent),
            _reported(model.spent.output_tokens, model.spent),
            cost_of(model.spent),
        )
        for model in economics.models
    ]
    of_agents = ("agent", "own", "with beneath", "own cost", "returned", "ratio", "paid again")
    return [
        Sheet(
            "agent",
            "In tokens. Ratio is spent, with beneath, to returned.",
            of_agents,
            [_agent(agent) for agent in economics.agents],
        ),
        Sheet(
            "run",
            "In tokens. Handoff is a share of those spent.",
            ("run", "spent", "cost", "returned", "paid again", "handoff"),
            runs,
        ),
        Sheet(
            "model",
            "In tokens, as reported. Input includes cached.",
            ("model", "calls", "input", "cached", "output", "cost"),
            models,
        ),
    ]


def _agent(cost: AgentCost) -> tuple[str, ...]:
    ratio = cost.spent_per_returned
    return (
        _OUTSIDE if cost.agent is None else _name(cost.agent),
        _tokens(cost.own),
        "–" if cost.agent is None else _tokens(cost.with_beneath),
        cost_of(cost.own),
        figure(cost.returned_tokens),
        "–" if ratio is None else f"{ratio:,.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}:1",
        _estimate(cost.resent) if cost.boundaries else "–",
    )


def _name(name: str) -> str:
    return shortened(name, _NAME_CHARS)


def _tokens(spent: Spend) -> str:
    return _reported(spent.tokens, spent)


def _reported(tokens: int | None, spent: Spend) -> str:
    if tokens is None:
        return "?" if spent.calls else "–"
    return f"{'≥' if spent.calls_without_usage else ''}{tokens:,}"


def cost_of(spent: Spend) -> str:
    if spent.cost_usd is None:
        return "?" if spent.calls else "–"
    return ("" if spent.is_priced else "≥") + dollars(spent.cost_usd)


def _estimate(estimate: Estimate) -> str:
    if estimate.tokens is None:
        return "?"
    return f"{'≥' if estimate.unknown else ''}~{estimate.tokens:,}"


def _estimated_cost(estimate: Estimate) -> str:
    if estimate.cost_usd is None:
        return "?"
    is_partial = estimate.unknown or estimate.unpriced_tokens
    return f"{'≥' if is_partial else ''}~{dollars(estimate.cost_usd)}"


def _share(share: float | None) -> str:
    if share is None:
        return "?"
    return f"~{share:.{_places(share * 100, 0)}%}"


def dollars(usd: float) -> str:
    return f"${usd:,.{_places(usd, 2)}f}"


def _places(number: float, usual: int) -> int:
    """Enough decimals for two digits, so that a small figure never reads as nothing."""
    places = usual
    while 0 < number * 10**places < 9.95 and places < 12:
        places += 1
    return places
