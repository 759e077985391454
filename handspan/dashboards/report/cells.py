"""A hop's figures put into words, alike for HTML and Markdown."""

import re

from handspan.dashboards.report.health import Fault
from handspan.dashboards.report.overview import HopHealth
from handspan.dashboards.text import counted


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


def reach(fault: Fault, runs: int) -> str:
    """How much a fault affects."""
    seen = f"{fault.runs:,} of {counted(runs, 'run')}"
    return f"{seen}, {counted(fault.tokens, 'token')}" if fault.tokens else seen
