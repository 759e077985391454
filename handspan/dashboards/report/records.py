"""What a report says, as plain data. The JSON report is these records, field for field."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from handspan.analyzers.economics.figures import Economics, Spend
from handspan.analyzers.lineage.hops import State
from handspan.dashboards.text import Ending
from handspan.model.records import Kind, Severity, Shape, Status
from handspan.store.figures import Standing as Standing

Level = Literal["error", "warning", "info", "ok"]
LEVELS: tuple[Level, ...] = ("error", "warning", "info", "ok")
CALLS_FOR_A_TREND = 6
STANDINGS: dict[Standing, str] = {
    "over": "Over budget",
    "near": "Near the limit",
    "within": "Within budget",
    "answer": "Answer to a person",
}
FateState = Literal[
    "lost", "changed", "invented", "not briefed", "not prompted", "not read", "discarded"
]
Sighting = Literal["last seen", "missing", "not read"]


class OpenBoundary(NamedTuple):
    """One whose agent is still at work."""

    run_id: str
    boundary_id: str
    sender: str
    agent: str


@dataclass(frozen=True, slots=True)
class Flag:
    """A finding as a label in a table."""

    rule: str
    severity: Severity
    fault: int | None
    """Its fault's number, unless the report leaves that fault out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class HopHealth:
    """Every boundary from one sender to one agent."""

    number: int
    sender: str
    agent: str
    level: Level
    """That of its worst finding; at least a warning for a failure, and a note if unjudged."""
    calls: int
    failed: int
    unfinished: int
    unjudged: int
    """The part of `unfinished` that did end, but whose tracer sent no result."""
    tokens: int
    """Of all its briefings and results."""
    results: int
    """Those of calls that ended well. The sizes and the trend are of these."""
    p50_tokens: int | None
    p95_tokens: int | None
    largest_tokens: int | None
    largest_budget: int | None
    """The budget of the largest result. None for an answer to a person."""
    over_budget: int
    structured: int
    """Results that have fields or headings."""
    fields_declared: int
    """Each field under `requires` or `keeps`, once for each call."""
    fields_kept: int
    """Of those declared."""
    other_fields_lost: int
    """Lost or changed, with nothing declared."""
    spent: Spend
    """By the agent's own model calls."""
    trend: tuple[int, ...]
    """The median result of each of a few even stretches, oldest first."""
    change: float | None
    """How much the median result grew from the first half to the second; 1 is twice the size."""
    losses: tuple[int, int]
    """The calls that lost or changed a value, of the first `calls // 2` and of the rest."""
    findings: tuple[Flag, ...]

    @property
    def failures(self) -> int:
        return self.failed + self.unfinished - self.unjudged

    @property
    def loss_change(self) -> float:
        """How much the share of calls with a loss grew from the first half to the second."""
        if self.calls < CALLS_FOR_A_TREND:
            return 0
        return self.losses[1] / (self.calls - self.calls // 2) - self.losses[0] / (self.calls // 2)


@dataclass(frozen=True, slots=True)
class MapNode:
    """An agent on the map, with the hop that leads to it and the hops that start from it."""

    agent: str
    hop: HopHealth | None
    onward: tuple[MapNode, ...]
    repeat: Literal["cycle", "elsewhere"] | None = None
    """Set when its hops are drawn in another place: on the way here, or somewhere else."""


@dataclass(frozen=True, slots=True)
class RunLimits:
    """How much of one run is shown, whatever its size."""

    steps: int = 40
    fields: int = 20
    excerpt_chars: int = 1500
    tool_calls: int = 120
    """Shared among the steps that have any."""
    whole_chars: int = 100_000
    """The longest text that can be opened whole."""
    all_whole_chars: int = 400_000
    """For all such texts together."""


@dataclass(frozen=True, slots=True)
class Limits:
    """How much detail a report holds, whatever the size of the store."""

    faults: int = 100
    boundaries: int = 200
    hops: int = 60
    hop_health: int = 300
    points_per_hop: int = 60
    trend_points: int = 1500
    cost_rows: int = 20
    excerpt_chars: int = 3000
    runs: int = 12
    per_run: RunLimits = field(default_factory=RunLimits)


@dataclass(frozen=True, slots=True, kw_only=True)
class BoundaryFigures:
    """A boundary's figures, without its text."""

    run_id: str
    boundary_id: str
    kind: Kind
    sender: str
    agent: str
    status: Status
    ending: Ending
    source: str | None
    started_at: datetime | None
    """None when its log had no clock."""
    duration_ms: float | None
    briefing_tokens: int | None
    result_tokens: int | None
    result_shape: Shape | None
    budget: int | None
    """None unless it has a result that is for another agent."""
    standing: Standing | None
    """None unless it ended well, with a result."""

    @property
    def key(self) -> str:
        """A boundary's id is unique only within its run."""
        return f"{self.run_id}-{self.boundary_id}"

    @property
    def went_wrong(self) -> bool:
        return self.ending in ("error", "unfinished")

    @property
    def load(self) -> float:
        """Its result as a share of its budget."""
        return (self.result_tokens or 0) / self.budget if self.budget else 0.0


@dataclass(frozen=True, slots=True)
class ExcerptPart:
    """Plain text, the highlighted value of a finding, or a note of what is skipped."""

    kind: Literal["text", "mark", "gap"]
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Excerpt:
    """As much of a briefing or result as a report shows."""

    tokens: int
    shape: Shape
    pieces: tuple[ExcerptPart, ...]
    fields: tuple[str, ...]
    """Given in place of text that was not captured."""
    heaviest: tuple[tuple[str, int], ...]
    notes: tuple[str, ...]
    """Each way in which this differs from the original payload."""
    sighting: Sighting | None = None
    """What became of the finding's field here."""
    characters: int = 0
    """Of all the text that was captured."""
    whole: tuple[ExcerptPart, ...] = ()
    """All of a text that `pieces` shortens, if it can be opened whole."""

    @property
    def is_shortened(self) -> bool:
        return any(piece.kind == "gap" for piece in self.pieces)

    @property
    def is_marked(self) -> bool:
        return any(piece.kind == "mark" for piece in self.pieces)


@dataclass(frozen=True, slots=True)
class Fate:
    """A value that did not get through one boundary as it was."""

    state: FateState
    field: str
    value: str | None
    changed_to: str | None
    rule: str | None = None
    """That of its finding. None if `check` sees no fault in it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolUse:
    """One call of a tool by an agent."""

    span_id: str
    name: str
    status: Status
    preview: str | None
    """The start of its arguments."""
    arguments: Excerpt | None
    result: Excerpt | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """One boundary: its briefing beside its result."""

    crossing: BoundaryFigures
    run_name: str | None
    run_label: str | None
    briefing: Excerpt | None
    result: Excerpt | None
    error: str | None
    offered_tokens: int | None = None
    """The briefing's size before a handoff's filter."""
    delivered_tokens: int | None = None
    """What the sender got of the result, with any frame around it."""
    extras: tuple[tuple[str, Excerpt], ...] = ()
    fates: tuple[Fate, ...] = ()
    tool_calls: tuple[ToolUse, ...] = ()
    """Those that are shown, in order."""
    all_tool_calls: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportedFault:
    """A group of findings, represented by its worst one."""

    number: int
    addresses: tuple[str, ...]
    """Its own, and then those of the other hops of its chain. Unlike `number`, they last."""
    rule: str
    severity: Severity
    sender: str
    agent: str
    field: str | None
    source: str | None
    message: str
    fix: str
    times: int
    runs: int
    tokens: int | None
    """At stake, over all its findings. None where its rule weighs none."""
    last_run_id: str
    evidence: tuple[Evidence, ...]
    """Upstream first."""


@dataclass(frozen=True, slots=True)
class Row:
    evidence: Evidence
    findings: tuple[Flag, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class HopSizes:
    """The results that one agent returned to one sender."""

    sender: str
    agent: str
    results: int
    over_budget: int
    median_tokens: int
    largest_tokens: int
    budgets: tuple[int, ...]
    """Empty when all its results are answers to a person."""
    points: tuple[BoundaryFigures, ...]
    """Smallest first. Of many, an even spread by size, and those furthest over budget."""


@dataclass(frozen=True, slots=True)
class Trend:
    """Results in the order recorded. Each point is the worst of `stride` in a row."""

    stride: int
    points: tuple[tuple[int, BoundaryFigures], ...]
    """Each with its place in that order, from 1."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Totals:
    """Over everything chosen, whatever the report leaves out."""

    runs: int
    """Those with a boundary or a finding."""
    boundaries: int
    agents: int
    hops: int
    failed: int
    unfinished: int
    unjudged: int
    """The part of `unfinished` that did end, but whose tracer sent no result."""
    handed_on: int
    """Results for another agent. The next three figures are of these alone."""
    handed_on_tokens: int
    median_tokens: int | None
    prose: int
    standings: dict[Standing, int]
    findings: dict[Severity, int]
    faults: dict[Severity, int]
    running: int = 0
    """Agents that are still at work, which only a live page knows. They are not `unfinished`."""


@dataclass(frozen=True, slots=True)
class Verdict:
    level: Level
    headline: str
    detail: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    version: str
    made_at: datetime
    scope: dict[str, str]
    """The options that narrowed it, by name."""
    encoding: str
    budget: int
    content: bool
    """False when captured text is left out."""
    empty: bool
    """True when nothing has been recorded."""
    verdict: Verdict
    totals: Totals
    left_out: dict[str, str]
    """For each part that is incomplete, a sentence that says how."""
    faults: tuple[ReportedFault, ...]
    boundaries: tuple[Row, ...]
    hop_health: tuple[HopHealth, ...]
    hops: tuple[HopSizes, ...]
    trend: Trend
    economics: Economics
    runs: tuple[RunDetail, ...] = ()
    """The worst first."""

    def anchor(self, number: int) -> str:
        """The id of that fault in the page: its address, unless an earlier fault shares that."""
        own = next((f.addresses[0] for f in self.faults if f.number == number), None)
        first = next((f.number for f in self.faults if f.addresses[0] == own), None)
        return f"fault-{own}" if first == number else f"fault-{own}-{number}"


@dataclass(frozen=True, slots=True, kw_only=True)
class TimelineStep:
    """One boundary on the timeline."""

    number: int
    """Its place among all of the run's, from 1, each before those that it encloses."""
    depth: int
    encloses: bool
    """Whether other boundaries ran inside it."""
    start: float
    end: float
    """Both are shares of the run's length, from 0 to 1."""
    rules: tuple[tuple[str, Severity], ...]
    """Those with a finding here, the worst first."""
    evidence: Evidence
    asked: str | None = None
    answered: str | None = None
    """The starts of its briefing and its result, each on one line."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Cell:
    """What became of a value at one step."""

    step: int
    state: State
    in_briefing: bool
    changed_to: str | None
    words: str = ""
    """Its state, as the page says it. They hold no captured text."""
    rule: str | None = None
    """That of the finding that blames this step for this value."""
    quote: str | None = None
    """The sentence in which the value stands here."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LineageRow:
    """One value of a field, through the run."""

    field: str
    value: str | None
    """None when text is not captured, or is left out."""
    has_finding: bool
    lost_at: str | None
    """The agent after which it never came back."""
    lost_in: int | None
    """The number of that step."""
    cells: tuple[Cell, ...]
    """For the steps that are shown and lie on its path."""
    never_arrived: bool
    """Whether it was lost on the way to `lost_at`, which is then not to blame."""
    in_request: bool = False
    reader: str | None = None
    """The model whose review found its fault."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Exchange:
    """What a run was asked, and what it answered."""

    first: BoundaryFigures
    asked: Excerpt | None
    last: BoundaryFigures
    """The outermost boundary that ended last, or is still at work."""
    answered: Excerpt | None
    error: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class RunDetail:
    run_id: str
    name: str | None
    label: str | None
    started_at: datetime | None
    duration_ms: float | None
    """None unless every boundary has a clock. The timeline then gives only the order."""
    boundaries: int
    failed: int
    unfinished: int
    unjudged: int
    """The part of `unfinished` that did end, but whose tracer sent no result."""
    findings: dict[Severity, int]
    steps: tuple[TimelineStep, ...]
    strands: tuple[LineageRow, ...]
    left_out: dict[str, str]
    """For `steps` and `strands`, where incomplete, a sentence that says how."""
    running: int = 0
    exchange: Exchange

    @property
    def columns(self) -> list[TimelineStep]:
        """The steps that some value passes."""
        passed = {cell.step for row in self.strands for cell in row.cells}
        return [step for step in self.steps if step.number in passed]
