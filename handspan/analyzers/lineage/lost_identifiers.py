"""Identifiers that a chain was passing along, in fields or in prose, until one hop did not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.blame import lost_inside
from handspan.analyzers.lineage.faults import Drop
from handspan.analyzers.lineage.feeds import Feeds
from handspan.analyzers.lineage.graph import Value
from handspan.analyzers.lineage.passthrough import is_bulk_halved, is_distilled
from handspan.analyzers.lineage.rows import Originals, rows_in
from handspan.model.records import Boundary
from handspan.payloads.search.contents import Contents
from handspan.payloads.search.identifiers import (
    identifiers_in_text,
    identifying_columns,
    is_identifier,
)
from handspan.payloads.search.values import canonical

# A text with more identifiers than this is a list of things, and about none of them.
_SUBJECTS = 4
_RETOLD = 4
_FOLLOWED = 16


@dataclass(frozen=True, slots=True)
class Subject:
    """An identifier that says what the work is about."""

    name: str | None
    value: Value
    hops: int = 0
    """How many agents have passed it on."""


def stranded(run: RunView) -> Iterator[Drop]:
    hops = [b for b in run.boundaries if b.kind not in ("node", "handoff") and run.result(b)]
    if not _may_strand(run, hops):
        return
    handed_on: dict[str, list[Subject]] = {}
    for boundary in hops:
        subjects = {subject.value.spelling: subject for subject in _subjects_of(run, boundary)}
        feeders = run.derived(Feeds).feeders(boundary)[:_SUBJECTS] if handed_on else ()
        if not subjects and not any(feeder.boundary_id in handed_on for feeder in feeders):
            continue
        briefing, result = run.briefing(boundary), run.result(boundary)
        if not briefing or briefing.hashed:
            continue
        for feeder in feeders:
            for earlier in handed_on.get(feeder.boundary_id, ()):
                if earlier.value.is_in(briefing):
                    own = subjects.get(earlier.value.spelling, earlier)
                    subjects[earlier.value.spelling] = replace(
                        earlier, name=earlier.name or own.name
                    )
        kept = [replace(s, hops=s.hops + 1) for s in subjects.values() if s.value.is_in(result)]
        if kept:
            handed_on[boundary.boundary_id] = kept[:_SUBJECTS]
        for rank, subject in enumerate(subjects.values()):
            if subject.value.is_absent_from(result) and (
                evidence := _evidence(run, boundary, subject, is_main=rank == 0, others=bool(kept))
            ):
                loss = lost_inside(run, boundary, subject.value)
                # In prose, most identifiers that stop have done their job.
                name = subject.name or str(subject.value.raw)
                yield Drop(name, loss, "passed through", evidence, is_sure=bool(subject.name))
                break


def _subjects_of(run: RunView, boundary: Boundary) -> list[Subject]:
    def subjects() -> list[Subject]:
        briefing = run.briefing(boundary)
        return briefing.derived(_subjects) if briefing and not briefing.hashed else []

    return run.unless_none("subjects", boundary, subjects)


def _may_strand(run: RunView, hops: list[Boundary]) -> bool:
    """False when that is clear without working out what feeds what, which is costly."""
    passed: set[Value] = set()
    for boundary in hops:
        if not (subjects := _subjects_of(run, boundary)) and not passed:
            continue
        briefing, result = run.briefing(boundary), run.result(boundary)
        if not briefing or not result or briefing.hashed:
            continue
        for main in subjects[:1]:
            if main.value.is_absent_from(result) and (
                _continues(briefing, result) or _retells(briefing, result, main)
            ):
                return True
        if any(value.is_in(briefing) and value.is_absent_from(result) for value in passed):
            return True
        passed.update(subject.value for subject in subjects if subject.value.is_in(result))
        if len(passed) > _FOLLOWED:
            return True
    return False


def _evidence(
    run: RunView, boundary: Boundary, subject: Subject, *, is_main: bool, others: bool
) -> str | None:
    """`others` says that the result still has some other identifier."""
    briefing, result = run.briefing(boundary), run.result(boundary)
    readers, parent = run.derived(Feeds).fed_by(boundary), run.parent(boundary)
    if not briefing or not result or not readers:
        return None
    if parent and not subject.value.is_absent_from(run.result(parent)):
        return None
    if not all(_lacks(run, reader, subject.value) for reader in readers):
        return None
    if subject.name and result.values_of(subject.name):
        return None  # Changed, which is another rule's to say.
    if subject.hops and run.calls_of(readers[0]):
        return None  # What that agent did is known, and says whether it needed the value.
    if subject.hops:
        chars = len(str(result.data))
        is_summary = is_bulk_halved(len(str(briefing.data)), chars) and not others
        if is_summary or not (is_main or subject.hops > 1) or chars < 20:
            return None
        agents = "the agent" if subject.hops == 1 else f"the {subject.hops} agents"
        return f"{agents} before it passed it on, and {readers[0].agent} never gets it"
    if is_main and _retells(briefing, result, subject):
        return f"the rest of that record got through, and {readers[0].agent} never gets it"
    # A verdict on a record, such as its category, need not say which record it was.
    if not is_main or is_distilled(briefing.data, result.data) or not _continues(briefing, result):
        return None
    if any(identifying_columns(given) for reader in readers if (given := run.briefing(reader))):
        return None
    return f"{readers[0].agent} works on that result with no identifier at all"


def _subjects(briefing: Contents) -> list[Subject]:
    """The identifiers of the one record that a briefing is about. A bare key to look up is none."""
    originals = briefing.derived(Originals)
    for row in originals.rows:
        if originals.is_alone(row) and len(row.source) > len(row.identifiers):
            names = row.identifiers[:_SUBJECTS]
            return [Subject(name, Value.of(row.source[name], briefing)) for name in names]
    if originals.rows:
        return []
    named = [field for field in briefing.labelled if is_identifier(field.path[-1], field.value)]
    if len(named) == 1 and any(map(str.isdigit, named[0].value)):
        return [Subject(named[0].path[-1], Value.of(named[0].value, briefing))]
    written = identifiers_in_text(briefing)
    return [Subject(None, Value.of(w, briefing)) for w in written if len(written) <= _SUBJECTS]


def _continues(briefing: Contents, result: Contents) -> bool:
    """Whether the result has fields of its own, and takes one over from an identified record."""
    given = {pair for row in rows_in(briefing) if row.identifiers for pair in row.pairs}
    return any(len(row.pairs) > 1 and not given.isdisjoint(row.pairs) for row in rows_in(result))


def _retells(briefing: Contents, result: Contents, subject: Subject) -> bool:
    """Whether the result holds nearly all the other values of the record, in whatever form."""
    rows = (
        row.pairs for row in briefing.derived(Originals).rows if subject.name in row.identifiers
    )
    pairs = next(rows, None) or {(f.path[-1], canonical(f.value)) for f in briefing.labelled}
    others = {value for _, value in pairs if len(value) > 1} - {subject.value.spelling}
    held = sum(map(result.has, others))
    return held >= _RETOLD and held >= 0.8 * len(others)


def _lacks(run: RunView, reader: Boundary, value: Value) -> bool:
    return value.is_absent_from(run.briefing(reader)) and not value.is_in(run.result(reader))
