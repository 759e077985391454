"""`handspan report`: the boundary health report, as a file."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from handspan.analyzers.engine.findings import FreshFindings
from handspan.analyzers.engine.selection import overridden
from handspan.cli import options
from handspan.cli.output import complain
from handspan.cli.reading import read_store
from handspan.config.gc_tuning import seldom_collected
from handspan.config.settings import Settings, load_settings
from handspan.dashboards.report.formats import format_of, save
from handspan.dashboards.report.gathering import Subject, gather
from handspan.dashboards.report.records import Limits, Report
from handspan.dashboards.text import inert
from handspan.store import (
    EmptyStoreError,
    Selection,
    Store,
    may_hold_records,
    nothing_recorded,
    open_store,
)
from handspan.store.selection import moment_of


def command(
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="An .html, .md or .json file."),
    ] = Path("handspan-report.html"),
    store: options.StoreOption = None,
    run: options.RunOption = None,
    label: options.LabelOption = None,
    since: options.SinceOption = None,
    agent: options.AgentOption = None,
    until: Annotated[
        str | None, typer.Option("--until", metavar="WHEN", help="Only runs that started before.")
    ] = None,
    rule: Annotated[
        str | None, typer.Option("--rule", metavar="RULE", help="Only runs with such a finding.")
    ] = None,
    status: Annotated[
        str | None,
        typer.Option("--status", metavar="STATUS", help="Only ok, failed or unfinished runs."),
    ] = None,
    budget: options.BudgetOption = None,
    no_content: Annotated[
        bool, typer.Option("--no-content", help="Leave all captured text out.")
    ] = False,
) -> None:
    """Write the boundary health report, and print its path."""
    format = format_of(output)
    settings = load_settings(store=store)
    judged_by = overridden(settings, None, None, budget, "--")
    selection = replace(
        options.selection(run, label, since, agent),
        until=moment_of(until, "--until"),
        rule=rule,
        status=status,
    )
    report = blank = None
    if may_hold_records(settings):
        with suppress(EmptyStoreError), read_store(settings) as reading:
            try:
                judgement = reading.judge(selection, judged_by, with_figures=True)
            except EmptyStoreError:
                blank = _of_nothing(reading.store, judged_by, format.limits)
                raise
            reading.report(judgement.failures)
            subject = Subject(
                judgement.run_ids,
                judgement.findings,
                selection,
                judged_by,
                complete=not reading.failed,
                content=not no_content,
                figures=judgement.figures,
            )
            with seldom_collected():
                report = gather(reading.store, subject, format.limits)
    if (shown := report or blank) is None:
        # From a store of its own, so that a mistyped --store leaves no folder behind.
        with TemporaryDirectory() as scratch, open_store(Path(scratch), create=True) as empty:
            shown = _of_nothing(empty, judged_by, format.limits)
    save(format.render(shown), output)
    if report is None:
        complain(nothing_recorded(settings.where))
    print(inert(str(output.absolute())))


def _of_nothing(store: Store, settings: Settings, limits: Limits) -> Report:
    """It still says why nothing was seen, if that is known."""
    return gather(store, Subject([], FreshFindings(), Selection(), settings), limits)
