"""An open span's snapshots, measured and held against its contract. Runs on the worker."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from handspan.config.settings import INVOCATION_VARIABLE, Settings
from handspan.conventions.messages import measuring
from handspan.conventions.messages.flat import Said
from handspan.model import attributes as attr
from handspan.model.records import Boundary, Contract, Message, Payload
from handspan.payloads.measure.measurer import Measured, PayloadMeasurer
from handspan.payloads.measure.plain import Plain
from handspan.payloads.names import ANY_FIELD, is_identifier_name
from handspan.payloads.privacy.schema_text import schema_text
from handspan.tracer.capture.introspection import definer_of, is_instance, is_subclass
from handspan.tracer.capture.snapshot import Snapshot, holds_objects, thaw
from handspan.tracer.pipeline.job import Captured

_OF_RECORDS = ("model_fields", "__dataclass_fields__")


def measure_ahead(ended: list[Captured], measurer: PayloadMeasurer, settings: Settings) -> None:
    """Measures the payloads of many that have ended in one go, for `boundary_of` to find."""
    wanted = [(c, c.briefing, c.argument) for c in ended if not c.measured]
    wanted += [(c, c.result, None) for c in ended if c.result is not None and not c.pieces]
    found = measurer.measure_some(
        ((thaw(taken), argument) for _, taken, argument in wanted),
        keep_data=any(
            c.is_followed or _has_terms(settings.contract_for(c.spec.agent, c.spec.contract))
            for c in ended
        ),
    )
    for (captured, taken, argument), measured in zip(wanted, found, strict=False):
        captured.measured += ((taken, argument, measured),)


def message_of(said: Said, measurer: PayloadMeasurer) -> Message:
    return measuring.measured(said._replace(value=thaw(said.value)), measurer)


def enclosing_briefings(captured: Captured, measurer: PayloadMeasurer) -> Iterator[Payload]:
    parent = captured.parent
    while parent is not None:
        yield measurer.measure(thaw(parent.briefing), parent.argument).payload
        parent = parent.parent


def _has_terms(contract: Contract) -> bool:
    return bool(contract.requires or contract.keeps)


def _measured(
    captured: Captured, taken: Snapshot, argument: str | None, measurer: PayloadMeasurer
) -> Measured:
    for earlier, named, measured in captured.measured:
        if earlier is taken and named == argument:
            return measured
    return measurer.measure(thaw(taken), argument)


def boundary_of(
    captured: Captured, spanned: dict[str, Any], measurer: PayloadMeasurer, settings: Settings
) -> Boundary:
    spec = captured.spec
    is_closed = spanned["end_ns"] is not None
    contract = settings.contract_for(spec.agent, spec.contract)
    is_followed = captured.is_followed
    if is_followed or _has_terms(contract):
        # The first model call, or an adapter, may have made it so since `measure_ahead`.
        captured.measured = tuple([each for each in captured.measured if each[2].has_data])
    taken, argument = captured.briefing, captured.argument
    briefing = _measured(captured, taken, argument, measurer)
    status = captured.status if is_closed else "unfinished"
    result = _result(captured, measurer) if is_closed else None
    # Keep an open boundary's measurements, since it is spooled again when it ends.
    captured.measured = () if is_closed else ((taken, argument, briefing),)

    required, kept = contract.requires or (), contract.keeps or ()
    missing = _missing(captured, required, briefing) if required else ()
    lost = _lost(captured, kept, briefing, result) if kept and status == "ok" else ()
    extras = _extras(captured, measurer) if captured.extras or captured.discards else {}
    known = dict(captured.facts)
    if contract.returns and result and _is_typed(captured):
        known[attr.TYPED] = True
    if invocation := os.environ.get(INVOCATION_VARIABLE):
        known[attr.INVOCATION] = invocation
    boundary = Boundary(
        **spanned,
        kind=captured.kind,
        sender=captured.sender,
        agent=spec.agent,
        status=status,
        framework=captured.framework,
        source=spec.source,
        briefing=_as_briefing(briefing),
        result=result.payload if result else None,
        extras=extras,
        discards=tuple([discard for discard, _ in captured.discards]),
        offered_tokens=extras[attr.OFFERED].tokens if attr.OFFERED in extras else None,
        delivered_tokens=None if captured.delivered is None else measurer.count(captured.delivered),
        error_type=captured.error_type,
        error=measurer.message(captured.error) if captured.error else None,
        contract=spec.contract,
        checked=_checked(required, kept),
        missing=missing,
        lost=lost,
        facts=known,
    )
    if is_closed and is_followed:
        captured.on_measured(boundary, briefing.data, result and result.data)
    if boundary.is_over_budget(contract, settings.budget_for(contract)):
        known[attr.OVER_BUDGET] = True  # `known` is `boundary.facts`, and is not yet shared.
    return boundary


def _missing(captured: Captured, required: tuple[str, ...], briefing: Measured) -> tuple[str, ...]:
    from handspan.payloads.search.declared import missing_fields  # See `load_readers`.

    given = briefing.contents.only(captured.facts.get(attr.NODE_READS))
    return missing_fields(required, given, {*briefing.unseen, *captured.defaulted})


def _lost(
    captured: Captured, kept: tuple[str, ...], briefing: Measured, result: Measured | None
) -> tuple[str, ...]:
    from handspan.payloads.search.declared import lost_terms

    if result is None or result.payload.partial:
        return ()
    return lost_terms(kept, briefing.contents, result.contents, is_update=captured.kind == "node")


@functools.lru_cache(maxsize=256)
def _checked(required: tuple[str, ...], kept: tuple[str, ...]) -> tuple[str, ...]:
    return (*(f"requires:{name}" for name in required), *(f"keeps:{name}" for name in kept))


def _extras(captured: Captured, measurer: PayloadMeasurer) -> dict[str, Payload]:
    extras = {name: measurer.payload(thaw(taken)) for name, taken in list(captured.extras.items())}
    if captured.discards:
        extras[attr.DISCARDED] = measurer.payload({d.field: thaw(v) for d, v in captured.discards})
    return extras


def _is_typed(captured: Captured) -> bool:
    """Whether the result's class vouches for its type, though its JSON may not fit the schema."""
    declared = captured.spec.result_type
    if captured.pieces or captured.result is None or not holds_objects(captured.result):
        return False
    if is_instance(declared, type) and any(definer_of(declared, name) for name in _OF_RECORDS):
        return is_subclass(captured.result_class, declared)
    return not is_instance(declared, dict)


