"""`handspan import`: logs that other programs wrote, into the store."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import typer

from handspan.cli import options
from handspan.cli.output import CANNOT, complain, print_json, progress
from handspan.dashboards.text import counted, inert
from handspan.importers.branches import Branches, Conversation
from handspan.importers.importer import Imported
from handspan.importers.job import ImportJob, Tally
from handspan.model.records import Boundary, Record
from handspan.model.settings import Settings, load_settings
from handspan.store import BATCH_BYTES, Loaded, Store, open_store

_BYTES_BESIDES_TEXT = 1000


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", readable=False, help="Logs, or folders of them."),
    ],
    store: options.StoreOption = None,
    label: Annotated[
        str | None, typer.Option("--label", metavar="LABEL", help="Give the runs this label.")
    ] = None,
    format: options.FormatOption = options.Format.TEXT,
) -> None:
    """Read Claude Code transcripts and multi-agent chat logs. Importing twice adds nothing."""
    settings = load_settings(store=store, label=label)
    batches = _Batches(settings)
    with progress("Importing") as advance:
        job = ImportJob(settings, complain, advance)
        for imported in job.run([_expanded(path) for path in paths]):
            batches.add(imported)
        # A log with no boundary still leaves a store, so that a query on it finds no rows.
        if understood := job.tally.logs + job.tally.companions > 0 or batches.is_pending:
            batches.write()
    if format is options.Format.JSON:
        print_json(_figures(job.tally, batches, settings))
    elif understood:
        print(inert("\n".join(_summary(job.tally, batches, store)), keep_lines=True))
    if job.tally.errors:
        raise typer.Exit(CANNOT)


@dataclass(slots=True)
class _Batches:
    """Gathers records, and holds the store only while it writes them."""

    settings: Settings
    loaded: Loaded = field(default_factory=Loaded)
    runs: set[str] = field(default_factory=set)
    boundaries: int = 0
    model_calls: int = 0
    _pending: list[Imported] = field(default_factory=list)
    _bytes: int = 0

    @property
    def is_pending(self) -> bool:
        return bool(self._pending)

    def add(self, imported: Imported) -> None:
        self._pending.append(imported)
        records = imported.boundaries if isinstance(imported, Conversation) else [imported]
        self._bytes += sum(map(_weight, records))
        if self._bytes >= BATCH_BYTES:
            self.write()

    def write(self) -> None:
        with open_store(self.settings, create=True) as store:
            records = self._labelled(self._placed(store), store)
            self.loaded += store.add(records)
        boundaries = sum(isinstance(record, Boundary) for record in records)
        self.boundaries += boundaries
        self.model_calls += len(records) - boundaries
        self.runs.update(record.run.run_id for record in records)
        self._pending, self._bytes = [], 0

    def _placed(self, store: Store) -> list[Record]:
        branches = Branches(lambda ids: {run.run_id: run.boundaries for run in store.records(ids)})
        branches.look_up([each.run_id for each in self._pending if isinstance(each, Conversation)])
        return [
            record
            for each in self._pending
            for record in (branches.place(each) if isinstance(each, Conversation) else [each])
        ]

    def _labelled(self, records: list[Record], store: Store) -> list[Record]:
        """Without a new label, a run that is imported again keeps the one that it has."""
        kept = {} if self.settings.label else {run.run_id: run.label for run in store.runs()}
        return [
            replace(record, run=replace(record.run, label=label))
            if (label := self.settings.label or kept.get(record.run.run_id))
            else record
            for record in records
        ]


def _weight(record: Record) -> int:
    payloads = (record.briefing, record.result) if isinstance(record, Boundary) else ()
    return _BYTES_BESIDES_TEXT + sum(len(p.text or p.outline or "") for p in payloads if p)


def _expanded(path: Path) -> Path:
    """Windows shells, and quotes, leave a `~` as it is."""
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _figures(tally: Tally, batches: _Batches, settings: Settings) -> dict[str, object]:
    return {
        "store": settings.store,
        "logs": tally.logs,
        "logs_without_boundaries": tally.idle_logs,
        "companion_files": tally.companions,
        "skipped_files": tally.skipped,
        "runs": len(batches.runs),
        "boundaries": batches.boundaries,
        "new": batches.loaded.new,
        "updated": batches.loaded.updated,
        "model_calls": batches.model_calls,
        "errors": [{"message": str(error), "next_step": error.next_step} for error in tally.errors],
    }


def _summary(tally: Tally, batches: _Batches, store: Path | None) -> list[str]:
    new, updated = batches.loaded.new, batches.loaded.updated
    logs = counted(tally.logs, "log")
    if batches.boundaries:
        found = f"{counted(batches.boundaries, 'boundary')} in {counted(len(batches.runs), 'run')}"
        known = batches.boundaries - new - updated
        shares = ((new, "new"), (updated, "updated"), (known, "already in the store"))
        told = ", ".join(f"{number:,} {state}" for number, state in shares if number > 0)
        lines = [f"Imported {found} from {logs}: {told}."]
        if tally.idle_logs:
            lines.append(f"  No agent hands work to another in {counted(tally.idle_logs, 'log')}.")
    elif tally.logs:
        lines = [f"Read {logs} and found no boundary: no agent hands work to another."]
    else:
        lines = ["Found no boundary. A subagent's files are read with its session: import that."]
    if tally.logs and tally.companions:
        files = counted(tally.companions, "file")
        lines.append(f"  Read along with their sessions, or empty: {files}.")
    if tally.skipped:
        lines.append(f"  Skipped {counted(tally.skipped, 'other file')}, not in a log format.")
    if batches.boundaries:
        where = f" --store {shlex.quote(str(store))}" if store else ""
        lines.append(f"Next: handspan check{where}")
    return lines
