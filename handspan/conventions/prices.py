"""What a model call cost: at the user's own prices, as its tracer said, or at the list price."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from handspan.config.own_prices import OwnPrice, Rates, own_rates, undated
from handspan.conventions.list_prices import Prices, Route, list_prices
from handspan.model import attributes as attr
from handspan.model.records import ModelCall
from handspan.model.usage import Usage

_OWN = {kind: f"{attr.OWN_PRICE}.{kind}" for kind in Rates._fields}
_LARGEST_AMOUNT = 10**12


def cost_usd(
    model: str | None,
    *,
    input_tokens: int | None,
    output_tokens: int | None,
    cached_tokens: int | None = None,
    cache_write_tokens: int | None = None,
    at_ns: int,
) -> float | None:
    """The price in the maker's list, or None when the model or usage is unknown."""
    usage = Usage(input_tokens, output_tokens, cached_tokens, cache_write_tokens)
    return _cost(usage, list_prices((model,), Route(), at_ns) if model else None)


def own_price_facts(
    table: Sequence[OwnPrice], model: str | None, provider: str | None, facts: Mapping[str, Any]
) -> dict[str, float]:
    """Returns the attributes that put a call at the user's own prices, if any fit it.

    They travel with the call, so that a process without the settings prices it in the same way.
    """
    if not table:
        return {}
    rates = own_rates(table, _names(model, facts), (provider, facts.get(attr.SERVER)))
    return dict(zip(_OWN.values(), rates, strict=True)) if rates else {}


def priced(call: ModelCall, table: Sequence[OwnPrice] = ()) -> ModelCall:
    """Returns the call with its cost, at the prices in `table` if one fits."""
    if own := own_price_facts(table, call.model, call.provider, call.facts):
        call = replace(call, facts={**call.facts, **own})
    return replace(call, cost_usd=cost_of(call))


def cost_of(call: ModelCall) -> float | None:
    """Returns the cost of all of a call's passes, or None if that of one is unknown."""
    reported = amount(call.facts.get(attr.REPORTED_COST))
    if reported and _OWN["input"] not in call.facts:
        return reported
    if call.input_tokens is None or call.output_tokens is None:
        return None
    usage, prices = Usage.of(call), prices_of(call)
    total = _cost(usage, prices)
    for model, extra in usage.extra:
        answered_by = map(undated, _names(call.model, call.facts)[:1])
        is_own = not model or undated(model) in answered_by
        more = _cost(
            extra, prices if is_own else list_prices((model,), _route(call), call.start_ns)
        )
        total = None if total is None or more is None else round(total + more, 12)
    return total


def prices_of(call: ModelCall) -> Prices | None:
    """Returns the prices of the model that answered, or else of the one that was asked for."""
    if _OWN["input"] in call.facts:
        own = {kind: amount(call.facts.get(name)) for kind, name in _OWN.items()}
        return None if None in own.values() else Prices(own)
    names = _names(call.model, call.facts)
    return list_prices(names, _route(call), call.start_ns) if names else None


def amount(value: Any) -> float | None:
    """Returns the value as dollars, or None if it cannot be that."""
    return float(value) if type(value) in (int, float) and 0 <= value < _LARGEST_AMOUNT else None


def _names(model: str | None, facts: Mapping[str, Any]) -> tuple[str, ...]:
    names = (facts.get(attr.RESPONSE_MODEL), model, facts.get(attr.ASKED_MODEL))
    return tuple(name for name in names if name and isinstance(name, str))


def _route(call: ModelCall) -> Route:
    host, port = call.facts.get(attr.SERVER), call.facts.get(attr.SERVER_PORT)
    return Route(
        call.provider,
        host if host and type(host) is str else None,
        port if type(port) is int else None,
    )


def _cost(usage: Usage, prices: Prices | None) -> float | None:
    # genai-prices checks its whole table at each call, which takes longer than tracing the call.
    # So it finds the prices, and a test holds this sum to its own for every model.
    if prices is None or usage.input is None or usage.output is None:
        return None
    cached, written = usage.cached or 0, usage.cache_write or 0
    fresh = usage.input - cached - written
    if min(fresh, cached, written, usage.output) < 0:
        return None
    for_an_hour = min(usage.cache_write_1h or 0, written)
    heard, said = min(usage.input_audio or 0, fresh), min(usage.output_audio or 0, usage.output)
    rates = prices.rates(usage.input)
    cost = (
        (fresh - heard) * rates.input
        + heard * rates.input_audio
        + cached * rates.cache_read
        + (written - for_an_hour) * rates.cache_write
        + for_an_hour * rates.cache_write_1h
        + (usage.output - said) * rates.output
        + said * rates.output_audio
    )
    return round(cost / 1e6 + prices.per_request, 12)
