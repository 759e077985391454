"""Whose price list a model call falls under, and what genai-prices says that this list asks."""

from __future__ import annotations

import functools
import ipaddress
import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from handspan.config.own_prices import Rates

_MINUTE_NS = 60 * 10**9
# Models whose weights are not published. Whoever serves one pays its maker for it.
_CLOSED = re.compile(r"claude|gemini|grok|(?:\A|[/.:])(?:gpt-(?!oss)|chatgpt|codex|nova-|o\d)")
# Many servers speak the APIs of these two, so as a provider they may only name the client.
_CLIENTS = ("openai", "anthropic")
_RUN_LOCALLY = re.compile(r"ollama|lm[-_ ]?studio|llama[-_.]?(?:cpp|file)|vllm|transformers|mlx")
_BEDROCK_ID = re.compile(r"[a-z-]+\.[a-z]")
_LOCAL_PORTS = (11434, 1234)
"""Those of Ollama and LM Studio. On any other, a local server may be a gateway to a paid one."""
_LOCAL_ENDINGS = (".localhost", ".local", ".internal", ".svc")


class Route(NamedTuple):
    """Where a call went."""

    provider: str | None = None
    host: str | None = None
    port: int | None = None


class Prices:
    """One model's prices, which may rise with the size of the input."""

    def __init__(self, rates: dict[str, Any], per_request: float = 0.0) -> None:
        self.per_request = per_request
        self._given = rates
        is_flat = not any(hasattr(price, "tiers") for price in rates.values())
        self._flat = self._at(0) if is_flat else None

    def rates(self, input_tokens: int) -> Rates:
        return self._flat or self._at(input_tokens)

    def _at(self, input_tokens: int) -> Rates:
        return Rates.of({kind: _rate(p, input_tokens) for kind, p in self._given.items()})


_FREE = Prices({})


def _rate(price: Any, input_tokens: int) -> float:
    """A long input moves every token of the call to a higher tier."""
    if hasattr(price, "tiers"):
        reached = (tier.price for tier in reversed(price.tiers) if input_tokens > tier.start)
        price = next(reached, price.base)
    return float(price)


@functools.cache
def load_prices() -> None:
    """Imports all that pricing needs, so that another thread can price without importing.

    Until one call has returned, each thread does the whole of it, and so waits on Python's import
    locks for any thread that is ahead.
    """
    import genai_prices

    # genai-prices imports its table and its arithmetic only when it first prices a call.
    genai_prices.calc_price(genai_prices.Usage(input_tokens=0, output_tokens=0), "gpt-4o")


def list_prices(models: tuple[str, ...], route: Route, at_ns: int) -> Prices | None:
    """Returns the prices at that time. `models` are one model's names, the one that answered first.

    They vary by date, and some by time of day.
    """
    if (model := _listed(models, route)) is None:
        return None
    return _FREE if model is _FREE else _prices_at(models, route, at_ns // _MINUTE_NS)


@functools.lru_cache(maxsize=1024)
def _prices_at(models: tuple[str, ...], route: Route, minute: int) -> Prices:
    listed = _listed(models, route).get_prices(datetime.fromtimestamp(minute * 60, UTC))
    rates = ((kind, getattr(listed, f"{kind}_mtok")) for kind in Rates._fields)
    per_request = float(listed.requests_kcount or 0) / 1000
    return Prices({kind: rate for kind, rate in rates if rate is not None}, per_request)


@functools.lru_cache(maxsize=1024)
def _listed(models: tuple[str, ...], route: Route) -> Any:
    """Returns genai-prices' entry for the model, `_FREE`, or None."""
    names, provider, host = [m.lower() for m in models], (route.provider or "").lower(), route.host
    closed = [name for name in names if _CLOSED.search(name)]
    # LiteLLM's names begin with the provider. Other prefixes name the model's maker.
    prefix = next((name.partition("/")[0] for name in reversed(names) if "/" in name), "")
    is_local = host is not None and _is_local(host)
    if not closed and not any(name.endswith("cloud") for name in names):
        is_named = _RUN_LOCALLY.search(provider) or _RUN_LOCALLY.search(prefix)
        if (is_named and (is_local or not host)) or (is_local and route.port in _LOCAL_PORTS):
            return _FREE
    seller = _seller_at(host) or (None if _is_a_client(provider) else _seller_named(provider))
    if seller is None and not host and prefix not in _CLIENTS:
        seller = _seller_named(prefix) if prefix else None
    if seller is not None:
        # Only the request has the region of a Bedrock model, on which its price depends.
        for name in _with_short_forms(names[::-1] if seller.id == "aws" else names):
            if model := seller.find_model(name, all_providers=_snapshot().providers):
                return model
    # An open model's price at its maker says nothing of what another server asks for it.
    names = closed if seller is not None or host is not None else names
    found = (_at_its_maker(name, provider) for name in _with_short_forms(names))
    return next(filter(None, found), None)


def _with_short_forms(names: list[str]) -> list[str]:
    """Returns the names, then each without its first prefix, and then without any."""
    rests = [name.partition("/")[2] or name for name in names]
    return [*dict.fromkeys((*names, *rests, *(name.rpartition("/")[2] for name in names)))]


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.lower().endswith(_LOCAL_ENDINGS)


def _is_a_client(provider: str) -> bool:
    return not provider or (provider.partition(".")[0] in _CLIENTS and "vertex" not in provider)


def _snapshot() -> Any:
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


def _seller_at(host: str | None) -> Any:
    try:
        return _snapshot().find_provider(None, None, f"https://{host.lower()}/") if host else None
    except LookupError:
        return None


def _seller_named(provider: str) -> Any:
    from genai_prices.data_snapshot import find_provider_by_id

    # genai-prices would take `azure.ai.openai` for OpenAI, and `anthropic.vertex` for Anthropic.
    cloud = next((cloud for cloud in ("azure", "vertex") if cloud in provider), provider)
    spellings = (cloud, cloud.replace("_", "-"), re.split(r"[._]", cloud)[0])
    found = (find_provider_by_id(_snapshot().providers, name) for name in spellings)
    return next(filter(None, found), None)


def _at_its_maker(name: str, provider: str) -> Any:
    """Returns the entry of the model's maker, or else of Bedrock or of the client's own vendor."""
    sellers = _snapshot().providers
    tried = [s for s in sellers if s.model_match is not None and s.model_match.is_match(name)][:1]
    if _BEDROCK_ID.match(name):
        tried.append(_seller_named("aws"))
    if provider in _CLIENTS:
        tried.append(_seller_named(provider))
    found = (seller.find_model(name, all_providers=sellers) for seller in filter(None, tried))
    return next(filter(None, found), None)
