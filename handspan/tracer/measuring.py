"""A crossing's snapshots, measured and held against its contract. Runs on the worker."""

from __future__ import annotations

import os
from dataclasses import is_dataclass, replace
from typing import TYPE_CHECKING, Any

from handspan.model import facts
from handspan.model.declared import lost_values, missing_fields
from handspan.model.measure import Gauge, Measured
from handspan.model.names import ANY_FIELD, is_identifier_name
from handspan.model.records import Boundary, Payload
from handspan.model.settings import INVOCATION_VARIABLE, Settings
from handspan.tracer.guard import swallow
from handspan.tracer.snapshot import holds_objects, thaw

if TYPE_CHECKING:
    from handspan.tracer.crossing import Crossing


def boundary_of(crossing: Crossing, gauge: Gauge, settings: Settings) -> Boundary:
    site = crossing.site
    # The program may close it at any moment; it sets the end last, so that is read first.
    spanned = crossing.spanned(crossing.run)
    is_closed = spanned["end_ns"] is not None
    taken, earlier = crossing.briefing, crossing.measured_briefing
    if earlier and earlier[0] is taken:
        briefing = earlier[1]
    else:
        briefing = gauge.measure(thaw(taken), crossing.argument)
    crossing.measured_briefing = None if is_closed else (taken, briefing)
    status = crossing.status if is_closed else "unfinished"
    result = _result(crossing, gauge) if is_closed else None

    contract = settings.contract_for(site.agent, site.contract)
    required, kept = contract.requires or (), contract.keeps or ()
    missing: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    if required:
        unseen = {*briefing.unseen, *crossing.defaulted}
        missing = missing_fields(required, briefing.contents, unseen)
    if kept and result and status == "ok" and not result.payload.partial:
        lost = tuple(n for n in kept if lost_values(n, briefing.contents, result.contents))
        if crossing.kind == "node":  # The state keeps whatever an update leaves alone.
            lost = tuple(filter(result.contents.find, lost))
    extras = {name: gauge.payload(thaw(taken)) for name, taken in list(crossing.extras.items())}
    if crossing.discards:
        extras[facts.DISCARDED] = gauge.payload({d.field: thaw(v) for d, v in crossing.discards})
    known = dict(crossing.facts)
    if contract.returns and result and _is_typed(crossing):
        known[facts.TYPED] = True
    if invocation := os.environ.get(INVOCATION_VARIABLE):
        known[facts.INVOCATION] = invocation
    boundary = Boundary(
        **spanned,
        kind=crossing.kind,
        sender=crossing.sender,
        agent=site.agent,
        status=status,
        parent_id=crossing.parent_id,
        framework=crossing.framework,
        source=site.source,
        briefing=_as_briefing(briefing),
        result=result.payload if result else None,
        extras=extras,
        discards=tuple(discard for discard, _ in crossing.discards),
        offered_tokens=extras[facts.OFFERED].tokens if facts.OFFERED in extras else None,
        delivered_tokens=None if crossing.delivered is None else gauge.count(crossing.delivered),
        error_type=crossing.error_type,
        error=gauge.message(crossing.error) if crossing.error else None,
        contract=site.contract,
        checked=(*(f"requires:{n}" for n in required), *(f"keeps:{n}" for n in kept)),
        missing=missing,
        lost=lost,
        facts=known,
    )
    if is_closed and site.framework is None and (flow := crossing.recorder.worker.flow):
        try:
            flow.declare(crossing, boundary, briefing.data, result and result.data)
        except Exception as error:
            swallow("infer a handoff", error)
    if boundary.is_over_budget(contract, settings.budget_for(contract)):
        return replace(boundary, facts=known | {facts.OVER_BUDGET: True})
    return boundary


def _is_typed(crossing: Crossing) -> bool:
    """Whether its own classes vouch for the result, whose JSON may differ from their schema."""
    declared = crossing.site.result_type
    if crossing.pieces or crossing.result is None or not holds_objects(crossing.result):
        return False
    is_record = hasattr(declared, "model_fields") or is_dataclass(declared)
    return (
        declared in crossing.result_class.__mro__ if is_record else not isinstance(declared, dict)
    )


def _as_briefing(briefing: Measured) -> Payload:
    """A client or a lock among the arguments hides nothing that rules look for."""
    payload = briefing.payload
    if payload.partial and not any(
        n == ANY_FIELD or is_identifier_name(n) for n in briefing.unseen
    ):
        return replace(payload, partial=False)
    return payload


def _result(crossing: Crossing, gauge: Gauge) -> Measured | None:
    if not crossing.pieces:
        return None if crossing.result is None else gauge.measure(thaw(crossing.result))
    pieces: list[Any] = [thaw(piece) for piece in crossing.pieces]
    if crossing.result is not None and (returned := thaw(crossing.result)) is not None:
        pieces.append(returned)
    # Text that is streamed is one text.
    result = gauge.measure("".join(pieces) if all(type(p) is str for p in pieces) else pieces)
    if not crossing.skipped:
        return result
    tokens = round(result.payload.tokens * (1 + crossing.skipped / len(pieces)))
    payload = replace(result.payload, tokens=tokens, estimated=True, partial=True)
    return replace(result, payload=payload)
