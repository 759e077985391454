"""A value comes out different from how it went in.

## What it finds

**An error** when a field or value that the agent `keeps` comes out with another value.

**A warning**, with nothing declared, when:

- an identifier or an amount of money comes out of its field with another value;
- a value that the agent read vanishes, and something very like it stands in its result, in a
  briefing that it writes or in a tool's arguments: swapped digits, one wrong digit, another unit,
  another day. Where the new value may have been worked out or proposed, the finding is an **info**.

`1234.5`, `1,234.50` and `1.234,50` are one amount. A total, a rounding or a conversion is no
change. Nor is any value that the agent read, so one row's price given for another's is missed.

## Why it hurts

Models retype values, and a transposed digit still looks right. Every later agent then works on
the wrong record or the wrong sum, and nothing is missing that a check could notice.

## The fix

Copy such values from the briefing into the result in code, and let the model decide only the
rest. Give a value that is meant to differ a name of its own, such as `amount_after_discount`.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from handspan.analyzers.engine.rule import Rule, kept_value, quoted
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.declarations import broken_term
from handspan.analyzers.lineage.fates import Fates
from handspan.analyzers.lineage.faults import Misstatement
from handspan.analyzers.lineage.loss_wording import passages
from handspan.analyzers.lineage.rows import rows_in
from handspan.model.records import Boundary, Finding
from handspan.payloads.names import MONEY, name_words, plain_name
from handspan.payloads.privacy.redaction import REDACTED
from handspan.payloads.search.contents import Contents
from handspan.payloads.search.declared import lost_values
from handspan.payloads.search.identifiers import is_identifier, is_placeholder
from handspan.payloads.search.mentions import Mention
from handspan.payloads.search.values import Scalar, canonical, is_amount

_MOVING = frozenset(
    {"next", "last", "current", "previous", "prev", "parent", "running", "tokens", "cursor"}
)
_CALCULATING = ("discount", "tax", "conver", "pric", "calc", "comput", "adjust", "round")


@dataclass(frozen=True, slots=True)
class Change:
    name: str
    old: Scalar
    new: Scalar
    is_declared: bool


def check(run: RunView) -> Iterator[Finding]:
    changes = [
        (boundary, change)
        for boundary in run.boundaries
        for change in run.unless_none(
            "changes", boundary, functools.partial(_changes, run, boundary)
        )
    ]
    made_inside: dict[tuple[str | None, str, str], list[str]] = defaultdict(list)
    for boundary, change in changes:
        made = boundary.parent_id, plain_name(change.name), canonical(change.new)
        made_inside[made].append(boundary.boundary_id)
    declared_outside: set[tuple[str, str]] = set()
    for boundary, change in changes:
        mark = plain_name(change.name)
        is_declared = change.is_declared or (boundary.boundary_id, mark) in declared_outside
        # An agent that only returns what one inside it changed is not at fault.
        inner = made_inside.get((boundary.boundary_id, mark, canonical(change.new)))
        if not inner:
            yield _finding(run, boundary, change, is_declared)
        elif is_declared:
            declared_outside.update((child, mark) for child in inner)
    told = {canonical(change.new) for _, change in changes}
    for it in run.derived(Fates).changed:
        if it.original and canonical(it.claim.text) not in told:
            yield _finding_in_prose(it, it.original)


def _finding_in_prose(it: Misstatement, original: Mention) -> Finding:
    agent, name = it.place.party.name, it.claim.field or original.field
    term = broken_term(it.place.party, original) if it.place.role == "result" else None
    duty = "; it must be kept" if term else ""
    return RULE.finding(
        it.place.crossing,
        f"{agent} read {quoted(original.text)} and wrote {quoted(it.claim.text)} in "
        f"{it.place.description}; nothing that it read gives the new value, and the old one is "
        f"gone{duty}.{passages(Read=original, Wrote=it.claim)}",
        f"pass {name or f'the {it.claim.kind}'} around {agent} in code, so no model retypes it.",
        severity="error" if term else "warning" if it.is_sure else "info",
        field=term or name or it.claim.kind,
        value=kept_value(original.text),
        source=it.place.party.boundary.source,
        evidence="declared" if term else "near copy",
    )


def _finding(run: RunView, boundary: Boundary, change: Change, is_declared: bool) -> Finding:
    result = run.result(boundary)
    is_hashed = result is None or result.hashed
    how = (
        "with one value and came out with another"
        if is_hashed
        else f"as {quoted(change.old)} and came out as {quoted(change.new)}"
    )
    return RULE.finding(
        boundary,
        f"{change.name} entered {boundary.agent} {how}{'; it must be kept' * is_declared}.",
        f"copy {change.name} from the briefing in code, or give the new value a name of its own.",
        severity="error" if is_declared else "warning",
        field=change.name,
        value=None if is_hashed else kept_value(change.old),
        evidence="declared" if is_declared else "same field",
    )


def _changes(run: RunView, boundary: Boundary) -> Iterator[Change]:
    briefing, result = run.briefing(boundary), run.result(boundary)
    if briefing is None or result is None:
        return
    kept = run.contract(boundary).keeps or ()
    for name in kept:
        is_known = name in boundary.lost or (
            result.whole and f"keeps:{name}" not in boundary.checked
        )
        if is_known and (pair := _replaced(name, briefing, result)):
            yield Change(name, *pair, is_declared=True)
    if (
        boundary.kind in ("node", "handoff")
        or briefing.hashed
        or not (briefing.whole and result.whole)
    ):
        return
    said = {plain_name(name.rpartition(".")[2]) for name in kept}
    labelled = result.labelled if boundary.result and boundary.result.shape == "sectioned" else ()
    names = dict.fromkeys(f.path[-1] for f in (*result.columns.filled, *labelled) if f.path)
    for name in (name for name in names if plain_name(name) not in said and _is_watched(name)):
        pair = _replaced(name, briefing, result)
        if pair and _is_unexpected(boundary, name, pair, briefing, result):
            yield Change(name, *pair, is_declared=False)


@functools.lru_cache(maxsize=4096)
def _is_watched(name: str) -> bool:
    words = name_words(name)
    return _MOVING.isdisjoint(words) and (
        is_identifier(name, "1") or not MONEY.isdisjoint(words[-1:])
    )


def _replaced(name: str, briefing: Contents, result: Contents) -> tuple[Scalar, Scalar] | None:
    """The field's one value before, and its one other value after."""
    if len(after := result.values_of(name)) != 1 or len(before := briefing.values_of(name)) != 1:
        return None
    if REDACTED in (*before, *after) or (before == after and type(before[0]) is type(after[0])):
        return None
    if (
        is_placeholder(before[0])
        or is_placeholder(after[0])
        or not lost_values(name, briefing, result)
    ):
        return None
    return before[0], after[0]


def _is_unexpected(
    boundary: Boundary, name: str, pair: tuple[Scalar, Scalar], briefing: Contents, result: Contents
) -> bool:
    old, new = pair
    if briefing.has(canonical(new)) or canonical(old) in result.values:
        return False
    if is_identifier(name, old) and is_identifier(name, new):
        # A bare `id` is as likely to be that of something new, unless the record is the same.
        is_same_kind = len({re.split(r"[-_\d]", canonical(value))[0] for value in pair}) == 1
        return len(name_words(name)) > 1 or (
            is_same_kind and result.derived(_shared, briefing) >= 2
        )
    calculates = any(word.startswith(_CALCULATING) for word in name_words(boundary.agent))
    is_converted = _replaced("currency", briefing, result) is not None
    return all(is_amount(canonical(v)) for v in pair) and not (
        calculates or is_converted or result.has(canonical(old))
    )


def _shared(result: Contents, briefing: Contents) -> int:
    given = {field for row in rows_in(briefing) for field in row.pairs}
    return sum(len(given & row.pairs) for row in rows_in(result))


RULE = Rule("changed-value", "warning", check, field_from="contract", loss="changed")
