"""Checks for the value of one setting or decorator option.

Each takes the value and where it was given, and returns it in its proper type.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from handspan.config.contract_syntax import compiled_pattern
from handspan.config.server import Server, server_at
from handspan.model.errors import SettingsError
from handspan.model.records import Contract

Check = Callable[[Any, str], Any]
T = TypeVar("T")

_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)


def nearest(name: str, valid: Iterable[str]) -> str:
    import difflib

    return difflib.get_close_matches(name.lower(), list(valid), n=1, cutoff=0)[0]


def known(name: str, table: Mapping[str, T], where: str) -> T:
    if name not in table:
        raise SettingsError(f"{where} is not a setting. Did you mean {nearest(name, table)}?")
    return table[name]


def _refuse(where: str, wanted: str, value: Any) -> SettingsError:
    return SettingsError(f"{where} must be {wanted}, not {value!r}.")


def text(value: Any, where: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise _refuse(where, "text", value)
    return value


def role(value: Any, where: str) -> str:
    """Accepts any text as a role. `supervisor`, the one that rules know, may be in any case."""
    return "supervisor" if text(value, where).strip().lower() == "supervisor" else str(value)


def path(value: Any, where: str) -> Path:
    if not isinstance(value, str | os.PathLike) or not value or "\0" in str(value):
        raise _refuse(where, "a path", value)
    return Path(os.path.expanduser(value))  # noqa: PTH111 (Path's raises for an unknown user)


def store(value: Any, where: str) -> Path | Server:
    if isinstance(value, Server):
        return value
    if "clickhouse:" in repr(value) and not isinstance(value, str | os.PathLike):
        raise SettingsError(f"{where} must be text.")
    return server_at(str(value), where) or path(value, where)


def url(value: Any, where: str) -> str:
    if not isinstance(value, str) or not value.startswith(("http://", "https://")):
        raise _refuse(where, "an http:// or https:// address", value)
    return value


def positive(value: Any, where: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 0 < value < 2**62:
        raise _refuse(where, "a whole number above 0", value)
    return value


def count(value: Any, where: str) -> int:
    """Like `positive`, from a variable too."""
    return positive(int(value) if isinstance(value, str) and value.isdecimal() else value, where)


def switch(value: Any, where: str) -> bool:
    if (state := _SWITCH.get(str(value).lower())) is None:
        raise _refuse(where, "true or false", value)
    return state


def choice(*allowed: str) -> Check:
    def check(value: Any, where: str) -> str:
        if (chosen := str(value).lower()) not in allowed:
            raise _refuse(where, " or ".join(f'"{option}"' for option in allowed), value)
        return chosen

    return check


def names(value: Any, where: str) -> tuple[str, ...]:
    """A list of names. One name alone is a list of one, not a list of letters."""
    listed = tuple(value) if isinstance(value, list | tuple | set | frozenset) else (value,)
    if not all(isinstance(name, str) and name.strip() for name in listed):
        raise _refuse(where, "a list of names", value)
    return tuple(dict.fromkeys(listed))


def terms(value: Any, where: str) -> tuple[str, ...]:
    """Names, patterns and constraints."""
    listed = names(value, where)
    for term in listed:
        try:
            compiled_pattern(term)
        except ValueError as error:
            raise SettingsError(f"{where}: {term} is not a valid pattern: {error}.") from None
    return listed


def schema(value: Any, where: str) -> str:
    import json

    if not isinstance(value, Mapping):
        raise _refuse(where, "a JSON Schema", value)
    return json.dumps(dict(value), separators=(",", ":"), default=str)


_CONTRACT: dict[str, Check] = {
    "budget": positive,
    "requires": terms,
    "keeps": terms,
    "returns": schema,
    "final": switch,
    "role": role,
    "ignore": names,
}


def contract(table: Any, where: str) -> Contract:
    if not isinstance(table, Mapping):
        raise _refuse(where, "a table", table)
    return Contract(
        **{
            name: known(name, _CONTRACT, f"{where}.{name}")(value, f"{where}.{name}")
            for name, value in table.items()
            if value is not None
        }
    )


def agents(table: Any, where: str) -> dict[str, Contract]:
    if not isinstance(table, Mapping):
        raise _refuse(where, "a table of agents", table)
    return {name: contract(declared, f"{where}.{name}") for name, declared in table.items()}


def thresholds(table: Any, where: str) -> dict[str, int]:
    if not isinstance(table, Mapping):
        raise _refuse(where, "a table of rules", table)
    return {rule: positive(value, f"{where}.{rule}") for rule, value in table.items()}
