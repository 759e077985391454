"""The jinja2 set-up and filters that the HTML and Markdown reports share."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from handspan.analyzers.run_figures import BAND
from handspan.dashboards.costs import KEY, cost_of, headlines, sheets
from handspan.dashboards.report.agent_map import map_of
from handspan.dashboards.report.facets import choices_of, facets_of
from handspan.dashboards.report.records import (
    CALLS_FOR_A_TREND,
    STANDINGS,
    HopHealth,
    ReportedFault,
)
from handspan.dashboards.text import ENDINGS, clipped, counted, counted_findings, duration, figure

_LOSS_WEIGHT = 10**9


def environment(
    finalize: Callable[[object], object], *, autoescape: bool, packages: Sequence[str] = ()
) -> Environment:
    """Every printed value passes through `finalize`, so no template can forget to escape one.

    The templates of `packages` come before the report's own.
    """
    made = Environment(
        loader=ChoiceLoader(list(map(PackageLoader, (*packages, "handspan.dashboards.report")))),
        autoescape=autoescape,
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters.update(
        clipped=clipped, counted=counted, duration=duration, figure=figure, moment=_moment
    )
    made.filters.update(counted_findings=counted_findings, headlines=headlines, sheets=sheets)
    made.filters.update(agent_map=map_of, dollars=cost_of, fields_kept=fields_kept)
    made.filters.update(growth=growth, name_parts=name_parts, reach=reach, share=share)
    made.filters.update(losses=losses, trend_order=trend_order)
    made.globals.update(COST_KEY=KEY, BAND=BAND, STANDINGS=STANDINGS, ENDINGS=ENDINGS)
    made.filters.update(exact=_exact, facets=facets_of, choices=choices_of)
    return made


def _moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"


def share(part: int, whole: int) -> str:
    """Only none is 0%, and only all is 100%."""
    if not whole:
        return "–"
    percent = round(100 * part / whole)
    if 0 < part < whole and percent in (0, 100):
        return ">99%" if percent else "<1%"
    return f"{percent}%"


def fields_kept(hop: HopHealth) -> str:
    kept = f"{hop.fields_kept:,} of {hop.fields_declared:,}" if hop.fields_declared else ""
    lost = f"{hop.other_fields_lost:,} {'more ' if kept else ''}lost"
    return ", ".join(filter(None, (kept, lost if hop.other_fields_lost else ""))) or "–"


def name_parts(name: str) -> list[str]:
    """A name, split where a line may break."""
    return re.split(r"(?<=[_./:])|(?<=[a-z])(?=[A-Z])", name)


def growth(change: float | None) -> str:
    if change is None:
        return "–"
    return f"{change:+,.0%}".replace("-", "\N{MINUS SIGN}") if round(change, 2) else "0%"


def losses(hop: HopHealth) -> str:
    """Empty where there were none, or too few calls for a trend."""
    (earlier, later), half = hop.losses, hop.calls // 2
    is_told = hop.calls >= CALLS_FOR_A_TREND and (earlier or later)
    return f"losses {earlier:,}/{half:,} → {later:,}/{hop.calls - half:,}" if is_told else ""


def trend_order(hop: HopHealth) -> float | None:
    """A change in losses outweighs any change in size."""
    rise = hop.loss_change
    return rise * _LOSS_WEIGHT + (hop.change or 0) if rise else hop.change


def reach(fault: ReportedFault, runs: int) -> str:
    """The runs and tokens that a fault affects."""
    seen = f"{fault.runs:,} of {counted(runs, 'run')}"
    return f"{seen}, {counted(fault.tokens, 'token')}" if fault.tokens else seen


def _exact(text: str) -> Markup:
    """For a form's value, which must come back as it is and so cannot be made safe to read."""
    return Markup().join(c if c.isprintable() else Markup("&#{};").format(ord(c)) for c in text)
