"""Which fields say what a record is about: an order's id, an invoice's number."""

import re
from typing import Any

from handspan.model.contents import Contents, Field
from handspan.model.names import PLUMBING, is_identifier_name, name_words

_LOOKS_LIKE_ONE = re.compile(
    r"(?!ISO|RFC|SHA|AES|RSA|UTF|GPT|IEEE)[A-Z]{1,8}[-_]\d{4}[\w-]*"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_IN_TEXT = re.compile(
    r"(?<![A-Za-z0-9/=_%.-])(?!ISO|RFC|SHA|AES|RSA|UTF|GPT|IEEE)[A-Z]{1,8}[-_]\d{4,}[A-Za-z0-9-]*"
)
_ABOUT_AN_ID = PLUMBING | {"type", "kind", "token", "field", "column", "prefix", "format", "length"}
_API_PREFIXES = ("chatcmpl-", "msg_", "resp_", "call_", "toolu_", "fc_", "rs_", "run-", "lc_run")
_PLACEHOLDERS = frozenset(
    {"", "unknown", "n/a", "na", "none", "null", "missing", "not provided", "not found", "tbd"}
    | {"?", "-", "<unknown>", "not available", "not specified", "undefined"}
)


def is_identifier(name: str, value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int) or is_placeholder(value):
        return False
    if isinstance(value, str) and (len(value) > 128 or value[0] in "<[" or value.count(" ") > 1):
        return False
    if isinstance(value, str) and value.startswith(_API_PREFIXES):
        return False
    if is_identifier_name(name) or _leads_with_id(name):
        return True
    is_plumbing = not PLUMBING.isdisjoint(name_words(name))
    return isinstance(value, str) and not is_plumbing and bool(_LOOKS_LIKE_ONE.fullmatch(value))


def _leads_with_id(name: str) -> bool:
    """Portuguese and Spanish put it first, as in `id_pedido`."""
    words = name_words(name)
    return len(words) > 1 and words[0] == "id" and _ABOUT_AN_ID.isdisjoint(words)


def is_placeholder(value: Any) -> bool:
    """What stands in a field whose value is not known."""
    return value is None or (isinstance(value, str) and value.strip().lower() in _PLACEHOLDERS)


def identifiers_in(contents: Contents) -> list[Field]:
    if contents.hashed:
        return [f for f in contents.scalars if f.path and is_identifier_name(f.path[-1])]
    return [f for f in contents.scalars if f.path and is_identifier(f.path[-1], f.value)]


def identifiers_in_text(contents: Contents) -> list[str]:
    """Those that can be told by their form alone, such as `ORD-48213`, as written."""
    texts = (value for _, value in contents.scalars if isinstance(value, str))
    found = (m[0] for text in texts if "-" in text or "_" in text for m in _IN_TEXT.finditer(text))
    return [] if contents.hashed else list(dict.fromkeys(found))
