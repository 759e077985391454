"""Whether a payload is structured, sectioned, prose or empty, and what its parts are called."""

from __future__ import annotations

import re
import string
from itertools import filterfalse
from typing import Any

import pydantic_core

from handspan.config.charset import UNSPACED
from handspan.model.records import Shape

_LABEL_WORDS = 3
_TITLE_WORDS = 8

_CODE = re.compile(
    r"(?:SELECT\b.{0,2000}?\bFROM|INSERT INTO|DELETE FROM|CREATE TABLE)\b"
    r"|select\b[^.]{0,2000}?\bfrom \S+(?:;|$| (?:where|join|order by|group by|limit)\b)"
    r"|\[?\{'[^'\n]{1,80}': ",
    re.DOTALL,
)
_PATH = re.compile(r"(?:~?/|\.{1,2}/|[A-Za-z]:\\).*(?:\.\w{1,5}|/)")
_UNSPACED_SCRIPT = re.compile(f"[{UNSPACED}]")
SENTENCE_ENDS = (".", "!", "?", "。", "！", "？", "।", "؟")
_WORD = re.compile(r"[\"'(¿¡«“*]{0,3}[^\W\d_][^\s\d_=(){}\[\]<>/\\|@]*\)?[.,;:]?")
_IN_WORDS = string.ascii_letters + "\"'-.,;:!*`"
_SAMPLE_CHARS = 2000
_ROOMY_WORD_CHARS = 16
# One bit for each thing that a byte of UTF-8 may be.
_SPACE, _LETTER, _SAFE, _DOUBTFUL, _MAYBE_SPACE = 1, 2, 4, 8, 16
_KINDS = bytes(
    (_SPACE if char in string.whitespace else _SAFE if char in _IN_WORDS else _DOUBTFUL)
    | _LETTER * (char in string.ascii_letters)
    | _MAYBE_SPACE * (char.isspace() if char.isascii() else char >= "\xc0")
    for char in map(chr, range(256))
)
_LETTERS, _DOUBTS, _GAPS = (
    int.from_bytes(bytes([kind]) * 4 * (2 * _SAMPLE_CHARS + 1))
    for kind in (_LETTER, _DOUBTFUL, _MAYBE_SPACE)
)
_LONG_STRING_CHARS = 200
_JUDGED_CHARS = 200_000
_KEY_CHARS = 140
_OPENING = re.compile(r'\{\s*+["}]|\[\s*+[-"\d\[\]{tfnNI]')
_FENCE = re.compile(r"^[ \t]{0,8}```[^\n`]{0,40}\n", re.MULTILINE)
_HEADING = re.compile(
    r"#{1,6}[ \t]+(?P<hashed>\S.{0,120})"
    r"|(?:\d{1,2}\.[ \t]+)?\*\*(?P<bold>[^*]{1,80})\*\*:?"
    r"|<(?P<tag>[A-Za-z][\w-]{0,40})>.*"
    r"|(?P<capitals>[A-Z][A-Z /&-]{3,40}):?"
)
_KEYED = re.compile(
    r"(?:[-*•][ \t]+|\d{1,2}[.)][ \t]+)?[*`]{0,2}"
    r"(?P<key>[^\W\d][\w./-]{0,40}+(?: [\w./()#-]{1,30}+){0,3}+)[*`]{0,2}"
    r"(?::[*`]{0,2}(?:[ \t]++|$)|：|[ \t]?=[ \t]?)(?P<value>.*)"
)
_ITEM = re.compile(r"(?:[-*•+]|\d{1,3}[.)])[ \t]+\S|\|.*\|")
_TOO_MANY_FOR_A_KEY = re.compile(r"(?:[^ :=]*+ ){5}")
_INLINE_PAIR = re.compile(r"(?:^|[,;| ] ?)[A-Za-z_]\w{0,40}(?:=|: )[^\s=]")


