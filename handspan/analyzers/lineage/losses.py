"""Values that were lost though nothing was declared, and the evidence for each."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.blame import Loss, lost_inside
from handspan.analyzers.lineage.faults import Drop
from handspan.analyzers.lineage.feeds import Feeds
from handspan.analyzers.lineage.graph import Value
from handspan.analyzers.lineage.kinds import Kinds
from handspan.analyzers.lineage.lost_identifiers import stranded
from handspan.analyzers.lineage.passthrough import Dropped, dropped_identifiers
from handspan.analyzers.lineage.trace_back import trace_back
from handspan.model.records import Boundary
from handspan.payloads.names import is_identifier_name, name_words
from handspan.payloads.search.contents import Contents
from handspan.payloads.search.identifiers import identifying_columns, is_placeholder

_KEY_IN_ERROR = re.compile(r"'(\w{1,80})'$")
_LACKS = re.compile(
    r"\b(?<!not )(?<!n't )(?<!no )"
    r"(?:no|missing|without|needs?|provide|(?:cannot|can't|could not|couldn't) find"
    r"|(?:do not|don't) have)(?::| an?| the| your| any)? \Z"
)
_LACKS_CHARS = 20
_STILL_NEEDED = re.compile(r"\b(?! (?:is |was )?(?:needed|necessary|required))")
_NOT_DENIED = re.compile(r"(?<!no )\b")
_IS_LACKING = re.compile(
    r" (?:is |was )?(?:missing|required|unknown|not (?:provided|given|found|specified))"
)
_NAMES_SOUGHT = 50


def record_drops(run: RunView) -> Iterator[Drop]:
    """The best evidence comes first. One loss may be given more than once."""
    names = {
        name
        for boundary in run.boundaries
        for name in run.unless_none("identifiers", boundary, partial(_identifiers, run, boundary))
    }
    sought = sorted(names)[:_NAMES_SOUGHT]
    for boundary in run.boundaries:
        yield from _missed(run, boundary, sought)
    for left_out in (_left_out_of_briefing, _left_out_of_result) if names else ():
        for boundary in run.boundaries:
            yield from left_out(run, boundary)
    yield from stranded(run)


def _identifiers(run: RunView, boundary: Boundary) -> Iterator[str]:
    """The names of the fields that hold one, in its briefing and its result."""
    for contents in filter(None, (run.briefing(boundary), run.result(boundary))):
        if not isinstance(contents.data, str) or "{" in contents.data:
            yield from (column.path[-1] for column in identifying_columns(contents))


def _missed(run: RunView, boundary: Boundary, identifiers: list[str]) -> Iterator[Drop]:
    """The agent shows that it lacks a field, and an earlier one had it."""
    lacked = partial(_lacked, run, boundary, identifiers)
    for name, sign in run.unless_none("lacked", boundary, lacked, identifiers):
        if loss := trace_back(run, boundary, name).loss:
            yield Drop(name, loss, "consequence", f"{boundary.agent} {sign}", boundary)


def _lacked(run: RunView, boundary: Boundary, identifiers: list[str]) -> Iterator[tuple[str, str]]:
    briefing = run.briefing(boundary)
    if briefing and briefing.whole and not briefing.hashed:
        for name, sign in _signs_of_lack(run, boundary, briefing, identifiers):
            if all(map(is_placeholder, briefing.values_of(name))):
                yield name, sign


def _signs_of_lack(
    run: RunView, boundary: Boundary, briefing: Contents, identifiers: list[str]
) -> Iterator[tuple[str, str]]:
    if boundary.error_type in ("KeyError", "AttributeError") and (
        key := _KEY_IN_ERROR.search(boundary.error or "")
    ):
        yield key[1], f"then failed with a {boundary.error_type} for it"
    if not identifiers:
        return
    result = run.result(boundary)
    for contents, sign in (
        (briefing, "was given a blank for it"),
        (result, "returned a blank for it"),
    ):
        yield from ((name, sign) for name in (_blank_identifiers(contents) if contents else ()))
    for name in identifiers:
        words = name_words(name)
        if result and len(words) > 1 and _says_it_lacks(words, result):
            yield name, "says that it lacks it"


def _blank_identifiers(contents: Contents) -> Iterable[str]:
    held = contents.columns.held
    blank = [
        (at, column.path[-1])
        for column in contents.columns.all[1:]
        if is_identifier_name(column.path[-1])
        for at in column.places
        if is_placeholder(held[at])
    ]
    return dict.fromkeys(name for _, name in sorted(blank))


def _says_it_lacks(words: Sequence[str], result: Contents) -> bool:
    if not (text := result.text_with(words)):
        return False
    for name in re.finditer("[ _-]?".join(map(re.escape, words)), text):
        start, end = name.span()
        before = max(start - _LACKS_CHARS, 0)
        if _LACKS.search(text, before, start) and _STILL_NEEDED.match(text, end):
            return True
        if _IS_LACKING.match(text, end) and _NOT_DENIED.match(text, start):
            return True
    return False


def _left_out_of_briefing(run: RunView, reader: Boundary) -> Iterator[Drop]:
    """A sender hands a record on, its own or another agent's, minus an identifier."""
    briefing = run.briefing(reader)
    if not briefing or not isinstance(briefing.data, dict) or briefing.hashed or not briefing.whole:
        return
    parent = run.parent(reader)
    for holder, dropped in _dropped_on_the_way(run, reader, briefing):
        if not _is_restored(run, reader, dropped.value):
            how = "not briefed" if holder is parent else "not passed on"
            loss = Loss(dropped.value, holder, how, reader)  # type: ignore[arg-type]
            yield Drop(dropped.name, loss, "passed through", _got_through(dropped.shared))


