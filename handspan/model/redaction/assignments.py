"""Secrets in a text that are known by the name before them: `password=...`, `"api_key": "..."`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from handspan.model.redaction.names import (
    BREAK,
    ENDING,
    LAST_WORD,
    announces_secret,
    is_secret_name,
)

Stretch = tuple[int, int]

_GAP = r"""(?:[\\"'\]*` \t]|\\t)*"""
CLUES = (
    rf"(?i:{ENDING}(?:{_GAP}(?:[:=]|%3D)|{BREAK}(?:\x22|value{_GAP}):|>[^< ]+</))",
    rf"(?i:(?:-[a-z_]*{ENDING}|authorization|cookie)\\*[\x22'], ?b?\\*[\x22'])",
    rf"(?i:--[a-z0-9_-]*{ENDING} |password is [^ ]*[0-9])",
)
"""One of these occurs wherever such a secret does, also once its text is written as JSON."""

_QUOTE = r"""(?:\\{0,7}["'])"""
_LINK = re.compile(
    rf"(?P<word>{LAST_WORD})(?:"
    rf"(?P<assigned>(?P<closed>{_QUOTE})?[\]*`\\]{{0,2}}(?:: str)?[ \t]{{0,40}}+"
    r"(?:=>(?= ?[\"'])|:=|=(?!=)|:(?:\*\*(?= ))?|%3d)[ \t]{0,40}+)"
    rf"|(?P<valued>(?:{_QUOTE},?|(?! ))(?:\s|\\{{1,4}}[rn]){{1,40}}+{_QUOTE}?value{_QUOTE}?: ?"
    rf"|{_QUOTE},{_QUOTE}value{_QUOTE}:)"
    rf"|(?P<listed>{_QUOTE}, ?(?=b?{_QUOTE}))"
    r"|(?P<tagged>>)|(?P<said>(?<=password) is )|(?P<flagged> ))"
)
# It stops at an escape such as `\n` or `%26`, and takes both words of `API key`.
_NAME_BACKWARDS = re.compile(
    r"(?i:yek (?:ipa|terces|etavirp|ssecca))|(?:(?![nrt]\\|[0-9A-F]{2}%)[A-Za-z0-9_-])*"
)
_NAME_CHARS = 40
# JSON in a string in JSON has more backslashes before its quotes at each level.
_QUOTED = re.compile(
    r"""(?:b|SecretStr\()?(?:"((?:[^"\\\n]|\\.)++)"|'((?:[^'\\\n]|\\.)++)'|'([^'\n]++)'"""
    r"""|\\"((?:[^"\\\n]|\\\\\\.|\\[^"\n])++)\\"|\\{3}"([^"\\\n]++)\\{3}"|\\{7}"([^"\\\n]++)\\"""
    r"""|\\'([^'\\\n]++)\\'|`([^`\s]++)`)"""
)
_PLAIN = r"""[^\s"'\\,;&()<>\[\]{}]"""
_BARE = re.compile(rf"{_QUOTE}?({_PLAIN}{{4,500}}+)(?![(\[])")
_REST = re.compile(f"{_PLAIN}*")
_TAGGED = re.compile(r"([^<>\s\[][^<>\s]*+)</")
_SCHEME = re.compile(
    r"(?i:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|ssws) ([\w.~+/=:-]{8,})", re.ASCII
)
_COOKIE = r"""[\w.%-]{1,100}+(?:=(?:"[^"\s]*+"|[^\s;"'\\]*+))"""
_COOKIES = re.compile(rf"({_COOKIE}(?:; ?{_COOKIE})*+)", re.ASCII)
_CONTAINER = re.compile(r"[\[{][^\[\]{}]++[\]}]")
_MEMBER = re.compile(r"""["']([^"'\\]*+)\\*+["'](\s*:)?""")
_CODE_OR_WORD = re.compile(r"[A-Za-z_.$*`]+|\d{1,5}\.?")
_LITERALS_AND_TYPES = (
    "true",
    "false",
    "null",
    "none",
    "string",
    "number",
    "boolean",
    "array",
    "object",
)
_NO_VALUE = re.compile(r"[\s,:{}\[\]()]+|Basic |Bearer ")
_DESCRIPTION = re.compile(r"[-$]|\D*+$|\d++(?:[-+]|\.?$)|(?i:base64|sha|md5|utf|aes|argon|pbkdf)")


def assigned_secrets(text: str) -> Iterator[Stretch]:
    """Where each starts and ends, in order."""
    # `re` is several times slower at ignoring case, and `lower` alone may change the length.
    lowered = text.encode("ascii", "replace").lower().decode()
    done = 0
    while link := _LINK.search(lowered, done):
        done = end = link.end("word")
        name = _name_before(text, end)
        if is_secret_name(name):
            for stretch in _values(text, name, link):
                yield stretch
                done = stretch[1]


def reads_as_words(value: str) -> bool:
    """Where no `=` or `:` says that a value follows, only one with digits in it counts."""
    return bool(_DESCRIPTION.match(value))


def _name_before(text: str, end: int) -> str:
    found = _NAME_BACKWARDS.match(text[max(end - _NAME_CHARS, 0) : end][::-1])
    name = found[0][::-1] if found else ""
    return f"t{name}" if name == "oken" else name  # After a backslash that is no escape.


def _values(text: str, name: str, link: re.Match[str]) -> list[Stretch]:
    kind, at = link.lastgroup, link.end()
    if kind == "tagged":
        return [found.span(1)] if (found := _TAGGED.match(text, at)) else []
    if (kind == "flagged" and not name.startswith("--")) or (
        kind == "listed" and not announces_secret(name)
    ):
        return []
    if quoted := _QUOTED.match(text, at):
        group = quoted.lastindex or 0
        if _NO_VALUE.fullmatch(quoted[group]):
            return []  # As in ["Password:", "Name:"], or in "Bearer " + token.
        is_vague = kind in ("said", "listed") and reads_as_words(quoted[group])
        return [] if is_vague else [quoted.span(group)]
    if link["closed"] and (container := _CONTAINER.match(text, at)):
        return _members(text, *container.span())
    if found := _header(text, link["word"], at):
        return [found.span(1)]
    if (bare := _BARE.match(text, at)) and not _reads_as_code_or_prose(name, link, bare):
        rest = _REST.match(text, bare.end())
        return [(bare.start(1), (rest or bare).end())]
    return []


def _header(text: str, word: str, at: int) -> re.Match[str] | None:
    if word.startswith("cookie"):
        return _COOKIES.match(text, at)
    found = _SCHEME.match(text, at) if word == "authorization" else None
    is_word = found and len(found[1]) < 16 and found[1].rstrip(".").isalpha() and found[1].islower()
    return None if is_word else found


def _members(text: str, start: int, end: int) -> list[Stretch]:
    """The strings in a flat list or object, unless that is the field's schema."""
    members = list(_MEMBER.finditer(text, start, end))
    if any(member[2] and member[1] in ("type", "$ref") for member in members):
        return []
    return [member.span(1) for member in members if member[1] and not member[2]]


def _reads_as_code_or_prose(name: str, link: re.Match[str], bare: re.Match[str]) -> bool:
    """`token: str` and `the secret: patience` hide nothing; `DB_PASSWORD=swordfish` does."""
    value, kind = bare[1], link.lastgroup
    if kind in ("said", "flagged", "listed"):
        return reads_as_words(value)
    if not _CODE_OR_WORD.fullmatch(value):
        return False
    if value.lower() in _LITERALS_AND_TYPES or not value.strip("*"):
        return True
    if link["word"].startswith(("cookie", "credential", "keys")):
        return True  # As in cookies=jar.
    is_setting = link[0].endswith(("=", "%3d")) and not link["assigned"][0].isspace()
    return not (is_setting or kind == "valued" or "pass" in name.lower())
