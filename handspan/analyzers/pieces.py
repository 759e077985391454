"""Recognising one payload inside another, by its values and by its phrases."""

from __future__ import annotations

import heapq
import re
from collections import defaultdict
from functools import cached_property

from handspan.model.contents import Contents
from handspan.model.identifiers import identifiers_in, identifiers_in_text
from handspan.model.names import plain_name
from handspan.model.values import canonical, terms_in, unescaped

Phrase = int
"""The hash of a few words in a row."""

_PIECES = 48
_LONG_TEXT = 80
_PHRASE_WORDS = 6
_ITEM = re.compile(r"^[ \t]{0,8}(?:[-*•+]|\d{1,3}[.)])[ \t]+(.+)$", re.MULTILINE)
# Scripts that are written without spaces are compared by pairs of characters.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W_]+")


class Pieces:
    """A payload as the values and phrases by which it can be recognised elsewhere."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents

    @cached_property
    def named(self) -> dict[str, set[str]]:
        named: dict[str, set[str]] = defaultdict(set)
        for path, value in self.contents.scalars:
            name = plain_name(path[-1]) if path else ""
            named[name].update(_items(value) or [self.contents.spelling(value)])
        return dict(named)

    @cached_property
    def identifiers(self) -> dict[str, set[str]]:
        """By name or, inside text, by their prefix: `ord-` for `ORD-48213`."""
        names = {plain_name(field.path[-1]) for field in identifiers_in(self.contents)}
        found = defaultdict(set, {name: self.named[name] for name in names})
        for written in identifiers_in_text(self.contents):
            if prefix := re.match(r"[A-Z]+[-_]", written):
                found[prefix[0]].add(canonical(written))
        return dict(found)

    @cached_property
    def sample(self) -> list[tuple[str, str]]:
        """Names and values, spread evenly over the payload."""
        pairs = [(name, value) for name, values in self.named.items() for value in sorted(values)]
        return pairs[:: len(pairs) // _PIECES + 1]

    @cached_property
    def phrases(self) -> set[Phrase]:
        """Its texts, cut into phrases that do not overlap."""
        return {phrase for words in self._texts() for phrase in _phrases(words)[::_PHRASE_WORDS]}

    def every_phrase(self) -> set[Phrase]:
        """A phrase from each word on. It is large, and so is not kept."""
        return {phrase for words in self._texts() for phrase in _phrases(words)}

    def _texts(self) -> list[list[str]]:
        if self.contents.hashed:
            return []
        long = (v for _, v in self.contents.scalars if isinstance(v, str) and len(v) >= 24)
        return [_words(text) for text in long]

    def anchors(self) -> dict[str, frozenset[str]]:
        """What to index it by, each with the other words that must stand beside that one."""
        anchors: dict[str, frozenset[str]] = {}
        for _, value in self.sample:
            terms = list(dict.fromkeys(terms_in(value[:2000])))
            longest = frozenset(heapq.nlargest(3, terms, key=len))
            anchors = dict.fromkeys(longest, longest) | anchors
            anchors |= dict.fromkeys(
                [value, *[t for t in terms if not t.isalpha()][:3]], frozenset()
            )
        return anchors

    def holds(self, value: str) -> bool:
        """Whether it has the value or, of a long text, quotes at least half."""
        if self.contents.has(value):
            return True
        if len(value) < _LONG_TEXT:
            return False
        words = value.split()
        step = max(len(words) // 12, _PHRASE_WORDS)
        quotes = [" ".join(words[at : at + _PHRASE_WORDS]) for at in range(0, len(words), step)]
        return len(quotes) > 2 and sum(q in self.contents.text for q in quotes) * 2 >= len(quotes)

    def share_in(self, other: Pieces) -> float:
        """The share of its length that `other` holds."""
        total = found = 0.0
        theirs: set[Phrase] | None = None
        for _, value in self.sample:
            total += len(value)
            if other.contents.has(value):
                found += len(value)
            elif len(value) >= _LONG_TEXT and (own := _phrases(_words(value))[::_PHRASE_WORDS]):
                theirs = other.every_phrase() if theirs is None else theirs
                found += len(value) * sum(phrase in theirs for phrase in own) / len(own)
        return found / total if total else 0.0


def _words(text: str) -> list[str]:
    return _WORD.findall(unescaped(text).casefold())


def _phrases(words: list[str]) -> list[Phrase]:
    return list(map(hash, zip(*(words[at:] for at in range(_PHRASE_WORDS)), strict=False)))


def _items(value: object) -> list[str]:
    """Of a text that is mostly a list, its items, which may go on in any other layout."""
    if not isinstance(value, str) or "\n" not in value:
        return []
    items = _ITEM.findall(value)
    is_list = len(items) > 1 and sum(map(len, items)) * 2 > len(value)
    return [canonical(item.strip("*`. \r")) for item in items] if is_list else []


def carried(result: Pieces, own_briefing: Pieces | None, into: Pieces) -> set[str]:
    """The values of `result` that `into` carries, or none if that could be chance."""
    if is_other_work(result, own_briefing, into):
        return set()
    found = [(name, value) for name, value in result.sample if into.holds(value)]
    weight = sum(_weight(value) for _, value in found)
    if not found or weight * 2 < sum(_weight(value) for _, value in result.sample):
        return set()
    values = {value for _, value in found}
    is_whole_list = len(found) == len(result.sample) >= 3
    if not is_whole_list and not any(
        value in into.named.get(name, ()) or _is_distinctive(value) for name, value in found
    ):
        return set()
    contradicted = any(
        name and name in into.named and value not in values and len(result.named[name]) == 1
        for name, value in result.sample
    )
    if contradicted and not _shares_identity(result, values):
        return set()
    # What the agent only passed along may have reached `into` without it.
    passed_along = own_briefing and all(own_briefing.contents.has(value) for value in values)
    if passed_along and len(found) * 3 < len(result.sample) * 2:
        return set()
    return values


def is_other_work(result: Pieces, own_briefing: Pieces | None, into: Pieces) -> bool:
    """Whether `into` has another order's id and none of this one's, or the like."""
    for source in filter(None, (result, own_briefing)):
        for name, values in source.identifiers.items():
            others = into.identifiers.get(name)
            if others and name != "id" and others.isdisjoint(values):
                return not _is_all_in(result, into)
    return False


def _is_all_in(result: Pieces, into: Pieces) -> bool:
    """An identified result that is there whole outweighs an id that its agent changed."""
    return bool(result.identifiers) and all(into.contents.has(value) for _, value in result.sample)


def _shares_identity(result: Pieces, values: set[str]) -> bool:
    identified = any(not values.isdisjoint(own) for own in result.identifiers.values())
    return identified or any(len(value) >= _LONG_TEXT for value in values)


def _weight(value: str) -> int:
    return 3 if len(value) >= _LONG_TEXT else 1


def _is_distinctive(value: str) -> bool:
    return len(value) >= 12 or (len(value) >= 4 and any(map(str.isdigit, value)))
