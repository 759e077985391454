"""Secrets in a text that are known by the name before them: `password=...`, `"api_key": "..."`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from handspan.payloads.privacy.redaction import entries
from handspan.payloads.privacy.redaction.colours import TextRange
from handspan.payloads.privacy.redaction.names import (
    SHORT_CLUE,
    SHORT_STEM,
    STEM,
    Secrecy,
    announced,
    secrecy,
)

_GAP = r"""(?:[\\"'\[\]*`)? \t]|\\t)*"""
AFTER_NAME = (
    rf"[_.-]*(?:{_GAP}(?:[:=]|%3D|\|\||\?\?|or {_GAP}[\x22']|\.unwrap_or)"
    r"|>[^< ]+</| [a-z:]+=\\*[\x22']"
    r"|\\*[\x22'],(?:\s|\\+[nrt])*(?:default ?= ?)?b?\\*[\x22']| (?:as )?(?:string|text) :?=)"
)
"""The pattern for what follows a secret's name, in plain text or escaped as JSON."""
CLUES = (
    rf"(?i:(?:--|#define |(?-i:ENV ))[a-z0-9_.-]*(?:{STEM}|{SHORT_CLUE})[a-z0-9_.-]* "
    r"|password is [^ ]*[0-9])",
)
"""Prefilter patterns for the secrets that `AFTER_NAME` does not catch."""

_QUOTE = r"""(?:\\{0,7}["'])"""
_WRAPPER = r"(?:[br@]|(?i:SecretStr|SecretBytes|Field|String::from)\((?:default=)?)"
_TYPE = r"(?:&(?:'static )?)?[\w.]{1,40}+(?:[\[<][^=:\n]{0,40}[\]>])?\??(?: ?\| ?\w{1,20}+){0,3}"
_LINK = re.compile(
    rf"(?P<word>(?:{STEM}|{SHORT_STEM})[a-z0-9_.-]{{0,40}}+)(?:"
    rf"(?P<typed>(?:\??: ?(?:{_TYPE} |str|string)| (?:as )?(?:string|text) :?|\[\d{{0,4}}\] ?)= ?"
    rf"(?={_WRAPPER}?{_QUOTE}))"
    rf"|(?P<defaulted>{_QUOTE}?[\])]?(?: ?(?:\|\|=?|\?\?=?|\?:| or) ?|\.unwrap_or\()(?={_QUOTE}))"
    rf"|(?P<assigned>(?P<closed>{_QUOTE})?[\]*`\\]{{0,2}}[ \t]{{0,40}}+"
    r"(?:=>(?= ?[\"'])|:[=-]|=(?!=)|:(?!:)(?:\*\*(?= ))?|%3d)[ \t]{0,40}+)"
    rf"|(?P<listed>{_QUOTE},(?:\s|\\n){{0,40}}+(?:default ?= ?)?(?=b?{_QUOTE}))"
    r"|(?P<tagged>>)|(?P<said>(?<=password) is )"
    r"|(?P<attributed> [a-z:]{1,40}+=\\{0,7}[\"'][^<>\n]{0,200}+>(?=[^<>\s]{1,500}+</))"
    r"|(?P<flagged> ))"
)
# Matches a name in reversed text. It stops at an escape such as `\n` or `%26`, and takes both words
# of `API key`.
_NAME_BACKWARDS = re.compile(
    r"(?i:yek (?:ipa|terces|etavirp|ssecca))|(?:(?![nrt]\\|[0-9A-F]{2}%)[A-Za-z0-9_.-])*"
)
_NAME_CHARS = 80
# A call that takes a setting's name and then its value or its default, as `getenv` does.
_SETTING_CALL = re.compile(
    r"(?i:env|get|set|put|fetch|default|define|property|config|setting|var|variable)"
    rf"\w{{0,12}}\((?:\s|\\n){{0,40}}+{_QUOTE}\Z"
)
# JSON in a string in JSON has more backslashes before its quotes at each level.
_QUOTED = re.compile(
    _WRAPPER + r"""?(?:"((?:[^"\\\n]|\\.)++)"|'((?:[^'\\\n]|\\.)++)'|'([^'\n]++)'"""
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
_COLLECTIONS = ("cookie", "cookies", "credential", "credentials", "creds", "keys", "secrets")
_NO_VALUE = re.compile(r"[\s,:{}\[\]()]+|Basic |Bearer ")
_DESCRIPTION = re.compile(r"[-$]|\D*+$|\d++(?:[-+]|\.?$)|(?i:base64|sha|md5|utf|aes|argon|pbkdf)")


def assigned_secrets(text: str) -> Iterator[TextRange]:
    """Yields the start and end of each secret that follows its name. The ranges may overlap."""
    # `re` is several times slower at ignoring case, and `lower` alone may change the length.
    lowered = text.encode("ascii", "replace").lower().decode()
    done = 0
    while link := _LINK.search(lowered, done):
        done = end = link.end("word")
        name = _name_before(text, end)
        if level := _secrecy(text, name, link):
            for start, end in _values(text, name, link):
                if level.hides(text[start:end]):
                    yield start, end
                    done = end
    done = 0
    for at, level in entries.values_in(text, lowered):
        if at >= done and (value := _entry_value(text, at)):
            done = value[1]
            if level.hides(text[value[0] : done]):
                yield value


def reads_as_words(value: str) -> bool:
    """Whether a value looks like ordinary words. It is asked where no `=` or `:` marks a value."""
    return bool(_DESCRIPTION.match(value))


def _name_before(text: str, end: int) -> str:
    found = _NAME_BACKWARDS.match(text[max(end - _NAME_CHARS, 0) : end][::-1])
    name = found[0][::-1] if found else ""
    # In `\token`, the `\t` was taken for an escape.
    return f"t{name}" if name.startswith("oken") else name


def _secrecy(text: str, name: str, link: re.Match[str]) -> Secrecy:
    """Returns how surely `name` marks a secret, given the separator `link` that follows it.

    Some separators count only in context, such as a space after `--password`.
    """
    if not (level := secrecy(name)):
        return level
    start = link.end("word") - len(name)
    before = text[max(start - _NAME_CHARS, 0) : start]
    match link.lastgroup:
        case "flagged" if not (name.startswith("--") or before.endswith(("#define ", "ENV "))):
            return Secrecy.NONE
        case "attributed" if not before.endswith(("<", ":")):
            return Secrecy.NONE
        case "listed" if not _SETTING_CALL.search(before):
            value = _QUOTED.match(text, link.end())
            is_word = not value or reads_as_words(value[value.lastindex or 0])
            return Secrecy.NONE if is_word else announced(name)
        case "defaulted" if link["defaulted"].strip("\\\"' ") == "or":
            # `or` also occurs in prose (type "password" or "help"), so plain words are not hidden.
            return min(level, Secrecy.IF_NO_WORD)
    return level


def _entry_value(text: str, at: int) -> TextRange | None:
    if quoted := _QUOTED.match(text, at):
        return quoted.span(quoted.lastindex or 0)
    bare = _BARE.match(text, at)
    return None if not bare or bare[1].lower() in _LITERALS_AND_TYPES else _whole(text, bare)


def _whole(text: str, bare: re.Match[str]) -> TextRange:
    return bare.start(1), (_REST.match(text, bare.end()) or bare).end()


def _values(text: str, name: str, link: re.Match[str]) -> list[TextRange]:
    kind, at = link.lastgroup, link.end()
    if kind in ("tagged", "attributed"):
        return [found.span(1)] if (found := _TAGGED.match(text, at)) else []
    if quoted := _QUOTED.match(text, at):
        group = quoted.lastindex or 0
        if _NO_VALUE.fullmatch(quoted[group]):
            return []  # As in ["Password:", "Name:"], or in "Bearer " + token.
        is_vague = kind == "said" and reads_as_words(quoted[group])
        return [] if is_vague else [quoted.span(group)]
    if link["closed"] and (container := _CONTAINER.match(text, at)):
        return _members(text, *container.span())
    if found := _header(text, name.lower(), at):
        return [found.span(1)]
    if (bare := _BARE.match(text, at)) and not _reads_as_code_or_prose(name, link, bare):
        return [_whole(text, bare)]
    return []


def _header(text: str, name: str, at: int) -> re.Match[str] | None:
    if name.endswith(("cookie", "cookies")):
        return _COOKIES.match(text, at)
    found = _SCHEME.match(text, at) if name.endswith(("authorization", "auth")) else None
    is_word = found and len(found[1]) < 16 and found[1].rstrip(".").isalpha() and found[1].islower()
    return None if is_word else found


def _members(text: str, start: int, end: int) -> list[TextRange]:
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
    if name.lower().endswith(_COLLECTIONS):
        return True  # As in cookies=jar.
    is_setting = link[0].endswith(("=", "%3d", ":-")) and not link[kind or 0][0].isspace()
    return not (is_setting or "pass" in name.lower())
