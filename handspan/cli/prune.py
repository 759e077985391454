"""`handspan prune`: removing runs, and freeing their space."""

from __future__ import annotations

import re
import shutil
import sys
from dataclasses import replace
from typing import Annotated

import typer

from handspan.cli import options
from handspan.cli.output import print_json
from handspan.config import folder
from handspan.config.settings import Settings, load_settings
from handspan.dashboards.text import counted, inert
from handspan.model.errors import HandspanError
from handspan.store import Selection, Store, open_store
from handspan.store.pruning import Pruned, prune, size_text
from handspan.store.selection import moment_of

_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) ?(?:b|([kmgt])(?:(i?)b)?)")
_LISTED = 10


def command(
    older_than: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Runs with no record since 30d, 12h or 2026-12-01."),
    ] = None,
    max_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="The oldest runs, until the store fits 500MB or 2GiB."),
    ] = None,
    run: Annotated[
        list[str] | None,
        typer.Option("--run", metavar="RUN", help="An id, name or key, or `last`. Repeatable."),
    ] = None,
    label: options.LabelOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and remove nothing.")
    ] = False,
    store: options.StoreOption = None,
    format: options.FormatOption = options.Format.TEXT,
) -> None:
    """Remove runs by age, size, id or label, and free their space. Nothing is asked."""
    if older_than is None and max_size is None and label is None and not run:
        raise HandspanError(
            "prune needs to be told what to remove.",
            "Give --older-than 30d, --max-size 500MB, --run RUN or --label LABEL.",
        )
    # An unset shell variable gives an empty prefix, which would match every run.
    if any(not given.strip() for given in (*(run or ()), *([] if label is None else [label]))):
        raise HandspanError("--run and --label cannot be empty.", "Nothing was removed.")
    before, most_bytes = moment_of(older_than, "--older-than"), _bytes_of(max_size)
    settings = load_settings(store=store)
    with open_store(settings) as opened:
        among = _named(opened, run or [], label)
        with opened.pruner() as pruner:
            pruned = prune(
                pruner, among=among, before=before, most_bytes=most_bytes, dry_run=dry_run
            )
    if format is options.Format.JSON:
        print_json(_figures(pruned) | {"dry_run": dry_run})
    else:
        print(inert("\n".join(_lines(pruned, settings)), keep_lines=True))
    if pruned.gone:
        if not dry_run:
            shutil.rmtree(settings.store / folder.CACHE, ignore_errors=True)
        for aside in sorted(settings.store.glob(f"{folder.DATABASE}.damaged-*")):
            said = f"{aside}, which a repair set aside, keeps its text until you delete it."
            print(f"handspan: {inert(said)}", file=sys.stderr)


def _bytes_of(size: str | None) -> int | None:
    if size is None:
        return None
    # A bare number is refused: whoever means megabytes by it would lose every run.
    if not (found := _SIZE.fullmatch(size.strip().lower())):
        raise HandspanError(
            f"--max-size cannot be {size!r}.", "Give a size with its unit, such as 500MB or 2GiB."
        )
    power = " kmgt".index(found[2] or " ")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def _named(store: Store, names: list[str], label: str | None) -> set[str] | None:
    labelled = Selection(label=label)
    if not names:
        return None if label is None else {run.run_id for run in store.runs(labelled)}
    named = set()
    for name in names:
        if not (runs := store.runs(replace(labelled, run=name))):
            raise HandspanError(
                f"no run matches {name!r}.", "Nothing was removed. `handspan runs` lists them."
            )
        named |= {run.run_id for run in runs}
    return named


def _figures(pruned: Pruned) -> dict[str, object]:
    return {
        "run_ids": [each.id for each in pruned.gone if each.is_run],
        "boundaries": sum(each.boundaries for each in pruned.gone),
        "other_traces": sum(not each.is_run for each in pruned.gone),
        "runs_left": pruned.runs_left,
        "bytes_before": pruned.bytes_before,
        "bytes_after": pruned.bytes_after,
    }


def _lines(pruned: Pruned, settings: Settings) -> list[str]:
    runs = [each.id[:8] for each in pruned.gone if each.is_run]
    boundaries = counted(sum(each.boundaries for each in pruned.gone), "boundary")
    what = f"{counted(len(runs), 'run')} with {boundaries}"
    if others := len(pruned.gone) - len(runs):
        what += f", and {counted(others, 'trace')} with no agent in it"
    left, size = counted(pruned.runs_left, "run"), size_text(pruned.bytes_before)
    if pruned.bytes_after not in (None, pruned.bytes_before):
        size = f"{size_text(pruned.bytes_after or 0)}, from {size}"
    if not pruned.gone:
        return [f"Nothing to remove. {settings.where} holds {left} in {size}."]
    if pruned.bytes_after is not None:
        return [f"Removed {what}. {settings.where} holds {left} in {size}."]
    more = f" and {len(runs) - _LISTED:,} more" if len(runs) > _LISTED else ""
    listed = [f"  {' '.join(runs[:_LISTED])}{more}"] if runs else []
    return [f"Would remove {what}, and leave {left}.", *listed]
