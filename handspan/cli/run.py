"""`handspan run`: a program, unchanged and instrumented, and then its findings."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from handspan.analyzers.engine.coverage import gaps_in
from handspan.analyzers.engine.findings import ranked
from handspan.cli import options
from handspan.cli.child import exit_like, run_child
from handspan.cli.output import complain
from handspan.cli.reading import read_store
from handspan.config import folder
from handspan.config.settings import INVOCATION_VARIABLE, Settings, load_settings
from handspan.dashboards.terminal.output import GROUPS_SHOWN, console, print_findings
from handspan.dashboards.text import inert
from handspan.model.errors import HandspanError
from handspan.store import Selection

CONTEXT = {"allow_interspersed_args": False, "ignore_unknown_options": True}
"""Everything from the program's name on is the program's."""

_BOOTSTRAP = Path(__file__).parent.parent / "tracer" / "bootstrap"


def command(
    program: Annotated[
        list[str],
        typer.Argument(metavar="PROGRAM [ARGS]...", help="app.py, -m package, or -- any command."),
    ],
    store: options.StoreOption = None,
    label: Annotated[
        str | None, typer.Option("--label", metavar="LABEL", help="Label the runs.")
    ] = None,
) -> None:
    """Run a program unchanged, and print its findings on stderr. It keeps its own exit code."""
    settings = load_settings(store=store, label=label)
    invocation = os.urandom(8).hex()
    with tempfile.TemporaryDirectory() as scratch:
        (untraced := Path(scratch, "untraced")).touch()
        search_path = filter(None, (str(_BOOTSTRAP), os.environ.get("PYTHONPATH")))
        ours = {
            "PYTHONPATH": os.pathsep.join(search_path),
            "HANDSPAN_STORE": settings.server.url if settings.server else str(settings.store),
            **({"HANDSPAN_SPOOL": str(settings.store.parent)} if settings.server else {}),
            "HANDSPAN_UNTRACED_LIST": str(untraced),
            INVOCATION_VARIABLE: invocation,
            **({"HANDSPAN_LABEL": settings.label} if settings.label else {}),
        }
        code = run_child(_command_line(program), os.environ | ours)
        pythons = sorted(set(untraced.read_text(errors="replace").splitlines()))
    try:
        for python in pythons:
            complain(HandspanError(f"{python} was not traced: handspan is not installed for it."))
        if not settings.disabled:
            _print_findings(settings, invocation)
    except HandspanError as error:
        complain(error)
    except Exception as error:  # Whatever goes wrong here, the exit code is the program's.
        complain(HandspanError(f"the findings cannot be shown: {error!r}."))
    exit_like(code)


def _command_line(program: list[str]) -> list[str]:
    first = program[0]
    if first.startswith(("-m", "-c")) or first in ("-u", "-O", "-W", "-X"):
        return [sys.executable, *program]
    if first.startswith("-"):
        raise HandspanError(
            f"run has no option {first}.", "Its own options come before the program."
        )
    is_script = first.lower().endswith((".py", ".pyz"))
    if not is_script and shutil.which(first):
        return program
    if Path(first).exists():
        return [sys.executable, *program]
    raise HandspanError(f"{first}: there is no such {'file' if is_script else 'program'}.")


def _print_findings(settings: Settings, invocation: str) -> None:
    errors = console(stderr=True)
    selection = Selection(invocation=invocation)
    if (settings.store / folder.SPOOL).exists():
        with read_store(settings) as reading:
            every = reading.store.runs(selection)
            runs = reading.worth_showing(every)
            run_ids = [run.run_id for run in runs]
            groups, scope = ranked(reading.store.groups(run_ids)), reading.store.scope(run_ids)
            gaps = gaps_in(reading.store, settings, [run.run_id for run in every])
    else:
        runs, gaps = [], gaps_in(None, settings, None)
    errors.print()
    if runs:
        print_findings(errors, groups, scope, GROUPS_SHOWN)
    elif not gaps:
        errors.print("No handoff was seen. `handspan doctor` says what is traced.")
    for gap in gaps:
        errors.print(inert(str(gap)), style="yellow" if gap.is_blind else None, soft_wrap=True)
