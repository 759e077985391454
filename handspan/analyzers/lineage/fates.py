"""The faults of a run's values, each told once. The rules, `follow` and the report read these."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from functools import cached_property, partial

from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage import drops, misstatements
from handspan.analyzers.lineage.claims import Claim, claims_of
from handspan.analyzers.lineage.faults import Drop, Misstatement
from handspan.analyzers.lineage.graph import Graph, Party
from handspan.analyzers.lineage.habits import habitual_drops
from handspan.analyzers.lineage.losses import record_drops


class Fates:
    """Get it with `run.derived(Fates)`."""

    def __init__(self, run: RunView) -> None:
        self._graph = run.derived(Graph)

    @cached_property
    def claims(self) -> list[Claim]:
        claims = [claim for party in self._graph.parties.values() for claim in _claims_of(party)]
        open_ = {(c.place.party, c.value.readings[0]) for c in claims if c.is_unsourced}
        by_party = Counter(party for party, _ in open_)
        for claim in claims:
            claim.of_its_agent, claim.of_its_run = by_party[claim.place.party], len(open_)
        return claims

    @cached_property
    def _near_copies(self) -> list[Misstatement]:
        found = sorted(filter(None, map(misstatements.changed, self.claims)), key=_rank)
        told: set[Hashable] = set()
        return [
            change
            for change in found
            if change.original and change.original.key not in told
            if not told.add(change.original.key)  # type: ignore[func-returns-value]
        ]

    @cached_property
    def explained(self) -> set[Hashable]:
        """The keys of changed values, from before and after."""
        sure = (change for change in self._near_copies if change.is_sure)
        return {m.key for change in sure for m in (change.claim, change.original) if m}

    @cached_property
    def unsourced(self) -> set[Hashable]:
        return {claim.value.key for claim in self.claims if claim.is_unsourced}

    @cached_property
    def dropped(self) -> list[Drop]:
        """The best evidence comes first. One loss may be given more than once."""
        of_records = list(record_drops(self._graph.run))
        in_need = {drop.needed_by.boundary_id for drop in of_records if drop.needed_by}
        in_prose = drops.dropped(self._graph, self.unsourced, self.explained, in_need)
        by_habit = habitual_drops(self._graph.run, self.explained)
        return sorted([*of_records, *in_prose, *by_habit], key=lambda drop: not drop.is_sure)

    @cached_property
    def _inventions(self) -> list[Misstatement]:
        rivals = {drop.rival.key for drop in self.dropped if drop.rival and drop.is_sure}
        new = (claim for claim in self.claims if claim.value.key not in self.explained | rivals)
        found = sorted(filter(None, map(misstatements.invented, new)), key=_rank)
        return list({_subject(it): it for it in reversed(found)}.values())

    @cached_property
    def changed(self) -> list[Misstatement]:
        sure = {_subject(it) for it in self._inventions if it.is_sure}
        return [it for it in self._near_copies if it.is_sure or _subject(it) not in sure]

    @cached_property
    def invented(self) -> list[Misstatement]:
        told = set(map(_subject, self.changed))
        return [it for it in self._inventions if _subject(it) not in told]


def _claims_of(party: Party) -> list[Claim]:
    find = partial(claims_of, party)
    return party.graph.run.unless_none("claims", party.boundary, find, party.history_read)


def _subject(it: Misstatement) -> Hashable:
    """The same for a tool's argument and for the sentence that then tells of it."""
    return it.place.party, it.claim.readings[0]


def _rank(it: Misstatement) -> tuple[bool, int]:
    return not it.is_sure, it.place.party.boundary.start_ns
