"""`handspan cost`: what agents spent, what they returned, and what the handoffs cost."""

from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

from handspan.analyzers.economics.ledger import ledger_of
from handspan.cli import options
from handspan.cli.output import print_json
from handspan.cli.reading import read_store
from handspan.config.settings import load_settings
from handspan.dashboards.terminal.cost_view import print_costs
from handspan.dashboards.terminal.output import console
from handspan.store import Selection
from handspan.store.figure_sums import Among


class By(StrEnum):
    AGENT = "agent"
    RUN = "run"
    MODEL = "model"


def command(
    store: options.StoreOption = None,
    run: options.RunOption = None,
    label: options.LabelOption = None,
    since: options.SinceOption = None,
    agent: options.AgentOption = None,
    by: Annotated[
        By | None,
        typer.Option("--by", case_sensitive=False, help="One whole table, not the top of each."),
    ] = None,
    format: options.FormatOption = options.Format.TEXT,
) -> None:
    """Show tokens spent, returned and paid again, and cost by model."""
    selection = options.selection(run, label, since, agent)
    settings = load_settings(store=store)
    with read_store(settings) as reading:
        # A run with model calls and no boundary has no finding, but it still costs money.
        run_ids = [run.run_id for run in reading.active(selection)]
        among = Among(None if selection == Selection() else run_ids, selection.agent)
        economics = ledger_of(reading.store.figure_sums(among)).economics
    if format is options.Format.JSON:
        unasked = {f"{other}s" for other in By if by not in (None, other)}
        print_json({key: part for key, part in asdict(economics).items() if key not in unasked})
    else:
        print_costs(console(), economics, by)
