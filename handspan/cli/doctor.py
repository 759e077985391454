"""`handspan doctor`: what is instrumented, spooled, dropped or wrong."""

from __future__ import annotations

import json
import os
import platform
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from handspan.analyzers.engine.coverage import Gap, gaps_in
from handspan.cli import options
from handspan.cli.output import CANNOT, print_json
from handspan.cli.reading import read_store
from handspan.config import folder
from handspan.config.settings import Settings, read_settings
from handspan.dashboards.terminal.output import console, print_rows
from handspan.dashboards.text import counted, inert
from handspan.model.errors import HandspanError
from handspan.model.version import __version__
from handspan.spool import diagnostics, drop_counts, spoolfile
from handspan.store import EmptyStoreError, may_hold_records
from handspan.tracer import patches
from handspan.tracer.context import threads
from handspan.tracer.integrations.sdks import SDKS
from handspan.tracer.pipeline import exit_hooks


@dataclass(frozen=True, slots=True)
class SdkState:
    name: str
    installed: str | None
    tested: str
    state: str


@dataclass(slots=True)
class Diagnosis:
    store: str
    spool: str
    capture: str
    disabled: bool
    sdks: list[SdkState]
    warnings: list[str]
    """What traced programs have said, the newest first."""
    problems: list[str]
    """What keeps commands from working now."""
    version: str = __version__
    spooled_files: int = 0
    spooled_bytes: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    dropped: dict[str, int] = field(default_factory=dict)
    """The records that traced programs could not keep, by cause."""
    gaps: list[Gap] = field(default_factory=list)
    """What could not be seen."""
    patches: dict[str, list[str]] = field(default_factory=dict)
    """What the last traced program had replaced in its process, by purpose."""
    patches_seen: str | None = None
    """When that was. None if no program has said: `patches` are then what the settings allow."""


def command(
    store: options.StoreOption = None,
    clear: Annotated[
        bool, typer.Option("--clear", help="Forget warnings and losses once they are shown.")
    ] = False,
    repair: Annotated[
        bool,
        typer.Option("--repair", help="First rebuild the database from what can be read of it."),
    ] = False,
    format: options.FormatOption = options.Format.TEXT,
) -> None:
    """Say what is instrumented, spooled, dropped or wrong."""
    settings, problems = read_settings(store=store)
    if repair:
        _repair(settings)
    left = diagnostics.read(settings.store)
    diagnosis = Diagnosis(
        settings.where,
        str(settings.store / folder.SPOOL),
        settings.capture,
        settings.disabled,
        _sdks({note.topic: note for note in left}),
        warnings=[f"{_when(note)}  {note.message}" for note in left if note.is_problem],
        problems=[str(problem) for problem in problems],
        dropped=drop_counts.read(settings.store),
    )
    if said := next((note for note in left if note.topic == diagnostics.PATCHES), None):
        diagnosis.patches, diagnosis.patches_seen = json.loads(said.message), _when(said)
    elif not settings.disabled:
        diagnosis.patches = {patches.THREADS: list(threads.PATCHED)}
        diagnosis.patches |= {patches.EXITS: exit_hooks.names()} if settings.exit_hooks else {}
    gaps = None
    try:
        gaps = _examine_store(settings, diagnosis)
    except HandspanError as error:
        diagnosis.problems.append(f"{error} {error.next_step}".strip())
    except OSError as error:
        diagnosis.problems.append(f"the store cannot be used: {error}.")
    diagnosis.gaps = gaps_in(None, settings, None) if gaps is None else gaps
    if clear:
        drop_counts.clear(settings.store)
        diagnostics.clear(settings.store)
    if format is options.Format.JSON:
        print_json(diagnosis)
    else:
        _print(diagnosis)
    if diagnosis.problems:
        raise typer.Exit(CANNOT)


def _repair(settings: Settings) -> None:
    if settings.server or not (settings.store / folder.DATABASE).exists():
        raise HandspanError(f"the store {settings.where} has no database file to repair.")
    from handspan.store.duck.repair import repair

    done = repair(settings.store)
    unread = {None: "the rest could not be read", 0: "none was lost"}
    lost = unread.get(done.lost) or f"at most {done.lost:,} could not be read"
    console(stderr=True).print(
        f"Copied {counted(done.kept, 'record')} into a new database; {lost}. "
        f"The old one is {inert(done.moved_to)}: delete it when you no longer need it.",
        soft_wrap=True,
    )


def _when(note: diagnostics.Note) -> str:
    return datetime.fromtimestamp(note.at).strftime("%Y-%m-%d %H:%M")


