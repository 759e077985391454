"""What each boundary of a run spent and returned: the terms that the ledger adds up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from handspan.analyzers.economics.figures import NOTHING, Estimate, Spend
from handspan.analyzers.economics.traffic import Traffic
from handspan.analyzers.engine.run_view import RunView
from handspan.model import attributes as attr
from handspan.model.records import TOP_SENDER, Boundary, ModelCall
from handspan.store.figures import NOWHERE, Account, Usage, hop_number

_UNSPENT, _UNESTIMATED = Spend(), Estimate()


def accounts_of(run: RunView) -> tuple[list[Account], list[Usage]]:
    """An account for each boundary, and one for the calls that no boundary encloses."""
    traffic = Traffic(run)
    accounts: list[Account] = []
    usages: list[Usage] = []

    def spent(calls: Iterable[ModelCall], hop: int, sender: str, agent: str | None) -> Spend:
        by_model: dict[str | None, Spend] = {}
        for call in calls:
            by_model[call.model] = by_model.get(call.model, _UNSPENT) + Spend.of(call)
        for model, spend in by_model.items():
            usages.append(Usage(len(usages), hop, sender, agent, model, *_spend(spend)))
        return sum(by_model.values(), _UNSPENT)

    beneath: dict[str, Spend] = {}
    for boundary, is_outermost in _innermost_first(run):
        id_, sender, agent = boundary.span_id, boundary.sender, boundary.agent
        calls = run.calls_of(boundary)
        whole = spent(calls, hop_number(sender, agent), sender, agent) if calls else _UNSPENT
        for child in run.children(boundary):
            whole += beneath.get(child.span_id, _UNSPENT)
        beneath[id_] = whole
        returned = _returned(boundary)
        is_paired = is_outermost and returned and whole.calls and not whole.calls_without_usage
        accounts.append(
            Account(
                len(accounts),
                sender,
                agent,
                1,
                int(not whole.calls and _ran(boundary)),
                returned,
                returned if run.is_handed_on(boundary) else None,
                (whole.tokens or 0) if is_paired else 0,
                (returned or 0) if is_paired else 0,
                *_spend(whole if is_outermost else _UNSPENT),
                *_estimate(traffic.resent.get(id_, NOTHING)),
                *_estimate(traffic.handoff.get(id_, _UNESTIMATED)),
            )
        )
    if outside := [call for call in run.model_calls if call.boundary_id not in run.by_id]:
        own = _spend(spent(outside, NOWHERE, TOP_SENDER, None))
        terms = *own, *_estimate(NOTHING), *_estimate(traffic.handoff[None])
        accounts.append(Account(len(accounts), TOP_SENDER, None, 0, 0, None, None, 0, 0, *terms))
    return accounts, usages


def _spend(spend: Spend) -> tuple[int, int, int, int | None, int | None, int | None, float | None]:
    return (
        spend.calls,
        spend.calls_without_usage,
        spend.calls_without_price,
        spend.input_tokens,
        spend.cached_tokens,
        spend.output_tokens,
        spend.cost_usd,
    )


def _estimate(estimate: Estimate) -> tuple[int | None, float | None, int, int]:
    return estimate.tokens, estimate.cost_usd, estimate.unpriced_tokens, estimate.unknown


def _innermost_first(run: RunView) -> Iterator[tuple[Boundary, bool]]:
    """Each boundary after those inside it, and whether no boundary of its agent encloses it."""
    entered: set[str] = set()
    depth: Counter[str] = Counter()
    # Those with a parent come last, and are only left over where a damaged log has a cycle.
    roots = sorted(run.boundaries, key=lambda boundary: run.parent(boundary) is not None)
    pending = [(boundary, False) for boundary in reversed(roots)]
    while pending:
        boundary, is_leaving = pending.pop()
        if is_leaving:
            depth[boundary.agent] -= 1
            yield boundary, depth[boundary.agent] == 0
        elif boundary.span_id not in entered:
            entered.add(boundary.span_id)
            depth[boundary.agent] += 1
            pending += [(boundary, True), *((child, False) for child in run.children(boundary))]


def _returned(boundary: Boundary) -> int | None:
    result = boundary.result
    return None if result is None or result.is_marker else result.tokens


def _ran(boundary: Boundary) -> bool:
    return not (boundary.facts.get(attr.NEVER_RAN) or boundary.facts.get(attr.UNKNOWN_AGENT))
