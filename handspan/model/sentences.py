"""Whether a text is sentences, or a label, a list or code."""

import re
from itertools import filterfalse

from handspan.model.charset import UNSPACED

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
_KINDS = bytes(
    ord(
        "a" if byte.isalpha() else " " if byte.isspace() else "." if byte in b"\"'-.,;:!*`" else "?"
    )
    for byte in (bytes([code]) for code in range(256))
)


def is_label(text: str) -> bool:
    """A label, a number or a path: one value, however it is spelled."""
    words = text.split(maxsplit=_TITLE_WORDS)
    if len(words) > _TITLE_WORDS:
        return False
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
    """False for code, tables, logs and bare lists, which have a structure of their own."""
    if _CODE.match(text):
        return False
    sample = text[:2000] + " " + text[len(text) // 2 :][:2000]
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
    return len(text.split(maxsplit=words)) <= words


def _least_share_of_words(text: str) -> float:
    """A lower bound, which settles ordinary text in Latin letters without splitting it.

    What starts with a letter is a `_WORD`, unless it has a doubtful character. Such a character
    may also be a kind of space, and so make one more word.
    """
    kinds = text.encode(errors="replace").translate(_KINDS)
    doubts = kinds.translate(None, b"a.")
    return (kinds.count(b" a") - doubts.count(b" ?")) / (len(doubts) + 1)
