"""One import: from the paths that the user named to records, and a tally of the files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from handspan.config.settings import Settings
from handspan.conventions.prices import priced
from handspan.importers.files import files_under, is_named_as_json, may_be_log, unreadable
from handspan.importers.formats import all_importers
from handspan.importers.importer import Context, Imported, NoLogError
from handspan.importers.logfile import LogFile, NotJsonError, shown
from handspan.importers.parse_errors import miscased
from handspan.importers.traces import Traces
from handspan.model.errors import HandspanError
from handspan.model.records import ModelCall
from handspan.payloads.measure.measurer import PayloadMeasurer

# Claude Code saves any tool's output there, as text, and calls some of it `.json`.
_SAVED_OUTPUT = "tool-results"


@dataclass(slots=True)
class Tally:
    logs: int = 0
    idle_logs: int = 0
    """How many of the logs hold no boundary. Only the store can tell that of a span file."""
    traces: Traces = field(default_factory=Traces)
    companions: int = 0
    """Files that belong to a log and are none themselves, such as a subagent's transcript."""
    skipped: int = 0
    errors: list[HandspanError] = field(default_factory=list)


class ImportJob:
    """Imports the named paths. A file that cannot be read is reported, and the rest are read."""

    def __init__(
        self,
        settings: Settings,
        report: Callable[[HandspanError], None],
        advance: Callable[[int, int], None],
    ) -> None:
        self.tally = Tally()
        self._store = settings.store
        self._tell = report
        self._advance = advance
        self._importers = all_importers()
        self._context = Context(
            settings, PayloadMeasurer.of(settings), self._report, self._on_read, self.tally.traces
        )
        self._reported: set[str] = set()
        self._named: set[Path] = set()
        self._doubtful: set[Path] = set()
        """Found under a name that other files have too, and not yet known to be a log."""
        self._positions: dict[Path, tuple[int, int]] = {}
        self._done = self._total = 0
        self._understood: set[Path] = set()

    def run(self, paths: Sequence[Path]) -> Iterator[Imported]:
        found = {path: self._find(path) for path in paths}
        files = list(dict.fromkeys(file for files in found.values() for file in files or ()))
        yield from self._read_all(files)
        for path, inside in found.items():
            if inside is not None and self._understood.isdisjoint(inside):
                self._report(HandspanError(f"{shown(path)} holds no log.", self._formats()))

    def read(self, files: list[Path]) -> Iterator[Imported]:
        """Reads files that the caller found in a folder, so one that is no log is skipped."""
        self._doubtful.update(file for file in files if not is_named_as_json(file))
        return self._read_all(files)

    @property
    def opened(self) -> set[Path]:
        return self._context.opened

    def _read_all(self, files: list[Path]) -> Iterator[Imported]:
        self._positions = {file: (_size(file), 0) for file in files}
        self._total = sum(size for size, _ in self._positions.values())
        companions = dict.fromkeys(filter(self._is_companion, files))
        # Logs come first, since they open the companions that they need.
        for file in (*(file for file in files if file not in companions), *companions):
            try:
                if file in companions:
                    self._check_companion(file)
                else:
                    yield from self._read(file)
            except HandspanError as error:
                self._fail(file, error)
            self._on_read(file, self._positions[file][0])

    def _fail(self, file: Path, error: HandspanError) -> None:
        is_other = isinstance(error, NoLogError) or file in self._doubtful
        if is_other and file not in self._named:
            self._understood.discard(file)
            self.tally.skipped += 1
        else:
            self._understood.add(file)
            is_text = isinstance(error, NotJsonError)
            self._report(HandspanError(str(error), self._formats()) if is_text else error)

    def _find(self, path: Path) -> list[Path] | None:
        """Returns the real paths of the files to open, or None after reporting an error."""
        if not os.path.isdir(path):  # noqa: PTH112
            file = _real(path) if os.path.isfile(path) else path  # noqa: PTH113
            self._named.add(file)
            return [file]
        failures: list[OSError] = []
        every = list(files_under(path, self._store, failures.append))
        for failure in failures:
            self._report(unreadable(Path(failure.filename or path), failure))
        likely = list(filter(is_worth_opening, every))
        files = [_real(file) for file in likely]
        self._doubtful.update(_real(file) for file in likely if not is_named_as_json(file))
        self.tally.skipped += len(every) - len(files)
        return None if failures and not files else files

    def _is_companion(self, path: Path) -> bool:
        return any(importer.is_companion(path) for importer in self._importers)

    def _check_companion(self, path: Path) -> None:
        if path not in self._context.opened:
            with self._context.open(path) as log:
                self._check(log)
        self._understood.add(path)
        self.tally.companions += 1

    def _read(self, path: Path) -> Iterator[Imported]:
        with self._context.open(path) as log:
            try:
                importer = next((each for each in self._importers if each.detect(log)), None)
            finally:
                if log.is_laid_out_as_spans:
                    self._doubtful.discard(path)
            if importer is None:
                self._pass_over(log)
                return
            self._understood.add(path)
            self._doubtful.discard(path)
            idle = True
            for imported in importer.read(log, self._context):
                # Counted at once: a file that is given up halfway has still been imported from.
                self.tally.logs += idle
                idle = False
                yield self._at_own_prices(imported)
            self.tally.logs += idle
            self.tally.idle_logs += idle
            if damage := log.damage(imported=True):
                raise damage

    def _at_own_prices(self, imported: Imported) -> Imported:
        table = self._context.settings.prices
        return priced(imported, table) if table and isinstance(imported, ModelCall) else imported

    def _pass_over(self, log: LogFile) -> None:
        if log.path not in self._named:
            if log.path not in self._doubtful:
                self._check(log)
            self.tally.skipped += 1
        else:
            raise log.damage(imported=False) or self._unknown(log)

    def _unknown(self, log: LogFile) -> HandspanError:
        if not log.head:
            return HandspanError(f"{log.shown} is empty.")
        cause = miscased([document.value for document in log.head])
        because = f": {cause}" if cause else ""
        return HandspanError(f"{log.shown} is in an unknown format{because}.", self._formats())

    def _check(self, log: LogFile) -> None:
        for _ in log.documents():
            pass
        if damage := log.damage(imported=False):
            raise damage

    def _formats(self) -> str:
        return f"handspan reads {'; '.join(each.reads for each in self._importers)}."

    def _report(self, error: HandspanError) -> None:
        if str(error) not in self._reported:
            self._reported.add(str(error))
            self.tally.errors.append(error)
            self._tell(error)

    def _on_read(self, path: Path, position: int) -> None:
        size, before = self._positions.get(path, (0, 0))
        if (position := min(position, size)) > before:
            self._positions[path] = size, position
            self._done += position - before
        self._advance(self._done, self._total)


def is_worth_opening(found: Path) -> bool:
    return may_be_log(found) and found.parent.name != _SAVED_OUTPUT


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
