"""`handspan follow`: one value or field, hop by hop."""

from typing import Annotated

import typer

from handspan.analyzers.lineage.across_runs import REQUEST_VALUES_SHOWN, newest_run, search
from handspan.analyzers.lineage.request import request_paths, request_values
from handspan.cli import options
from handspan.cli.output import print_json, progress
from handspan.cli.reading import read_store
from handspan.config.charset import well_formed
from handspan.config.options import text
from handspan.config.settings import Settings, load_settings
from handspan.dashboards.terminal.output import console
from handspan.dashboards.terminal.paths import print_paths, print_request
from handspan.dashboards.text import counted, inert
from handspan.store import Selection

_VALUE_HELP = "A value, or a field's name. Without one, all that the newest run's request holds."


def command(
    value: Annotated[str | None, typer.Argument(metavar="VALUE", help=_VALUE_HELP)] = None,
    store: options.StoreOption = None,
    run: options.RunOption = None,
    label: options.LabelOption = None,
    since: options.SinceOption = None,
    agent: options.AgentOption = None,
    every: Annotated[bool, typer.Option("--all", help="List every path and hop.")] = False,
    format: options.FormatOption = options.Format.TEXT,
) -> None:
    """Show each hop of a value as kept, changed, turned into prose or lost."""
    settings, selection = load_settings(store=store), options.selection(run, label, since, agent)
    if value is None:
        _follow_request(settings, selection, format, every=every)
        return
    wanted = well_formed(text(value, "VALUE"))
    with read_store(settings) as reading, progress("Following") as advance:
        found = search(reading, selection, wanted, advance)
    if format is options.Format.JSON:
        print_json({"paths": iter(found.paths)})
    elif found.paths:
        print_paths(console(), wanted, found.paths, every=every)
    else:
        where = f"{inert(wanted)} is in no briefing or result of {counted(found.runs, 'run')}"
        if unread := found.unread:
            texts = f"{counted(unread, 'text')} that {'was' if unread == 1 else 'were'}"
            where += f"; {texts} cut, redacted or not captured may hold it"
        console().print(f"{where}.")


def _follow_request(
    settings: Settings, selection: Selection, format: options.Format, *, every: bool
) -> None:
    with read_store(settings) as reading:
        run_id, view = newest_run(reading, selection)
    values = request_values(view)
    is_whole = every or format is options.Format.JSON
    shown = values if is_whole else values[:REQUEST_VALUES_SHOWN]
    paths = request_paths(view, shown)
    if format is options.Format.JSON:
        print_json({"paths": paths})
        return
    out = console()
    if found := list(paths):
        print_request(out, run_id, found)
    else:
        out.print(f"No value or constraint can be read in the request of run {run_id[:8]}.")
    if left_out := len(values) - len(shown):
        out.print(f"And {counted(left_out, 'more value')}; --all lists them.")
