"""What `/compare` shows: `handspan diff` of two labels' newest runs, or two runs side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from handspan.analyzers.comparison.figures import Comparison
from handspan.analyzers.comparison.named import compare_runs
from handspan.analyzers.engine.selection import RunSelector
from handspan.dashboards.differences import Differences, differences_of
from handspan.dashboards.live.filters import Filters
from handspan.dashboards.live.finding import ChosenRuns
from handspan.dashboards.live.watching import StoreSession
from handspan.dashboards.report.records import RunDetail, TimelineStep
from handspan.model.errors import HandspanError
from handspan.model.records import Payload
from handspan.store import RunSummary, Selection
from handspan.store.protocol import nothing_recorded
from handspan.store.run_index import Choice, RunPage

COMPARED_RUNS = 200
"""Of each side. Every run is read whole, so this is what keeps the page quick in a huge store."""


@dataclass(frozen=True, slots=True)
class NamedRuns:
    name: str
    runs: list[RunSummary]
    """Those that are compared, oldest first."""
    matching: int
    """How many have the name."""
    is_label: bool = False
    running: int = 0
    """Runs of a label that are left out, since an agent at work would count as a failed one."""

    @property
    def is_cut(self) -> bool:
        return self.matching > COMPARED_RUNS


@dataclass(frozen=True, slots=True)
class Pair:
    """The same handoff in two runs. One that only one run has is paired with None."""

    before: TimelineStep | None
    after: TimelineStep | None
    differs: dict[str, bool]
    """For the briefing and the result, where both runs have its whole text."""

    @property
    def is_unlike(self) -> bool:
        if not (self.before and self.after):
            return True
        return any(self.differs.values()) or self.before.rules != self.after.rules


@dataclass(frozen=True, slots=True)
class Compared:
    before: NamedRuns
    after: NamedRuns
    comparison: Comparison
    differences: Differences
    details: Sequence[RunDetail] = ()
    """Both runs, if each side is one."""
    pairs: Sequence[Pair] = ()


@dataclass(frozen=True, slots=True)
class CompareView:
    a: str
    b: str
    labels: list[str]
    """The most recently used first."""
    compared: Compared | None = None
    problems: Sequence[str] = ()


def compare_view(
    session: StoreSession,
    a: str,
    b: str,
    detail_of: Callable[[str], Sequence[RunDetail]],
    *,
    content: bool,
) -> CompareView:
    """With neither name, it compares the two newest labels. `detail_of` takes a run's id."""
    every = ChosenRuns.of(session, Filters(), content=content)
    every.page(1)  # Raises if the store is empty.
    labels = every.index.names().labels
    if not (a or b) and len(labels) > 1:
        b, a = labels[:2]
    selector = RunSelector(session.store, session.settings, nothing_recorded(""), "")
    sides, problems = [], []
    for name in filter(None, (a, b)):
        try:
            sides.append(_named(every, selector, name))
        except HandspanError as error:
            problems.append(f"{str(error)[:1].upper()}{str(error)[1:]}")
    if len(sides) < 2:
        return CompareView(a, b, labels, problems=list(dict.fromkeys(problems)))
    named = [(side.name, [run.run_id for run in side.runs]) for side in sides]
    comparison = compare_runs(selector, named, Selection(), content=content)
    compared = Compared(sides[0], sides[1], comparison, differences_of(comparison))
    if all(len(side.runs) == 1 for side in sides):
        details = [run for _, (run_id,) in named for run in detail_of(run_id)]
        if len(details) == len(sides):
            texts = _payloads(session, details) if content else {}
            compared = replace(compared, details=details, pairs=list(_pairs(details, texts)))
    return CompareView(a, b, labels, compared)


def _named(every: ChosenRuns, selector: RunSelector, name: str) -> NamedRuns:
    """As `handspan diff` reads a name, but a run's name and key count as captured text."""
    index, store, content = every.index, selector.store, every.choice.content
    if name == "last":
        newest = _shown(selector, _summaries(index.page(every.choice, COMPARED_RUNS)))
        return NamedRuns(name, newest[-1:], 1)
    page = index.page(Choice(Selection(label=name), content=content), COMPARED_RUNS)
    if page.runs:
        at_work = {each.run_id for each in every.session.running}
        runs = _shown(selector, _summaries(page))
        ended = [run for run in runs if run.run_id not in at_work] or runs
        return NamedRuns(name, ended, page.matching, is_label=True, running=len(runs) - len(ended))
    if content:
        runs = store.runs(Selection(run=name))
    else:
        run_id = store.run_id_starting(name.lower())
        runs = _summaries(index.page(every.choice, 1, run_id)) if run_id else []
    if not runs:
        raise HandspanError(f"there is no label or run “{name}”.")
    return NamedRuns(name, _shown(selector, runs[-COMPARED_RUNS:]), len(runs))


def _summaries(page: RunPage) -> list[RunSummary]:
    return [listed.run for listed in reversed(page.runs)]


def _shown(selector: RunSelector, runs: list[RunSummary]) -> list[RunSummary]:
    return selector.worth_showing(runs) or runs


_Payloads = dict[tuple[str, str, str], Payload | None]


def _payloads(session: StoreSession, details: Sequence[RunDetail]) -> _Payloads:
    return {
        (run.run_id, boundary.boundary_id, part): payload
        for run in session.store.records([detail.run_id for detail in details])
        for boundary in run.boundaries
        for part, payload in (("briefing", boundary.briefing), ("result", boundary.result))
    }


def _pairs(details: Sequence[RunDetail], payloads: _Payloads) -> Iterator[Pair]:
    """In the order of both runs, lined up by sender and agent as a diff lines up text."""
    old, new = (detail.steps for detail in details)
    hops = [
        [(s.evidence.crossing.sender, s.evidence.crossing.agent) for s in c] for c in (old, new)
    ]
    for tag, a, a_end, b, b_end in SequenceMatcher(None, hops[0], hops[1], False).get_opcodes():
        if tag == "equal":
            for one, other in zip(old[a:a_end], new[b:b_end], strict=True):
                yield Pair(one, other, _differs((one, other), payloads))
        else:
            yield from (Pair(step, None, {}) for step in old[a:a_end])
            yield from (Pair(None, step, {}) for step in new[b:b_end])


def _differs(steps: Sequence[TimelineStep], payloads: _Payloads) -> dict[str, bool]:
    differs = {}
    places = [(step.evidence.crossing.run_id, step.evidence.crossing.boundary_id) for step in steps]
    for part in ("briefing", "result"):
        one, other = (payloads.get((*place, part)) for place in places)
        if one and other and one.is_whole and other.is_whole:
            differs[part] = one.text != other.text
    return differs
