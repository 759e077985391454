"""The `prices` setting: what the user pays for a model, in place of its list price."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from handspan.config import options
from handspan.model.errors import SettingsError

_DEAREST = 10**6
_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d\Z")
_BEDROCK = re.compile(r"\A(?:[a-z-]{1,20}\.){1,2}([a-z].*)-v\d{1,2}(?::\d{1,2})?\Z")
# Each kind of token that may be left out, with the kind whose price it then has.
_FALLS_BACK_ON = {
    "cache_read": "input",
    "cache_write": "input",
    "cache_write_1h": "cache_write",
    "input_audio": "input",
    "output_audio": "output",
}


class Rates(NamedTuple):
    """Dollars for a million tokens of each kind."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    input_audio: float
    output_audio: float

    @classmethod
    def of(cls, given: Mapping[str, float]) -> Rates:
        """Fills in the kinds that have no price of their own."""
        rates = {"input": 0.0, "output": 0.0, **given}
        for kind, wider in _FALLS_BACK_ON.items():
            rates.setdefault(kind, rates[wider])
        return cls(**rates)


class OwnPrice(NamedTuple):
    model: str
    """A name or a glob, in lower case, as `provider` is."""
    provider: str | None
    rates: Rates


def own_rates(
    table: Sequence[OwnPrice], models: Iterable[Any], providers: Iterable[Any]
) -> Rates | None:
    """Returns the rates of the first entry that fits one of a call's names and its provider.

    A name also fits without its date, a router's prefix such as `openai/`, or Bedrock's additions.
    """
    names = {model.lower() for model in models if isinstance(model, str)}
    names |= {name.rpartition("/")[2] for name in names}
    names |= {_BEDROCK.sub(r"\1", name) for name in names}
    names |= {undated(name) for name in names}
    sellers = [provider.lower() for provider in providers if isinstance(provider, str)]
    for model, provider, rates in table:
        if _fits(names, model) and (provider is None or _fits(sellers, provider)):
            return rates
    return None


def undated(model: str) -> str:
    return _DATE.sub("", model)


def _fits(names: Iterable[str], glob: str) -> bool:
    # The first test is for a name with brackets, such as `claude-opus-4-6[1m]`.
    return any(name == glob or fnmatchcase(name, glob) for name in names)


def _dollars(value: Any, where: str) -> float:
    if type(value) not in (int, float) or not 0 <= value <= _DEAREST:
        raise SettingsError(
            f"{where} must be the dollars for a million tokens, such as 2.5, not {value!r}."
        )
    return float(value)


_CHECKS: dict[str, options.Check] = {
    "model": options.text,
    "provider": options.text,
    **dict.fromkeys(Rates._fields, _dollars),
}


def own_prices(value: Any, where: str) -> tuple[OwnPrice, ...]:
    """Checks the setting."""
    if not isinstance(value, list) or not all(isinstance(entry, Mapping) for entry in value):
        raise SettingsError(
            f"{where} must be a list of tables.",
            "Begin each with [[prices]], or in pyproject.toml with [[tool.handspan.prices]].",
        )
    return tuple(_entry(entry, f"{where}[{at}]") for at, entry in enumerate(value, 1))


def _entry(table: Mapping[str, Any], where: str) -> OwnPrice:
    # No name is suggested, since the nearest in spelling may be another kind of token.
    if unknown := [key for key in table if key not in _CHECKS]:
        raise SettingsError(
            f"{where}.{unknown[0]} is not a setting.", f"An entry may have {', '.join(_CHECKS)}."
        )
    given = {key: _CHECKS[key](value, f"{where}.{key}") for key, value in table.items()}
    if missing := [key for key in ("model", "input", "output") if key not in given]:
        raise SettingsError(
            f"{where} lacks {' and '.join(missing)}.",
            "Give a model's name, and the dollars for a million tokens of input and of output.",
        )
    model, provider = (given.pop(key, "").strip().lower() for key in ("model", "provider"))
    return OwnPrice(model, provider or None, Rates.of(given))