def is_label(text: str) -> bool:
    """Whether the text is one value, such as a label, a number or a path, and not prose."""
    if not _has_at_most(_TITLE_WORDS, text):
        return False
    words = text.split()
    is_unspaced = not text.isascii() and _UNSPACED_SCRIPT.search(text, 0, 200)
    if is_unspaced and not text.startswith(("/", "http")):
        return len(text) <= 10 and not text.endswith(SENTENCE_ENDS)
    if len(words) > _LABEL_WORDS:
        if "\n" in text or text.endswith(SENTENCE_ENDS):
            return False
        is_title = sum(not word[0].islower() for word in words) * 4 >= len(words) * 3
        return is_title or _PATH.fullmatch(text) is not None
    return len(words) < _LABEL_WORDS or not text.endswith(SENTENCE_ENDS)


def reads_as_sentences(text: str, lines: list[str]) -> bool:
    """Whether the text is prose, and not code, a table, a log or a bare list."""
    if _CODE.match(text):
        return False
    middle = len(text) // 2
    sample = f"{text[:_SAMPLE_CHARS]} {text[middle : middle + _SAMPLE_CHARS]}"
    is_finished = text.endswith(SENTENCE_ENDS)
    is_list = (len(lines) > 2 and _has_at_most(len(lines) * _LABEL_WORDS, text)) or (
        not is_finished and _has_at_most(text.count(",") * 2, text)
    )
    needed = 0.4 if is_finished else 0.6
    if not is_list and _least_share_of_words(sample) > needed:
        return True
    if not sample.isascii() and len(_UNSPACED_SCRIPT.findall(sample)) * 3 > len(sample):
        return True
    if is_list:
        return False
    words = sample.split()
    found = sum(map(str.isalpha, words))
    found += sum(map(bool, map(_WORD.fullmatch, filterfalse(str.isalpha, words))))
    return found >= needed * len(words)


def _has_at_most(words: int, text: str) -> bool:
    # `split` copies the rest of the text, so the start is tried first.
    if len(text[: (words + 1) * _ROOMY_WORD_CHARS].split(maxsplit=words)) > words:
        return False
    return len(text.split(maxsplit=words)) <= words


def _least_share_of_words(sample: str) -> float:
    """A lower bound, which settles ordinary text in Latin letters without splitting it.

    What starts with a letter is a `_WORD`, unless a doubtful character follows one of its safe
    ones. The sample is read as one integer, so that one shift compares every byte with the next.
    """
    kinds = int.from_bytes(sample.encode(errors="replace").translate(_KINDS))
    pairs = kinds & kinds >> 7  # A byte on and a bit up: `_SPACE` to `_LETTER`, `_SAFE` to doubt.
    words = (pairs & _LETTERS).bit_count() - (pairs & _DOUBTS).bit_count()
    return words / ((kinds & _GAPS).bit_count() + 1)