def _dropped_on_the_way(
    run: RunView, reader: Boundary, briefing: Contents
) -> Iterator[tuple[Boundary, Dropped]]:
    """From its feeders' results or, if it has none, from its parent's briefing."""

    def dropped_from(source: Contents | None) -> list[Dropped]:
        return list(dropped_identifiers(source, briefing, returned=False)) if source else []

    if run.derived(_returned_records).paths_of_copies(briefing):
        for feeder in run.derived(Feeds).feeders(reader):
            yield from ((feeder, dropped) for dropped in dropped_from(run.result(feeder)))
    if parent := run.parent(reader):
        not_briefed = dropped_from(run.briefing(parent))
        if not_briefed and not run.derived(Feeds).feeders(reader):
            yield from ((parent, dropped) for dropped in not_briefed)


def _returned_records(run: RunView) -> Kinds:
    return Kinds(*filter(None, map(run.result, run.boundaries)))


def _left_out_of_result(run: RunView, boundary: Boundary) -> Iterator[Drop]:
    def not_returned() -> Iterable[Dropped]:
        briefing, result = run.briefing(boundary), run.result(boundary)
        return dropped_identifiers(briefing, result, returned=True) if briefing and result else ()

    # A graph node returns an update, and the state keeps whatever that leaves out.
    if boundary.kind == "node" or not run.is_handed_on(boundary):
        return
    for dropped in run.unless_none("not returned", boundary, not_returned):
        # get_customer(order) is expected to be about the customer.
        subjects = {word for name in dropped.answer_about for word in name_words(name)[:-1]}
        if subjects.isdisjoint(name_words(boundary.agent)) and not _is_restored(
            run, boundary, dropped.value
        ):
            loss = lost_inside(run, boundary, dropped.value)
            yield Drop(dropped.name, loss, "passed through", _got_through(dropped.shared))


def _got_through(shared: int) -> str:
    return f"{shared} other field{'s' * (shared != 1)} of that record got through"


def _is_restored(run: RunView, boundary: Boundary, value: Value) -> bool:
    """Whether the sender keeps hold of the value, and gives it to whoever comes next."""
    # A handoff's history has the value only as it has everything, and apart from this result.
    if readers := [r for r in run.derived(Feeds).fed_by(boundary) if r.kind != "handoff"]:
        return not any(value.is_absent_from(run.briefing(reader)) for reader in readers)
    parent = run.parent(boundary)
    return parent is not None and not value.is_absent_from(run.result(parent))
