"""`handspan check`: the findings, grouped, and an exit code for CI."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from handspan.analyzers.comparison.newest_label import absent_from_newest_label
from handspan.analyzers.engine.baseline import is_known
from handspan.analyzers.engine.catalog import chosen_rules
from handspan.analyzers.engine.coverage import gaps_in
from handspan.analyzers.engine.findings import findings_by, rank_of
from handspan.analyzers.engine.rule import Rule
from handspan.analyzers.engine.selection import overridden
from handspan.analyzers.engine.spill import SpillList
from handspan.analyzers.engine.unmatched import unmatched
from handspan.cli import baseline_file, options
from handspan.cli.output import CANNOT, FINDINGS, complain, print_json
from handspan.cli.reading import read_store
from handspan.config.settings import load_settings
from handspan.dashboards.ci import github, junit, sarif
from handspan.dashboards.ci.notices import Notice, notices_of
from handspan.dashboards.terminal.output import GROUPS_SHOWN, console, print_findings, totals
from handspan.dashboards.terminal.remarks import absent_lines, never_matched
from handspan.dashboards.text import not_judged
from handspan.model.errors import HandspanError
from handspan.model.records import SEVERITIES, Finding
from handspan.store import Selection


class FailOn(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"
    NEVER = "never"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"
    SARIF = "sarif"
    JUNIT = "junit"


def command(
    store: options.StoreOption = None,
    run: options.RunOption = None,
    label: options.LabelOption = None,
    since: options.SinceOption = None,
    agent: options.AgentOption = None,
    budget: options.BudgetOption = None,
    select: Annotated[
        list[str] | None, typer.Option(metavar="RULES", help="Only these rules, by comma.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="RULES", help="Not these rules, by comma.")
    ] = None,
    fail_on: Annotated[
        FailOn, typer.Option(case_sensitive=False, help="Exit 1 on findings this severe.")
    ] = FailOn.ERROR,
    every: Annotated[
        bool, typer.Option("--all", help=f"List every hop, not the worst {GROUPS_SHOWN}.")
    ] = False,
    format: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TEXT,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Leave out the findings that it lists.")
    ] = None,
    write_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Accept these findings as the baseline.")
    ] = None,
) -> None:
    """Print the findings, the worst first."""
    if baseline and write_baseline:
        raise HandspanError(
            "--baseline and --write-baseline cannot be used together.",
            "--write-baseline alone replaces the file with the findings of now.",
        )
    known = baseline_file.read(baseline) if baseline else None
    settings = load_settings(store=store)
    judged_by = overridden(settings, select, ignore, budget, "--")
    rules = chosen_rules(judged_by.select, judged_by.ignore)
    selection = options.selection(run, label, since, agent)
    with read_store(settings) as reading:
        judgement = reading.judge(selection, judged_by)
        reading.report(judgement.failures)
        groups, scope, sifted = judgement.findings.groups(), judgement.scope, None
        gaps = gaps_in(
            reading.store, settings, None if selection == Selection() else judgement.run_ids
        )
        idle = [
            each
            for each in unmatched(reading.store, settings, judgement.run_ids)
            if agent in (None, each.agent)
        ]
        if known is not None:
            ran = {rule.name for rule in rules} - reading.failed
            sifted = baseline_file.sift(
                known, groups, lambda: reading.store.records(reading.run_ids(judgement)), ran, agent
            )
        listed_groups = sifted.new if sifted else groups
        judged = [group for group in listed_groups if group.worst.rule not in reading.failed]
        absent = absent_from_newest_label(reading, selection, judgement.findings, judged)
        if format is not Format.TEXT:
            new = (f for f in judgement.findings if not (known and is_known(f, known)))
            if format is Format.JSON:
                listed = _worst_first(new)
            else:
                notices = notices_of(new, scope.runs, Path.cwd())

    remarks = []
    if sifted:
        groups, remarks = sifted.new, list(sifted.lines())
    elif write_baseline and reading.failed:
        remarks = ["The baseline was not written, since a rule failed."]
    elif write_baseline:
        remarks, fail_on = [baseline_file.write(write_baseline, groups)], FailOn.NEVER
    remarks += map(never_matched, idle)
    remarks += [str(gap) for gap in gaps if not gap.is_blind and format is not Format.JSON]
    blind = [gap for gap in gaps if gap.is_blind]
    if absent and format is not Format.JSON:
        remarks += absent_lines(absent, None if every else GROUPS_SHOWN)
    failing = () if fail_on is FailOn.NEVER else SEVERITIES[: list(FailOn).index(fail_on) + 1]

    if format is Format.TEXT:
        print_findings(console(), groups, scope, None if every else GROUPS_SHOWN)
    elif format is Format.JSON:
        data: dict[str, Any] = {"findings": listed}
        data |= {"unmatched": [asdict(each) for each in idle]} if idle else {}
        data |= {"gaps": [asdict(gap) for gap in gaps]} if gaps else {}
        data |= {"absent": asdict(absent)} if absent else {}
        print_json(data | {"baseline": sifted.as_json()} if sifted else data)
        if scope.unjudged:
            remarks.insert(0, not_judged(scope.unjudged))
    else:
        _print_for_ci(format, notices, rules, failing, reading.failed)
        remarks.insert(0, totals(findings_by(groups, "severity"), scope).plain)
    for remark in remarks:
        print(github.as_log_line(remark), file=sys.stdout if format is Format.TEXT else sys.stderr)
    for gap in blind:
        complain(HandspanError(f"the check is incomplete. {gap.cause}", gap.remedy))
    if reading.failed or blind:
        raise typer.Exit(CANNOT)
    if any(group.worst.severity in failing for group in groups):
        raise typer.Exit(FINDINGS)


def _worst_first(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Reads them all now, so that the store is closed before the first is printed."""
    lists: dict[tuple[int, int], SpillList[Finding]] = defaultdict(SpillList)
    for finding in findings:
        lists[rank_of(finding.rule, finding.severity)].append(finding)
    return chain.from_iterable(lists[rank] for rank in sorted(lists))


def _print_for_ci(
    format: Format,
    notices: Sequence[Notice],
    rules: Sequence[Rule],
    failing: Collection[str],
    failed: Collection[str],
) -> None:
    if format is Format.SARIF:
        print_json(sarif.document(notices, rules, failed))
    elif format is Format.JUNIT:
        sys.stdout.write(junit.render(notices, [rule.name for rule in rules], failing, failed))
    else:
        sys.stdout.write(github.render(notices))
    sys.stdout.flush()
