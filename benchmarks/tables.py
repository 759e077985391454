"""What a measure finds, and how it is printed as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Target(NamedTuple):
    """One row of the table of targets."""

    measure: str
    handspan: str
    reference: str
    ratio: float | None
    target: str
    met: bool


def at_most(limit: float, measure: str, ours: float, theirs: float, unit: str, of: str) -> Target:
    reference, ratio = f"{figure(theirs)} {unit}, {of}", ours / theirs
    return Target(
        measure, f"{figure(ours)} {unit}", reference, ratio, f"at most {limit}", ratio <= limit
    )


@dataclass(frozen=True)
class Detail:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | float | None]]

    def __str__(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        cells = ((c if isinstance(c, str) else figure(c) for c in line) for line in lines)
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in cells)


@dataclass
class Outcome:
    targets: list[Target] = field(default_factory=list)
    details: list[Detail] = field(default_factory=list)


def figure(value: float | None) -> str:
    if value is None:
        return ""
    decimals = 0 if isinstance(value, int) or value >= 100 else 1 if value >= 10 else 2
    return f"{value:,.{decimals}f}"


def markdown(outcomes: Sequence[Outcome]) -> str:
    verdicts = {True: "met", False: "**missed**"}
    rows = [(*row[:-1], verdicts[row.met]) for outcome in outcomes for row in outcome.targets]
    columns = ("Measure", "handspan", "Reference", "Ratio", "Target", "Result")
    tables = [Detail("Targets", columns, rows)] if rows else []
    tables += (detail for outcome in outcomes for detail in outcome.details)
    return "\n".join(map(str, tables))
