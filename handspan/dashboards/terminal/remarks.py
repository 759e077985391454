"""The lines that follow the findings, in `check` and in the MCP tool."""

from __future__ import annotations

from collections.abc import Iterator

from handspan.analyzers.comparison.newest_label import Absent
from handspan.analyzers.engine.unmatched import Unmatched
from handspan.dashboards.text import counted, inert


def never_matched(idle: Unmatched) -> str:
    if idle.option is None:
        return inert(
            f"Never matched: the settings have a table for {idle.agent}, and no run has an "
            "agent of that name. Spell it as `handspan show` does."
        )
    return inert(
        f"Never matched: {idle.agent} {idle.option} {idle.term}, and none was seen to "
        f"come in, in {counted(idle.runs, 'run')}. Name a field of its briefing, a kind "
        "of value such as amount, a /pattern/ or a constraint."
    )


def absent_lines(absent: Absent, limit: int | None = None) -> Iterator[str]:
    yield inert(f"Absent from the newest label, {absent.label} ({counted(absent.runs, 'run')}):")
    for each in (shown := absent.findings[:limit]):
        field = f" ({each.field})" if each.field else ""
        yield inert(f"  {each.severity} {each.rule}{field}  {each.sender} → {each.agent}")
    if rest := len(absent.findings) - len(shown):
        yield f"  and {rest:,} more, which --all lists."
