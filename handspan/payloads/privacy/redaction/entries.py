"""Entries, which hold a name in one member and its value in another.

`{"ParameterKey": "DBPassword", "ParameterValue": ...}`, `<add key="ApiKey" value="..."/>`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from handspan.payloads.names import name_words
from handspan.payloads.privacy.redaction.names import SHORT_STEM, STEM, Secrecy, secrecy

_NAMING = (
    *("name", "key", "variable", "var", "header", "field", "param", "parameter", "label"),
    *("setting", "option", "property", "attribute", "path", "id", "type"),
)
_HOLDING = ("value", "values", "val", "default")
# Values under these keys must also look like a secret, since a tool message has a name and a
# content too.
_MAYBE_HOLDING = ("content", "data", "text")
_FLAGS = ("sensitive", "secret", "secure", "secured", "masked")
_NAME = re.compile(r"[\w ./:-]{1,100}", re.ASCII)
_STEM = re.compile(f"{STEM}|{SHORT_STEM}")
_SECURE_TYPE = "securestring"

_ANY_NAMING = "|".join(_NAMING)
AFTER_NAME = (
    r"""\\*["'](?:[,})/>\r\n]| +(?:[a-z]+=|[/{}]|--)|\\+[rn])"""
    r"|</|, ?[a-z]+=| --[a-z]|(?:[\r\n]|\\+[rn])+ +[a-z]+:"
)
"""What follows an entry's secret name, also once it is written as JSON."""
CLUES = (rf'(?i:{_SECURE_TYPE}|(?:{"|".join(_FLAGS)})":true)',)
"""Prefilter patterns for the secrets that `AFTER_NAME` does not catch."""

_QUOTE = r"""\\{0,7}["']"""
_NAMED = re.compile(
    rf"(?:(?:{_ANY_NAMING})(?:{_QUOTE})? ?[:=>] ?|variable |--name )"
    rf"(?:{_QUOTE}(?P<quoted>[\w ./:-]{{2,100}}+)(?={_QUOTE})|(?P<bare>[\w./:-]{{2,100}}+))"
)
_HOLDER = re.compile(
    rf"(?:value|(?<![a-z])(?:val|default))(?:{_QUOTE})? {{0,20}}+[:=] ?|--value |<(?:value|string)>"
)
_ELEMENT_TEXT = re.compile(rf"{_QUOTE}>(?=[^<>\s]{{1,500}}+</)")
# Matches the end of an entry: of an object, element or call, a list's next item, or a blank line.
_EDGE = re.compile(r"[})]|/>|<(?!/|value>|string>)|(?:\n|\\n) {0,40}+(?:- |\n|\\n)")
_NEXT_NAME = re.compile(rf"(?:name|key)(?:{_QUOTE})? ?[:=]")
_OPENING = re.compile(r"[{(]|<\w|- ")
_ENTRY_CHARS = 300


def holders(entry: dict[str, Any]) -> dict[str, Secrecy]:
    """The members of an object that its other members declare to be secret."""
    if entry.get("kind") == "Secret":  # Kubernetes
        return dict.fromkeys(("data", "stringData"), Secrecy.ALWAYS)
    holding = [key for key in entry if key == "v" or _last_word(key) in _HOLDING]
    maybe = [key for key in _MAYBE_HOLDING if isinstance(entry.get(key), str)]
    if not holding and not maybe:
        return {}
    level = max(_declared(key, value) for key, value in entry.items())
    return dict.fromkeys(holding, level) | dict.fromkeys(maybe, min(level, Secrecy.IF_RANDOM))


def values_in(text: str, lowered: str) -> Iterator[tuple[int, Secrecy]]:
    """Where the value of each entry with a secret name starts."""
    for named in _NAMED.finditer(lowered):
        start, end = named.span(named.lastgroup or 0)
        if not (level := _of_name(text[start:end], is_type=named[0].startswith("type"))):
            continue
        holder = _ELEMENT_TEXT.match(lowered, end) or _holder_after(lowered, named)
        if holder := holder or _holder_before(lowered, named.start()):
            yield holder.end(), level


def _last_word(key: str) -> str:
    return ("", *name_words(key[-40:]))[-1]


def _declared(key: str, value: Any) -> Secrecy:
    if value is True and _last_word(key) in _FLAGS:
        return Secrecy.ALWAYS
    if isinstance(value, str) and (key in ("k", "n") or _last_word(key) in _NAMING):
        return (
            _of_name(value, is_type=_last_word(key) == "type")
            if _NAME.fullmatch(value)
            else Secrecy.NONE
        )
    return Secrecy.NONE


def _of_name(name: str, *, is_type: bool) -> Secrecy:
    if name.lower() == _SECURE_TYPE:
        return Secrecy.ALWAYS
    if not _STEM.search(name.lower()):
        return Secrecy.NONE  # Most are ids, which never repeat and are slow to read as words.
    # Such names are weak evidence: an "Oat cookie" is food, and "authorization" a payment type.
    is_vague = " " in name or (is_type and name.lower() not in ("password", "secret"))
    return min(secrecy(name), Secrecy.IF_NO_WORD if is_vague else Secrecy.ALWAYS)


def _holder_after(lowered: str, named: re.Match[str]) -> re.Match[str] | None:
    holder = _HOLDER.search(lowered, named.end(), named.end() + _ENTRY_CHARS)
    if not holder or _EDGE.search(between := lowered[named.end() : holder.end()]):
        return None
    # A second name starts another entry, but an entry has both a type and a name.
    return holder if named[0].startswith("type") or not _NEXT_NAME.search(between) else None


def _holder_before(lowered: str, at: int) -> re.Match[str] | None:
    before = list(_HOLDER.finditer(lowered, max(at - _ENTRY_CHARS, 0), at))
    between = lowered[before[-1].end() : at] if before else ""
    is_apart = _EDGE.search(between) or _OPENING.search(between) or _NEXT_NAME.search(between)
    return before[-1] if before and not is_apart else None
