"""Recognising one payload inside another, by its values and by its phrases."""

from __future__ import annotations

import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, filterfalse, islice

from handspan.payloads.names import plain_name
from handspan.payloads.search.contents import Contents
from handspan.payloads.search.identifiers import identifiers_in_text, identifying_columns
from handspan.payloads.search.values import Scalar, canonical, unescaped
from handspan.payloads.search.words import terms_in, words_in

Phrase = int
"""The hash of a few words in a row."""

_PIECES = 48
_LONG_TEXT = 80
_PHRASE_WORDS = 6
_ITEM = re.compile(r"\n[ \t]{0,8}(?:[-*•+]|\d{1,3}[.)])[ \t]+(.+)")
_PREFIX = re.compile(r"[A-Z]+[-_]")


class Pieces:
    """A payload as the values and phrases by which it can be recognised elsewhere."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self._phrases_of = contents.texts.remembering(_phrases)

    @cached_property
    def named(self) -> dict[str, set[str]]:
        named: dict[str, set[str]] = defaultdict(set)
        with_lines = (text for text in self.contents.columns.strings if "\n" in text)
        lists: dict[Scalar, list[str]] = {t: items for t in with_lines if (items := _items(t))}
        for column in self.contents.columns.filled:
            own = named[plain_name(column.path[-1]) if column.path else ""]
            if lists and not lists.keys().isdisjoint(column.scalars):
                for value in column.scalars:
                    own.update(lists.get(value) or [self.contents.spelling(value)])
            else:
                own |= self.contents.spellings(column)
        return dict(named)

    @cached_property
    def identifiers(self) -> dict[str, set[str]]:
        """By name or, inside text, by their prefix: `ord-` for `ORD-48213`."""
        names = {plain_name(column.path[-1]) for column in identifying_columns(self.contents)}
        found = defaultdict(set, {name: self.named[name] for name in names})
        for written in identifiers_in_text(self.contents):
            if prefix := _PREFIX.match(written):
                found[prefix[0]].add(self.contents.spelling(written))
        return dict(found)

    @cached_property
    def sample(self) -> list[tuple[str, str]]:
        """Names and values, spread evenly over the payload."""
        pairs = [(name, value) for name, values in self.named.items() for value in sorted(values)]
        return pairs[:: len(pairs) // _PIECES + 1]

    @cached_property
    def weight(self) -> int:
        return sum(_weight(value) for _, value in self.sample)

    @cached_property
    def phrases(self) -> set[Phrase]:
        """Its texts, cut into phrases that do not overlap."""
        return self.phrases_not_in(None)

    @cached_property
    def phrases_in_order(self) -> list[Phrase]:
        return [phrase for every in self._phrased.values() for phrase in every[::_PHRASE_WORDS]]

    def every_phrase(self, besides: Iterable[Pieces] = ()) -> Iterator[Phrase]:
        """A phrase from each word on. Texts that one of `besides` has too are left out."""
        texts = set(self._phrased).difference(*(other._phrased for other in besides))
        return chain.from_iterable(map(self._phrased.__getitem__, texts))

    @cached_property
    def _phrased(self) -> dict[str, Sequence[Phrase]]:
        if self.contents.hashed:
            return {}
        long = (text for text in self.contents.columns.strings if len(text) >= 24)
        # Its spelling has the same words, unless escapes are in the way, and is asked for again.
        return {t: self._phrases_of(t if "\\" in t else self.contents.spelling(t)) for t in long}

    def phrases_not_in(self, other: Pieces | None) -> set[Phrase]:
        """Those of its `phrases` that stand nowhere in `other`."""
        known = other._phrased if other and self._phrased else {}
        own = (every[::_PHRASE_WORDS] for t, every in self._phrased.items() if t not in known)
        if phrases := set(chain.from_iterable(own)):
            phrases.difference_update(*known.values())
        return phrases

    @cached_property
    def _phrase_set(self) -> set[Phrase]:
        return set(self.every_phrase())

    def anchors(self) -> dict[str, frozenset[str]]:
        """What to index it by, each with the other words that must stand beside that one."""
        anchors: dict[str, frozenset[str]] = {}
        alone: list[str] = []
        for _, value in self.sample:
            alone.append(value)
            if not (value.isascii() and value.isalnum()):
                terms = dict.fromkeys(terms_in(value[:2000]))
                alone += islice(filterfalse(str.isalpha, terms), 3)
                longest = frozenset(sorted(terms, key=len, reverse=True)[:3])
                for term in longest:
                    anchors.setdefault(term, longest)
        return anchors | dict.fromkeys(alone, frozenset())

    def holds(self, value: str) -> bool:
        """Whether it has the value or, of a long text, quotes at least half."""
        if self.contents.has(value):
            return True
        if len(value) < _LONG_TEXT:
            return False
        quotes = self.contents.texts.remembering(_quotes)(value)
        absent = filterfalse(self.contents.text.__contains__, quotes)
        return len(quotes) > 2 and not any(islice(absent, len(quotes) // 2, None))

    def share_in(self, other: Pieces) -> float:
        """The share of its length that `other` holds."""
        total = found = 0.0
        for _, value in self.sample:
            total += len(value)
            if other.contents.has(value):
                found += len(value)
            elif len(value) >= _LONG_TEXT and (own := self._phrases_of(value)[::_PHRASE_WORDS]):
                found += len(value) * sum(map(other._phrase_set.__contains__, own)) / len(own)
        return found / total if total else 0.0


def share_carried(source: Contents | None, into: Contents | None) -> float:
    """How much of `source`, from 0 to 1, stands in `into`."""
    return source.derived(Pieces).share_in(into.derived(Pieces)) if source and into else 0.0


def _phrases(text: str) -> Sequence[Phrase]:
    """Of a spelling, or a text with escapes: one from each word on, packed, since they are kept."""
    words = words_in(unescaped(text).casefold() if "\\" in text else text)
    rows = zip(*[words[at:] for at in range(_PHRASE_WORDS)], strict=False)
    hashes = list(map(hash, rows))
    # An array takes bytes several times faster than it takes numbers.
    return array("q", struct.pack(f"{len(hashes)}q", *hashes))


def _quotes(text: str) -> list[str]:
    words = text.split()
    step = max(len(words) // 12, _PHRASE_WORDS)
    return [" ".join(words[at : at + _PHRASE_WORDS]) for at in range(0, len(words), step)]


def _items(text: str) -> list[str]:
    """Of a text that is mostly a list, its items, which may go on in any other layout."""
    items = _ITEM.findall("\n" + text)
    is_list = len(items) > 1 and sum(map(len, items)) * 2 > len(text)
    return [canonical(item.strip("*`. \r")) for item in items] if is_list else []


def carried(result: Pieces, own_briefing: Pieces | None, into: Pieces) -> set[str]:
    """The values of `result` that `into` carries, or none if that could be chance."""
    found = _mostly_held(result, into)
    if not found or is_other_work(result, own_briefing, into):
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


def _mostly_held(result: Pieces, into: Pieces) -> list[tuple[str, str]]:
    """The part of its sample that `into` holds, if that is at least half by weight."""
    found, may_lack = [], result.weight / 2
    for name, value in result.sample:
        if into.holds(value):
            found.append((name, value))
        elif (may_lack := may_lack - _weight(value)) < 0:
            return []
    return found


def is_other_work(result: Pieces, own_briefing: Pieces | None, into: Pieces) -> bool:
    """Whether `into` has another order's id and none of this one's, or the like."""
    if _is_all_in(result, into):
        return False
    for source in filter(None, (result, own_briefing)):
        for name, values in source.identifiers.items():
            others = into.identifiers.get(name)
            if others and name != "id" and others.isdisjoint(values):
                return True
    return False


def _is_all_in(result: Pieces, into: Pieces) -> bool:
    """An identified result that is there whole outweighs an id that its agent changed."""
    is_whole = all(into.contents.has(value) for _, value in result.sample)
    return is_whole and bool(identifying_columns(result.contents) or result.identifiers)


def _shares_identity(result: Pieces, values: set[str]) -> bool:
    identified = any(not values.isdisjoint(own) for own in result.identifiers.values())
    return identified or any(len(value) >= _LONG_TEXT for value in values)


def _weight(value: str) -> int:
    return 3 if len(value) >= _LONG_TEXT else 1


def _is_distinctive(value: str) -> bool:
    return len(value) >= 12 or (len(value) >= 4 and any(map(str.isdigit, value)))
