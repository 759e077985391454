"""Images, audio, bytes and long arrays of numbers. They are recorded by kind and size.

A model does not read them as text, so counting their characters as tokens would be wrong.
"""

from __future__ import annotations

import binascii
import re
from collections.abc import Sequence
from typing import Any

from handspan.payloads.privacy.redaction.prefilter import Prefilter, is_scanned_in_place

ENCODED_FROM_CHARS = 1024
FLOATS_FROM = 256
INTEGERS_FROM = 10_000
"""Integer lists from this length count as numeric arrays. Shorter ones may be ids to follow."""

_SAMPLES = 32
_DATA_URL = re.compile(r"data:([\w.+/-]{0,80})(?:;[\w=.-]{1,40}){0,3}?;base64,")
_EMBEDDED = re.compile(rf"{_DATA_URL.pattern}([A-Za-z0-9+/=]{{{ENCODED_FROM_CHARS},}}+)")
_URL_END = Prefilter(";base64,")
_BASE64 = re.compile(r"[A-Za-z0-9+/_=\r\n-]++")
_SIGNATURES = (
    (0, b"\x89PNG", "image/png"),
    (0, b"\xff\xd8\xff", "image/jpeg"),
    (0, b"GIF8", "image/gif"),
    (8, b"WEBP", "image/webp"),
    (8, b"WAVE", "audio/wav"),
    (0, b"ID3\x03", "audio/mpeg"),
    (0, b"ID3\x04", "audio/mpeg"),
    (0, b"OggS", "audio/ogg"),
    (0, b"fLaC", "audio/flac"),
    (0, b"%PDF-", "application/pdf"),
)


def kind_of(content: bytes | bytearray) -> str | None:
    return next((kind for at, mark, kind in _SIGNATURES if content.startswith(mark, at)), None)


def described(kind: str | None, size: int) -> str:
    return f"{kind}, {size} bytes" if kind else f"{size} bytes"


def encoded(text: str) -> str | None:
    """The kind and size of what `text` holds, if all of it is a data URL or base64.

    Only its two ends are read, and the rest is searched for a space.
    """
    if len(text) < ENCODED_FROM_CHARS or " " in text or not text.isascii():
        return None
    url = _DATA_URL.match(text)
    start = url.end() if url else 0
    head = text[start : start + ENCODED_FROM_CHARS]
    if not (_BASE64.fullmatch(head) and _BASE64.fullmatch(text[-ENCODED_FROM_CHARS // 2 :])):
        return None
    kind = (url[1] or "base64") if url else _kind_of_base64(head)
    size = (len(text) - start) * 3 // 4 - text.count("=", -2)
    return described(kind, size) if kind else None


def _kind_of_base64(head: str) -> str | None:
    try:
        kind = kind_of(binascii.a2b_base64(head[:16].replace("-", "+").replace("_", "/")))
    except binascii.Error:
        return None
    # Real base64 uses its whole alphabet. A list of ids or paths, one per line, uses only part.
    is_varied = len(used := set(head)) >= 64 and ({"+", "/"} <= used or "\n" not in used)
    return kind or ("base64" if is_varied else None)


def without_data_urls(text: str) -> str:
    """Replaces data URLs inside a text, such as Markdown images, with their kind and size."""
    if ";base64," not in text:
        return text
    return _EMBEDDED.sub(lambda url: f"<{described(url[1], len(url[2]) * 3 // 4)}>", text)


def may_be_in(text: str) -> bool:
    if len(text) < ENCODED_FROM_CHARS:
        return False
    has_url = _URL_END.catches(text) if is_scanned_in_place(text) else ";base64," in text
    return has_url or encoded(text) is not None


def is_numeric_array(items: Sequence[Any]) -> bool:
    """Whether `items` is a long list of numbers. Only a sample is checked, so it stays fast."""
    if len(items) < FLOATS_FROM:
        return False
    kinds = {id(type(item)) for item in (*items[:: len(items) // _SAMPLES], items[-1])}
    return kinds <= {id(int), id(float)} and (id(float) in kinds or len(items) >= INTEGERS_FROM)
