"""The options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer

from handspan.store import Selection
from handspan.store.selection import moment_of


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


StoreOption = Annotated[
    str | None,  # It may hold a password: show `Settings.where`, never this.
    typer.Option(
        "--store", metavar="STORE", help="A folder, or a clickhouse:// URL. [default: ./.handspan]"
    ),
]
RunOption = Annotated[
    str | None, typer.Option("--run", metavar="RUN", help="A run's id, name or key, or `last`.")
]
LabelOption = Annotated[
    str | None, typer.Option("--label", metavar="LABEL", help="Only runs with this label.")
]
SinceOption = Annotated[
    str | None,
    typer.Option("--since", metavar="WHEN", help="Only runs since 30m, 2h, 7d or 2026-12-01."),
]
AgentOption = Annotated[
    str | None,
    typer.Option("--agent", metavar="NAME", help="Only what this agent sends or receives."),
]
BudgetOption = Annotated[
    int | None,
    typer.Option(
        "--budget", metavar="TOKENS", help="The budget of agents that have none of their own."
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False)]


def selection(
    run: str | None, label: str | None, since: str | None, agent: str | None
) -> Selection:
    return Selection(run, label, moment_of(since, "--since"), agent)
