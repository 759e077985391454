"""Adds up what boundaries spent and returned by agent, run and model, and lists the gaps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from handspan.analyzers.economics.figures import (
    AgentCost,
    Bill,
    Economics,
    Estimate,
    ModelCost,
    RunCost,
    Spend,
    plus,
)
from handspan.store.figure_sums import FigureSums, Terms

_MODELS_NAMED = 3


class Ledger(NamedTuple):
    economics: Economics
    runs: int
    """How many there are, of which `economics` may list only some."""


def ledger_of(sums: FigureSums, most_runs: int | None = None) -> Ledger:
    own = _spent_by(sums, "agent")
    by_agent = {name: terms | own.get(name, {}) for name, terms in sums.accounts_by_agent().items()}
    total = _bill(_total(by_agent.values()))
    agents = (_agent(name, terms) for name, terms in by_agent.items())
    listed = (ModelCost(name, _spend(terms)) for name, terms in _spent_by(sums, "model").items())
    models = sorted(listed, key=lambda m: _most(m.spent.tokens))
    count, runs = sums.costliest_runs(most_runs)
    economics = Economics(
        total=total,
        agents=tuple(sorted(agents, key=lambda a: _most(a.own.tokens, a.returned_tokens))),
        runs=tuple(RunCost(run_id, name, _bill(terms)) for run_id, name, terms in runs),
        models=tuple(models),
        gaps=tuple(_gaps(total, models)),
    )
    return Ledger(economics, count)


def spend_by_hop(sums: FigureSums) -> dict[int, Spend]:
    """By the own model calls of each hop's agent."""
    return {hop: _spend(terms) for hop, terms in _spent_by(sums, "hop").items()}


def _spent_by(sums: FigureSums, key: Literal["hop", "agent", "model"]) -> dict[Any, Terms]:
    parts: dict[Any, list[Terms]] = defaultdict(list)
    for spent in sums.spent:
        parts[getattr(spent, key)].append(spent.terms)
    return {value: _total(terms) for value, terms in parts.items()}


def _spend(terms: Terms, prefix: str = "") -> Spend:
    counts = (terms.get(prefix + name) or 0 for name in ("calls", "without_usage", "without_price"))
    calls, without_usage, without_price = counts
    return Spend(
        calls,
        without_usage,
        without_price,
        input_tokens=terms.get(prefix + "input_tokens"),
        cached_tokens=terms.get(prefix + "cached_tokens"),
        output_tokens=terms.get(prefix + "output_tokens"),
        cost_usd=_dollars(terms.get(prefix + "usd")),
    )


def _estimate(terms: Terms, prefix: str) -> Estimate:
    tokens, usd = terms.get(prefix + "tokens"), _dollars(terms.get(prefix + "usd"))
    unpriced, unknown = terms.get(prefix + "unpriced") or 0, terms.get(prefix + "unknown") or 0
    # Adding tells a sum of zero from one that is unknown.
    return Estimate() + Estimate(tokens, usd, unpriced, unknown)


def _dollars(usd: float | None) -> float | None:
    return usd and round(usd, 12)


def _total(parts: Iterable[Terms]) -> Terms:
    total: Terms = {}
    for terms in parts:
        for name, term in terms.items():
            total[name] = plus(total.get(name), term)
    return total


def _most(*figures: int | None) -> list[int]:
    return [-(figure or 0) for figure in figures]


def _ratio(part: float | None, whole: float | None) -> float | None:
    return round(part / whole, 6) if part is not None and whole else None


def _bill(terms: Terms) -> Bill:
    spent, handoff = _spend(terms), _estimate(terms, "handoff_")
    return Bill(
        boundaries=terms.get("boundaries") or 0,
        boundaries_without_calls=terms.get("without_calls") or 0,
        spent=spent,
        returned_tokens=terms.get("handed_on"),
        resent=_estimate(terms, "resent_"),
        handoff=handoff,
        handoff_share_of_tokens=_ratio(handoff.tokens, spent.tokens),
        handoff_share_of_cost=_ratio(handoff.cost_usd, spent.cost_usd),
    )


def _agent(name: str | None, terms: Terms) -> AgentCost:
    bill = _bill(terms)
    return AgentCost(
        agent=name,
        boundaries=bill.boundaries,
        boundaries_without_calls=bill.boundaries_without_calls,
        own=bill.spent,
        with_beneath=_spend(terms, "whole_"),
        returned_tokens=terms["returned"],
        spent_per_returned=_ratio(terms["paired_spent"], terms["paired_returned"]),
        resent=bill.resent,
        handoff=bill.handoff,
        handoff_share_of_tokens=bill.handoff_share_of_tokens,
        handoff_share_of_cost=bill.handoff_share_of_cost,
    )


def _gaps(total: Bill, models: Sequence[ModelCost]) -> Iterator[str]:
    spent = total.spent
    if not spent.calls:
        yield "No model call was recorded, so usage and cost are unknown."
    elif count := total.boundaries_without_calls:
        yield (
            f"No model call was recorded in {count:,} of {total.boundaries:,} boundaries: "
            "they are plain code, or their usage is missing."
        )
    if count := spent.calls_without_usage:
        yield f"Usage is missing from {count:,} of {spent.calls:,} model calls."
    if count := spent.calls_without_price:
        names = [m.model or "an unnamed model" for m in models if m.spent.calls_without_price]
        more = f" and {len(names) - _MODELS_NAMED:,} more" if names[_MODELS_NAMED:] else ""
        yield (
            f"No price is known for {count:,} of {spent.calls:,} model calls "
            f"({', '.join(names[:_MODELS_NAMED])}{more}), so dollars leave them out."
        )
    if count := total.resent.unknown:
        yield (
            f"What was re-sent is unknown at {min(count, total.boundaries):,} of "
            f"{total.boundaries:,} boundaries: a shared chat, a sender with no usage, "
            "an unseen history on the provider's server, or text that was not kept."
        )
    if spent.calls and (count := total.handoff.unknown):
        yield (
            f"The handoff share leaves out {count:,} of {total.boundaries:,} "
            "boundaries: a shared chat, no usage, or a briefing larger than the reported input."
        )
    if count := total.resent.unpriced_tokens:
        yield f"No price is known for {count:,} of the re-sent tokens."