def embedded_json(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or list that `text` is, or mostly is, fenced or not."""
    text = text.strip()
    if text[:1] in ("{", "[") and (whole := _parse(text)) is not None:
        return whole
    fence = _FENCE.search(text) if "`" in text and "```" in text else None
    if fence and (close := text.find("```", fence.end())) > 0:
        start, end = fence.end(), close
    else:
        # Search only the first half: JSON that starts later cannot be most of the text.
        starts = [at for mark in "{[" if (at := text.find(mark, 0, len(text) // 2 + 1)) >= 0]
        if not starts or not _OPENING.match(text, start := min(starts)):
            return None
        end = max(text.rfind("}"), text.rfind("]")) + 1
    # A line such as "Here is the result:" around it does not make it prose.
    framing = len(text) - (end - start)
    if end <= start or framing > max(end - start, 80 if fence else 0):
        return None
    return _parse(text[start:end].strip())


def _parse(text: str) -> dict[str, Any] | list[Any] | None:
    if not _OPENING.match(text):
        return None
    try:
        parsed: dict[str, Any] | list[Any] = pydantic_core.from_json(text)
    except ValueError:
        return None
    return parsed


def shape_of(value: Any) -> Shape:
    """The shape of plain JSON data, or of a string."""
    if isinstance(value, str):
        parsed = embedded_json(value)
        return text_shape(value) if parsed is None else shape_of(parsed)
    if value is None or value == {} or value == []:
        return "empty"
    inner = value
    while isinstance(inner, dict | list):
        held = inner if isinstance(inner, list) else _besides_framing(inner)
        if len(held) != 1:
            break
        inner = held[0]
    if isinstance(inner, str) and len(inner) >= _LONG_STRING_CHARS:
        return "prose" if shape_of(inner) == "prose" else "structured"
    return "structured"


def _besides_framing(fields: dict[str, Any]) -> list[Any]:
    """Returns an object's values without a chat message's role and type, which add no structure."""
    if "content" in fields or "text" in fields:
        return [value for name, value in fields.items() if name not in ("role", "type")]
    return list(fields.values())


def sections(text: str) -> list[tuple[str, str]]:
    """The labelled parts of `text`: each heading or key, with what stands under or after it."""
    found: list[tuple[str, list[str]]] = []
    open_section: list[str] | None = None
    for line in text.splitlines():
        line = line.strip()
        is_marked = not _is_paragraph(line)
        if is_marked and (heading := _HEADING.fullmatch(line)):
            open_section = [re.sub(r"</?[\w-]+>", "", line)] if heading["tag"] else []
            found.append((heading[heading.lastgroup or 0].strip(" :*#"), open_section))
        elif is_marked and (keyed := _keyed(line)):
            value = keyed["value"].strip(" *`")
            if value and open_section is not None:
                open_section.append(line)
            found.append((keyed["key"], [value]))
            if not value:
                open_section = found[-1][1]
        elif line and open_section is not None:
            open_section.append(line)
    return [(label, "\n".join(lines).strip()) for label, lines in found]


def _keyed(line: str) -> re.Match[str] | None:
    return _KEYED.fullmatch(line) if ":" in line or "=" in line or "：" in line else None


def _is_paragraph(line: str) -> bool:
    """Whether a line is plainly neither a heading nor a key, so three patterns can be skipped."""
    if len(line) < _KEY_CHARS or not line[0].isalpha() or "：" in (start := line[:_KEY_CHARS]):
        return False
    return not (":" in start or "=" in start) or _TOO_MANY_FOR_A_KEY.match(start) is not None


def text_shape(text: str) -> Shape:
    """The shape of a string that is not JSON."""
    text = text.strip()[:_JUDGED_CHARS]
    if not text:
        return "empty"
    if is_label(text):
        return "structured"
    lines = list(filter(None, map(str.strip, text.splitlines())))
    headings = keys = laid_out = code = keyed_sentences = 0
    fenced = False
    for line in lines:
        if not fenced and _is_paragraph(line):
            continue
        fenced ^= line.startswith("```")
        if fenced or line == "```":
            code += len(line)
        elif _HEADING.fullmatch(line) or (line.endswith(":") and _KEYED.fullmatch(line)):
            headings += 1
            laid_out += len(line)
        elif _keyed(line):
            keys += 1
            keyed_sentences += len(line) * line.endswith(SENTENCE_ENDS)
            laid_out += len(line)
        elif _ITEM.match(line):
            laid_out += len(line)
    if keys == 1 and laid_out == keyed_sentences:
        laid_out = 0  # A lone label such as "Summary:" before a paragraph is no structure.
    size = sum(map(len, lines))
    # A block of code is what its reader takes, and the sentences around it only present it.
    mostly_laid_out = len(lines) > 1 and ((laid_out + code) * 2 >= size or code * 4 >= size)
    if headings >= 2 or headings + keys >= 3 or mostly_laid_out or _is_pairs(text):
        return "sectioned"
    return "prose" if reads_as_sentences(text, lines) else "sectioned"


def _is_pairs(text: str) -> bool:
    """One line of the kind `order_id=7 status=paid`."""
    if len(text) > 2000 or "\n" in text or not _INLINE_PAIR.match(text):
        return False
    pairs = len(_INLINE_PAIR.findall(text))
    return pairs >= 2 and len(text.split()) <= pairs * 6
