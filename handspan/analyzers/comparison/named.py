"""Comparing two labels or runs of a store, by their names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from handspan.analyzers.comparison.changes import compare
from handspan.analyzers.comparison.figures import Change, Comparison
from handspan.analyzers.comparison.sides import Side
from handspan.analyzers.comparison.unreviewed import of_rules_alone
from handspan.analyzers.engine.checking import view_of
from handspan.analyzers.engine.selection import RunSelector
from handspan.analyzers.engine.strip_content import strip_field, strip_finding
from handspan.config.options import nearest
from handspan.model.errors import HandspanError
from handspan.payloads.privacy.strip_content import without_data
from handspan.store import RunSummary, Selection


def compare_named(
    selector: RunSelector,
    before: str,
    after: str,
    selection: Selection | None = None,
    advance: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Each name is `last`, a label, or a run's name, key or id. Raises if one names no run.

    `selection` narrows both sides. `advance` is told how many runs are done, and of how many.
    """
    selection = selection or Selection()
    every, allowed = selector.runs(Selection()), selector.runs(selection)
    named = [
        (name, [run.run_id for run in _runs_named(name, every, allowed, selector.how_to_list)])
        for name in (before, after)
    ]
    return compare_runs(selector, named, selection, advance)


def compare_runs(
    selector: RunSelector,
    named: Sequence[tuple[str, Sequence[str]]],
    selection: Selection,
    advance: Callable[[int, int], None] | None = None,
    *,
    content: bool = True,
) -> Comparison:
    """`named` has the two sides, each as its name and the ids of its runs.

    Without `content` the figures are the same, and no message or field holds captured text.
    """
    sides: list[Side] = []
    for name, run_ids in named:
        found = of_rules_alone(selector, selector.store.each_finding(run_ids))
        if not content:
            # Faults are told apart by their fields, so those are masked only afterwards.
            found = (replace(strip_finding(finding), field=finding.field) for finding in found)
        sides.append(Side(name, list(filter(selection.covers, found)), selection))
        for records in selector.store.records(run_ids):
            with view_of(selector.store.path, records, selector.settings) as view:
                sides[-1].add(view)
            if advance:
                advance(sum(side.runs for side in sides), sum(len(ids) for _, ids in named))
    return compare(*sides) if content else _without_keys(compare(*sides))


def _without_keys(comparison: Comparison) -> Comparison:
    """With `*` for each key that may be data, such as a person's name."""

    def change(of: Change) -> Change:
        is_key = of.field and of.measure != "kind_kept"
        return replace(of, field=without_data(of.field or "", strict=True)) if is_key else of

    hops = [
        replace(
            hop,
            before=hop.before and replace(hop.before, result_fields=[]),
            after=hop.after and replace(hop.after, result_fields=[]),
            changes=list(map(change, hop.changes)),
        )
        for hop in comparison.boundaries
    ]
    findings = [
        replace(f, field=f.field and strip_field(f.rule, f.severity, f.field, strict=True))
        for f in comparison.findings
    ]
    return replace(comparison, boundaries=hops, findings=findings)


def _runs_named(
    name: str, every: list[RunSummary], allowed: list[RunSummary], how_to_list: str
) -> list[RunSummary]:
    if name == "last":
        return allowed[-1:]
    named = [run for run in every if run.label == name]
    # An unset variable in a script gives an empty name, with which every id starts.
    if name and not named:
        named = Selection(run=name).narrow(every)
    if not named:
        names = {word for run in every for word in (run.label, run.name, run.run_id[:8]) if word}
        spelled = {word.lower(): word for word in sorted({*names, "last"})}
        raise HandspanError(
            f"there is no label or run {name!r}. Did you mean {spelled[nearest(name, spelled)]}?",
            how_to_list,
        )
    allowed_ids = {run.run_id for run in allowed}
    if chosen := [run for run in named if run.run_id in allowed_ids]:
        return chosen
    raise HandspanError(f"--since or --agent leaves out every run of {name!r}.", how_to_list)
