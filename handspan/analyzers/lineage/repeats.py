"""Finding content that stands twice in one payload."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import pydantic_core

from handspan.payloads.names import FieldPath
from handspan.payloads.privacy.redaction import REDACTED
from handspan.payloads.search.values import unescaped

_SHARE = 5
_LEVELS = 6
_OPENINGS_TRIED = 8
_QUOTES_TRIED = 32
_TURN_CHARS = 12
_NUMBERING = re.compile(r"\s{0,8}(?:\d{1,6}[.)]|\[\d{1,6}\]) ")
_SENTENCE_GAP = re.compile(r"[.!?:。！？：](?:(?<=[.!?:]) |(?<![.!?:]))")


class Repeat(NamedTuple):
    path: FieldPath
    chars: int
    """Of the copies alone."""
    marks: frozenset[int]
    """By which the same content is known in another payload."""
    sample: Any
    first_path: FieldPath | None = None
    """Where the first copy stands, when that is another field."""


def repeats_in(
    data: Any, min_chars: int, read: set[int], *, across_fields: bool
) -> Iterator[Repeat]:
    """Pieces under `min_chars` are values that may well recur.

    `read` collects the marks of searched messages, so that a growing history is searched once.
    """
    texts: dict[str, FieldPath] = {}
    pending: list[tuple[FieldPath, Any, bool]] = [((), data, across_fields)]
    while pending:
        path, value, is_compared = pending.pop()
        if isinstance(value, dict) and len(path) < _LEVELS:
            pending += (((*path, k), v, is_compared) for k, v in reversed(value.items()))
            continue
        if isinstance(value, str) and len(value) >= min_chars:
            # Two secrets read the same once they are hidden.
            if is_compared and REDACTED not in value and texts.setdefault(value, path) != path:
                yield Repeat(path, len(value), frozenset({hash(value)}), value, texts[value])
            repeat = in_text(path, value, min_chars)
        elif isinstance(value, list) and any(map(is_message, value)):
            repeat = _in_chat(path, value) or _in_messages(path, value, min_chars, read)
        elif isinstance(value, list):
            repeat = _among(path, value, list(map(_text, value)), min_chars)
        else:
            continue
        if repeat:
            yield repeat


def _text(item: Any) -> str:
    return item if isinstance(item, str) else pydantic_core.to_json(item).decode()


def is_message(item: Any) -> bool:
    if isinstance(item, list):
        return len(item) == 2 and item[0] in ("user", "human", "assistant", "ai", "system")
    return isinstance(item, dict) and ("role" in item or {"type", "content"} <= item.keys())


def _among(path: FieldPath, items: list[Any], texts: list[str], min_chars: int) -> Repeat | None:
    """A short piece counts as part of a longer stretch that is repeated in the same order."""
    if len(set(texts)) == len(texts):
        return None
    first: dict[str, int] = {}
    stretches: list[list[int]] = []
    original = -1
    for at, text in enumerate(texts):
        earlier = first.setdefault(text, at)
        if earlier == at or REDACTED in text:
            continue
        if stretches and stretches[-1][-1] == at - 1 and earlier == original + 1:
            stretches[-1].append(at)
        else:
            stretches.append([at])
        original = earlier
    long = (s for s in stretches if sum(len(texts[at]) for at in s) >= min_chars)
    copies = [at for stretch in long for at in stretch]
    return _repeat(path, texts, copies, items[copies[0]]) if copies else None


def in_text(path: FieldPath, text: str, min_chars: int) -> Repeat | None:
    # Code and program output repeat their lines for reasons of their own.
    if "Traceback (most recent call last)" in text:
        return None
    outside_fences = "\n".join(text.split("```")[::2])
    lines = [line.rstrip() for line in outside_fences.splitlines() if line.strip()]
    # A transcript numbers its entries, so a copy has another number.
    lines = [line[number.end() :] if (number := _NUMBERING.match(line)) else line for line in lines]
    repeat = _among(path, lines, lines, min_chars)
    if repeat is None:
        # A copy need not start a line, as after "Reminder: ". Records may share a field.
        prose = (line for line in lines if not (line[:1] == "{" and line[-1:] == "}"))
        sentences = [s for line in prose for s in _SENTENCE_GAP.split(line) if s]
        repeat = _among(path, sentences, sentences, min_chars)
    return repeat if repeat and repeat.chars * _SHARE >= len(text) else None


def _in_chat(path: FieldPath, messages: list[Any]) -> Repeat | None:
    """People and tools repeat themselves. A history that was added to itself starts over."""
    texts = list(map(_text, messages))
    starts = [at for at in range(2, len(texts) - 1) if texts[at] == texts[0]]
    for start in starts[:_OPENINGS_TRIED]:
        is_conversation = len(set(texts[:start])) > 1
        if is_conversation and texts[start : 2 * start] == texts[:start]:
            if any(REDACTED in text for text in texts[:start]):
                return None
            opening = messages[0]
            sample = opening.get("content", opening) if isinstance(opening, dict) else opening
            return _repeat(path, texts, list(range(start, 2 * start)), sample)
    return None


def _in_messages(
    path: FieldPath, messages: list[Any], min_chars: int, read: set[int]
) -> Repeat | None:
    """Copies inside one message, or one message that is a transcript of the others."""
    turns = [turn for turn in map(_turn, messages) if turn[1]]
    # What a tool found may repeat itself, and no sender can help that.
    written = [text for role, text in turns if role != "tool" and len(text) >= min_chars]
    new = [text for text in written if mark_of(text) not in read]
    read.update(map(mark_of, new))
    for text in new:
        if repeat := in_text(path, text, min_chars):
            return repeat
    return _in_transcript(path, max(new, key=len), turns, min_chars) if new else None


def mark_of(text: str) -> int:
    """Unlike its hash, the same in every process."""
    return len(text) << 32 | zlib.crc32(text.encode(errors="surrogatepass"))


def _turn(message: Any) -> tuple[Any, str]:
    if not isinstance(message, dict):
        role, content = message if is_message(message) else (None, None)
    elif "output" in message:
        role, content = "tool", message["output"]
    else:
        role, content = message.get("role") or message.get("type"), message.get("content")
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str))
    return role, content if isinstance(content, str) else ""


def _in_transcript(
    path: FieldPath, longest: str, turns: list[tuple[Any, str]], min_chars: int
) -> Repeat | None:
    """An answer may quote a question or a tool. A transcript holds a question and what followed."""
    others = [(role, text) for role, text in turns if text != longest and len(text) >= _TURN_CHARS]
    asked = [text for role, text in others if role in ("user", "human")][:_QUOTES_TRIED]
    plain = _plain(longest) if asked and REDACTED not in longest else ""
    if not any(_plain(text) in plain for text in asked):
        return None
    by_size = sorted({text for _, text in others}, key=lambda text: (-len(text), text))
    copies = [text for text in by_size[:_QUOTES_TRIED] if _plain(text) in plain]
    chars = sum(map(len, copies))
    if len(copies) < 2 or chars < min_chars or chars * _SHARE < sum(len(t) for _, t in turns):
        return None
    return Repeat(path, chars, frozenset(map(hash, copies)), copies[0])


def _plain(text: str) -> str:
    return " ".join(unescaped(text).split())


def _repeat(path: FieldPath, texts: list[str], copies: list[int], sample: Any) -> Repeat | None:
    chars = sum(len(texts[at]) for at in copies)
    if chars * _SHARE < sum(map(len, texts)):
        return None
    return Repeat(path, chars, frozenset(hash(texts[at]) for at in copies), sample)