def _sdks(left: dict[str, diagnostics.Note]) -> list[SdkState]:
    states = []
    for sdk in SDKS:
        installed = sdk.version()
        if sdk.distribution in diagnostics.untraced(list(left.values())):
            state = "cannot be traced"
        elif note := left.get(sdk.distribution):
            state = f"traced, last {_when(note)}"
        else:
            state = "not seen in a traced program" if installed else "not installed"
        states.append(SdkState(sdk.distribution, installed, sdk.tested, state))
    return states


def _examine_store(settings: Settings, diagnosis: Diagnosis) -> list[Gap] | None:
    """Returns the store's gaps, or None if it has no records to read."""
    waiting = spoolfile.sizes(settings.store / folder.SPOOL)
    diagnosis.spooled_files, diagnosis.spooled_bytes = len(waiting), sum(waiting)
    if refusal := _refusal_to_write(settings.store / folder.SPOOL):
        diagnosis.problems.append(
            f"{settings.store} cannot be written to: {refusal}. Traced programs drop their records "
            "until it can. Check the permissions and free space there."
        )
    if may_hold_records(settings):
        with suppress(EmptyStoreError), read_store(settings) as reading:
            diagnosis.counts = reading.store.counts()
            return gaps_in(reading.store, settings, None)
    return None


def _refusal_to_write(spool: Path) -> str | None:
    """Where there is no spool yet, the folder in which it would be made is tried."""
    nearest = next(filter(os.path.exists, (spool, *spool.absolute().parents)))
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(b"\n")
    except OSError as error:
        return error.strerror
    return None


def _print_patches(diagnosis: Diagnosis) -> None:
    out, seen = console(), diagnosis.patches_seen
    title = f"Patches in the last traced program, {seen}" if seen else "Patches that tracing makes"
    out.print(f"\n{title}:" + " none" * (not diagnosis.patches), style="bold")
    for group, names in diagnosis.patches.items():
        out.print(f"  {inert(group)}: {inert(', '.join(names))}", soft_wrap=True)
    if diagnosis.patches:
        refusal = "; exit_hooks = false refuses those on exits" * (
            patches.EXITS in diagnosis.patches
        )
        out.print(f"  handspan.uninstrument() undoes them{refusal}.")


def _print(diagnosis: Diagnosis) -> None:
    out, counts = console(), diagnosis.counts
    switched = "; tracing is switched off" * diagnosis.disabled
    out.print(f"handspan {diagnosis.version}, Python {platform.python_version()}{switched}")
    out.print(f"Store: {inert(diagnosis.store)}, capture {diagnosis.capture}", soft_wrap=True)
    waiting = f"{counted(diagnosis.spooled_files, 'file')} of {diagnosis.spooled_bytes:,} bytes"
    if counts:
        runs = counted(counts["runs"], "run")
        out.print(
            f"  {counted(counts['boundaries'], 'boundary')} ({counts['unfinished']:,} unfinished) "
            f"and {counted(counts['model_calls'], 'model call')} in {runs}."
        )
        spool = f"{waiting}, just read in" if diagnosis.spooled_files else "empty"
        damaged = counted(counts["damaged_lines"], "damaged line")
        out.print(f"  Spool: {spool}. {damaged} skipped in all.")
    elif diagnosis.spooled_files:
        out.print(f"  Waiting in {inert(diagnosis.spool)}: {waiting}.", soft_wrap=True)
    elif not diagnosis.problems:
        out.print("  Nothing has been recorded there.")
    out.print()
    rows = [(sdk.name, sdk.installed or "", sdk.tested, sdk.state) for sdk in diagnosis.sdks]
    print_rows(out, ("sdk", "installed", "tested", "state"), rows)
    _print_patches(diagnosis)
    dropped = [
        f"{counted(count, 'record')} could not be kept, because {drop_counts.BECAUSE[cause]}."
        for cause, count in diagnosis.dropped.items()
    ]
    for title, lines in (
        ("Problems", diagnosis.problems),
        ("Not seen", list(map(str, diagnosis.gaps))),
        ("Dropped", dropped),
        ("Warnings from traced programs", diagnosis.warnings),
    ):
        if lines:
            out.print(f"\n{title}:", style="bold")
            for line in lines:
                out.print(f"  {inert(line)}", soft_wrap=True)
    troubles = [*diagnosis.problems, *diagnosis.warnings, *dropped]
    if not (troubles or any(gap.is_blind for gap in diagnosis.gaps) or counts.get("damaged_lines")):
        out.print("\nNo problems, and nothing dropped.")
