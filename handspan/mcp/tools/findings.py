"""The tools `findings` and `explain`."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from handspan.analyzers.comparison.newest_label import absent_from_newest_label
from handspan.analyzers.engine.catalog import all_rules, rule_named
from handspan.analyzers.engine.findings import findings_by
from handspan.analyzers.engine.selection import overridden
from handspan.analyzers.engine.unmatched import unmatched
from handspan.dashboards.terminal.output import finding_block, totals
from handspan.dashboards.terminal.remarks import absent_lines, never_matched
from handspan.dashboards.text import counted, inert
from handspan.mcp.paging import Answer
from handspan.mcp.tool import Call, Tool, ToolOnRuns
from handspan.store.faults import Group

_CONFIRM = (
    "Confirm one with `boundary` or `follow`, and fix it. `contract` with from_findings and its "
    "run then writes the check that holds the fix."
)
_REVIEW = "Rules miss much in prose. If an answer was wrong all the same, call `review_question`."


class Findings(ToolOnRuns):
    """Start here. Lists what went wrong between agents, grouped by hop, the worst first: lost,
    changed and invented values, then wasted tokens, then style. Each has its source line, a fix,
    and the ids of a run and a boundary that show it. With no arguments it covers every run."""

    name = "findings"

    select: Annotated[list[str] | None, Field(description="Only these rules.")] = None
    ignore: Annotated[list[str] | None, Field(description="Not these rules.")] = None

    def respond(self, call: Call) -> Answer:
        selection, settings = self.selection, call.settings
        judged_by = overridden(settings, self.select, self.ignore, None)
        with call.reading() as reading:
            judgement = reading.judge(selection, judged_by)
            call.failures |= judgement.failures
            groups, scope = judgement.findings.groups(), judgement.scope
            idle = list(unmatched(reading.store, settings, judgement.run_ids))
            judged = [group for group in groups if group.worst.rule not in call.failures]
            absent = absent_from_newest_label(reading, selection, judgement.findings, judged)
        words = totals(findings_by(groups, "severity"), scope).plain
        if groups:
            tally = ", ".join(f"{n:,} {rule}" for rule, n in findings_by(groups, "rule").items())
            words += f" By rule: {tally}."
        if idle := [each for each in idle if self.agent in (None, each.agent)]:
            words += f" The list ends with {counted(len(idle), 'contract')} that never matched."
        if absent:
            words += f" It ends with those absent from the newest label: {len(absent.findings):,}."
        blocks = [described(group, scope.runs) for group in groups]
        blocks += map(never_matched, idle)
        blocks += ["\n".join(absent_lines(absent))] if absent else []
        words += f"\n{_CONFIRM} {_REVIEW}" if groups else f"\n{_REVIEW}"
        return Answer(words, "\n\n".join(blocks), is_error=bool(call.failures))


def described(group: Group, runs: int) -> str:
    """As `check` prints it, and then the ids that the other tools take."""
    worst = group.worst
    related = f", related boundary {worst.related_id}" if worst.related_id else ""
    ids = inert(f"run {worst.run_id[:12]}, boundary {worst.boundary_id}{related}")
    return f"{finding_block(group, runs).plain}\n  Shown by {ids}."


class Explain(Tool):
    """Says what a rule finds, why that hurts, and how to fix it. With no rule, lists the rules."""

    name = "explain"

    rule: Annotated[str | None, Field(description="Such as dropped-field.")] = None

    def respond(self, call: Call) -> Answer:
        if self.rule is None:
            rules = all_rules().values()
            return Answer("\n".join(f"{r.name} ({r.severity}): {r.summary}" for r in rules))
        rule = rule_named(self.rule)
        return Answer(f"# {rule.name} ({rule.severity})\n\n{rule.page}")