def _as_briefing(briefing: Measured) -> Payload:
    """Returns the briefing's payload, marked partial only if an unread object may hide an id.

    A client or a lock among the arguments hides nothing that rules look for.
    """
    payload = briefing.payload
    if payload.partial and not any(
        n == ANY_FIELD or is_identifier_name(n) for n in briefing.unseen
    ):
        return replace(payload, partial=False)
    return payload


def _result(captured: Captured, measurer: PayloadMeasurer) -> Measured | None:
    if not captured.pieces:
        taken = captured.result
        return None if taken is None else _measured(captured, taken, None, measurer)
    pieces: list[Any] = [thaw(piece) for piece in captured.pieces]
    if captured.result is not None and (returned := thaw(captured.result)) is not None:
        pieces.append(returned)
    # Text that is streamed is one text.
    result = measurer.measure("".join(pieces) if all(type(p) is str for p in pieces) else pieces)
    if not captured.skipped:
        return result
    tokens = round(result.payload.tokens * (1 + captured.skipped / len(pieces)))
    payload = replace(result.payload, tokens=tokens, estimated=True, partial=True)
    return replace(result, payload=payload)


@functools.lru_cache(maxsize=32)
def schema_facts(taken: Snapshot, *, keep_text: bool) -> dict[str, str]:
    """Returns span attributes from a snapshot of the answer's and the strict tools' schemas."""
    answer, tools = Plain(thaw(taken)).data
    known = {}
    if answer is not None:
        known[attr.SCHEMA] = schema_text(answer, keep_text=keep_text)
    if tools:
        known[attr.STRICT_TOOLS] = schema_text(tools, keep_text=keep_text, by_name=True)
    return known
