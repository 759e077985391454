"""What feeds what: A feeds B when B's briefing carries A's result.

Order in time alone is no evidence. Results are indexed by a few of their values, so that a
briefing is compared with a handful of candidates, not with every earlier result.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Protocol, TypeVar

from handspan.analyzers.lineage.shingles import Phrase, Pieces, carried, is_other_work
from handspan.model import attributes as attr
from handspan.model.records import Boundary
from handspan.payloads.search.contents import Contents

T = TypeVar("T")

_RECENT = 6
_CANDIDATES = 64
_PHRASES_IN_A_QUOTE = 2


class _Run(Protocol):
    """The part of `RunView` that is needed here. `RunView` itself uses `Feeds`."""

    boundaries: list[Boundary]
    by_id: dict[str, Boundary]

    def children(self, boundary: Boundary) -> Sequence[Boundary]: ...
    def briefing(self, boundary: Boundary) -> Contents | None: ...
    def result(self, boundary: Boundary) -> Contents | None: ...
    def settled(self, name: str, boundary: Boundary, work_out: Callable[[], T]) -> T: ...


class Feeds:
    """Get it with `run.derived(Feeds)`."""

    def __init__(self, run: _Run) -> None:
        self._run = run
        self._feeders: dict[str, list[Boundary]] = {}
        self._fed: dict[str, list[Boundary]] = defaultdict(list)
        self._briefed_with: dict[str, dict[str, list[Boundary]]] = {}
        self._recent: dict[str, deque[tuple[Boundary, frozenset[str]]]] = defaultdict(
            lambda: deque(maxlen=_RECENT)
        )
        self._authors: dict[Phrase, Boundary | None] = {}
        """Who wrote each phrase. None where several did, as with a template's words."""
        self._returned: dict[tuple[str, frozenset[str]], bool] = {}
        ended = deque(sorted((b for b in run.boundaries if run.result(b)), key=_end))
        for boundary in run.boundaries:
            while ended and _end(ended[0]) <= boundary.start_ns and ended[0] is not boundary:
                self._index(ended.popleft())
            if attr.CARRIES in boundary.facts:
                said = (source for source, _ in said_to_carry(run, boundary))
                self._feeders[boundary.boundary_id] = sorted(said, key=_end, reverse=True)
            else:
                ids = run.settled("feeders", boundary, partial(self._ids_of_feeders, boundary))
                self._feeders[boundary.boundary_id] = [run.by_id[id_] for id_ in ids]
            for feeder in self._feeders[boundary.boundary_id]:
                self._fed[feeder.boundary_id].append(boundary)

    def feeders(self, boundary: Boundary) -> Sequence[Boundary]:
        """Those whose results its briefing carries, the latest first."""
        return self._feeders.get(boundary.boundary_id, ())

    def fed_by(self, boundary: Boundary) -> Sequence[Boundary]:
        return self._fed.get(boundary.boundary_id, ())

    def returned_by(self, parent: Boundary, given: str) -> list[Boundary]:
        """Its children whose results its own result carries, the latest first.

        Of very many children, only those that were briefed with the value `given` are looked at.
        """
        if (result := self.pieces(self._run.result(parent))) is None:
            return []
        if len(children := self._run.children(parent)) > _CANDIDATES:
            if parent.boundary_id not in self._briefed_with:
                index = self._briefed_with[parent.boundary_id] = defaultdict(list)
                for child in children:
                    briefing = self._run.briefing(child)
                    for term in briefing.values | briefing.terms if briefing else ():
                        index[term].append(child)
            children = self._briefed_with[parent.boundary_id].get(given, [])[-_CANDIDATES:]
        return [child for child in reversed(children) if self._carried(child, result)]

    def pieces(self, contents: Contents | None) -> Pieces | None:
        return contents.derived(Pieces) if contents else None

    def _carried(self, source: Boundary, into: Pieces) -> set[str]:
        result = self.pieces(self._run.result(source))
        return carried(result, self.pieces(self._run.briefing(source)), into) if result else set()

    def _index(self, boundary: Boundary) -> None:
        if result := self.pieces(self._run.result(boundary)):
            for anchor, beside in result.anchors().items():
                self._recent[anchor].append((boundary, beside))
            for phrase in self._own_phrases(boundary, result):
                self._authors[phrase] = None if phrase in self._authors else boundary

    def _own_phrases(self, boundary: Boundary, result: Pieces) -> set[Phrase]:
        """Those that its briefing lacks. Their places are kept: hashes differ by process."""

        def places() -> list[int]:
            own = result.phrases_not_in(self.pieces(self._run.briefing(boundary)))
            return [at for at, phrase in enumerate(result.phrases_in_order) if phrase in own]

        ordered = result.phrases_in_order
        return (
            {ordered[at] for at in self._run.settled("phrases", boundary, places)}
            if ordered
            else set()
        )

    def _ids_of_feeders(self, boundary: Boundary) -> list[str]:
        return [feeder.boundary_id for feeder in self._find_feeders(boundary)]

    def _find_feeders(self, boundary: Boundary) -> list[Boundary]:
        briefing = self.pieces(self._run.briefing(boundary))
        if briefing is None or not self._recent:
            return []
        matches = [
            (candidate, values)
            for candidate in self._candidates(briefing.contents)
            if (values := frozenset(self._carried(candidate, briefing)))
        ]
        feeders: list[Boundary] = []
        covered: set[str] = set()
        for candidate, values in matches:
            # An earlier result that a later one merely repeats is not the source.
            if values <= covered or any(values < more for _, more in matches):
                continue
            holders = (f for f in feeders if self._returns(f.boundary_id, values))
            if any(self._was_given(holder, candidate, values) for holder in holders):
                continue
            covered |= values
            twins = [other for other, same in matches if same == values]
            if not self._is_ambiguous(twins, boundary):
                feeders.append(candidate)
        matched = {candidate.boundary_id for candidate, _ in matches}
        return feeders + [
            b for b in self._quoted_by(briefing, feeders) if b.boundary_id not in matched
        ]

    def _returns(self, feeder_id: str, values: frozenset[str]) -> bool:
        """Remembered, since every briefing of a chat asks it of the same pairs."""
        if (known := self._returned.get((feeder_id, values))) is None:
            result = self.pieces(self._run.result(self._run.by_id[feeder_id]))
            known = result is not None and all(map(result.holds, values))
            self._returned[feeder_id, values] = known
        return known

    def _was_given(self, feeder: Boundary, earlier: Boundary, values: frozenset[str]) -> bool:
        """Whether it got these values of an earlier result, by whatever way."""
        given = self.pieces(self._run.briefing(feeder))
        is_fed = any(source is earlier for source in self.feeders(feeder))
        return is_fed or (given is not None and all(map(given.holds, values)))

    def _quoted_by(self, briefing: Pieces, feeders: list[Boundary]) -> list[Boundary]:
        """Those of whose own words it holds a passage, the latest first."""
        if not self._authors:
            return []
        results = map(self._run.result, feeders[:_RECENT])
        relayed = list(filter(None, map(self.pieces, results)))
        phrases = self._authors.keys() & briefing.every_phrase(besides=relayed)
        for result in relayed if phrases else ():
            # These came by way of that feeder.
            phrases.difference_update(result.every_phrase())
        authors = (self._authors[phrase] for phrase in phrases)
        quoted = Counter(author.boundary_id for author in authors if author)
        return [
            author
            for author in sorted((self._run.by_id[id_] for id_ in quoted), key=_end, reverse=True)
            if quoted[author.boundary_id] >= _PHRASES_IN_A_QUOTE
            and not self._is_apart(author, briefing)
        ]

    def _is_apart(self, author: Boundary, briefing: Pieces) -> bool:
        result = self.pieces(self._run.result(author))
        return result is None or is_other_work(
            result, self.pieces(self._run.briefing(author)), briefing
        )

    def _candidates(self, briefing: Contents) -> list[Boundary]:
        """The likeliest sources, the latest first. A rare anchor counts for more."""
        scores: dict[str, float] = defaultdict(float)
        anchors = self._recent.keys()
        for anchor in (anchors & briefing.values) | (anchors & briefing.terms):
            for boundary, beside in self._recent[anchor]:
                if beside <= briefing.terms:
                    scores[boundary.boundary_id] += 1 / len(self._recent[anchor])
        best = heapq.nlargest(_CANDIDATES, scores, key=lambda id_: (round(scores[id_], 6), id_))
        return sorted((self._run.by_id[id_] for id_ in best), key=_end, reverse=True)

    def _is_ambiguous(self, twins: list[Boundary], reader: Boundary) -> bool:
        """One agent gave this same result for several briefings, and none is yet accounted for."""
        waiting = {
            twin.briefing and (twin.briefing.text or twin.briefing.outline)
            for twin in twins
            if twin.agent == twins[0].agent
            and all(fed.agent != reader.agent for fed in self.fed_by(twin)[-_RECENT:])
        }
        return len(waiting) > 1


def said_to_carry(run: _Run, reader: Boundary) -> Iterator[tuple[Boundary, float]]:
    """Sources that the tracer matched while it had the whole texts, and the share of each."""
    ids, shares = (reader.facts.get(name, ()) for name in (attr.CARRIES, attr.CARRIED_SHARES))
    for id_, share in zip(ids, shares, strict=False):
        if share and (source := run.by_id.get(id_)):
            yield source, share


def _end(boundary: Boundary) -> int:
    return boundary.start_ns if boundary.end_ns is None else boundary.end_ns
