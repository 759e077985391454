"""`handspan show`: one run, as a tree."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from handspan.analyzers.economics.ledger import ledger_of
from handspan.cli import options
from handspan.cli.output import print_json
from handspan.cli.reading import read_store
from handspan.config.settings import load_settings
from handspan.dashboards.terminal.output import console
from handspan.dashboards.terminal.tree import print_tree
from handspan.model.records import Boundary
from handspan.store.figure_sums import Among

_COLUMNS = (
    *("boundary_id", "parent_id", "kind", "sender", "agent", "framework", "status", "source"),
    *("duration_ms", "offered_tokens", "delivered_tokens", "error_type", "error"),
)


def command(
    which: Annotated[
        str, typer.Argument(metavar="RUN", help="A run's id, name or key, or `last`.")
    ] = "last",
    store: options.StoreOption = None,
    run: options.RunOption = None,
    label: options.LabelOption = None,
    since: options.SinceOption = None,
    agent: options.AgentOption = None,
    format: options.FormatOption = options.Format.TEXT,
) -> None:
    """Draw one run as a tree, with sizes, findings and cost. Of several that match, the newest."""
    selection = options.selection(run or which, label, since, agent)
    with read_store(load_settings(store=store)) as reading:
        summary = reading.runs(selection)[-1]
        [records] = reading.store.records([summary.run_id])
        findings = reading.findings([summary], selection)
        sums = reading.store.figure_sums(Among([summary.run_id], selection.agent))
        economics = ledger_of(sums).economics
    boundaries = [boundary for boundary in records.boundaries if selection.covers(boundary)]
    if format is options.Format.JSON:
        rows = list(map(_row, boundaries))
        print_json(
            asdict(summary) | {"boundaries": rows, "findings": findings, "economics": economics}
        )
    else:
        print_tree(console(), summary, boundaries, findings, economics)


def _row(boundary: Boundary) -> dict[str, Any]:
    """Named as in the `boundaries` view."""
    row = {column: getattr(boundary, column) for column in _COLUMNS}
    for side, payload in (("briefing", boundary.briefing), ("result", boundary.result)):
        row[side] = payload and payload.text
        row[f"{side}_tokens"] = payload and payload.tokens
        row[f"{side}_shape"] = payload and payload.shape
    return row
