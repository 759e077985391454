"""A store as a notebook reads it: each call opens the database, copies its answer and closes it."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from handspan import store as kept
from handspan.analyzers.engine.findings import FreshFindings
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.analyzers.engine.selection import Judgement, RuleNames, RunSelector, overridden
from handspan.api.rows import Boundary, Finding, ModelCall, Rows, Run
from handspan.config import folder
from handspan.config.charset import well_formed
from handspan.config.options import nearest
from handspan.config.server import Server
from handspan.config.settings import Settings, read_settings
from handspan.model.errors import HandspanError
from handspan.store import Selection
from handspan.store.protocol import reads_findings
from handspan.store.selection import moment_of
from handspan.tracer import recorder

if TYPE_CHECKING:
    from plotly.graph_objects import Figure
# DuckDB's lock keeps processes apart, but not the threads of one.
_one_reader = threading.RLock()


class Filters(TypedDict, total=False):
    """Which runs to read. None is the same as leaving a filter out."""

    run: str | None
    """A run's name, key, id or the start of its id, or `"last"`."""
    label: str | None
    since: str | date | timedelta | None
    """An age such as `"2h"`, or a date or time, which is local unless it names a zone."""
    agent: str | None
    """Only what this agent sends or receives."""


def selection_of(filters: Filters) -> Selection:
    known = list(Filters.__annotations__)
    texts: dict[str, str] = {}
    for name, value in filters.items():
        if name not in known:
            raise HandspanError(
                f"there is no filter {name!r}. Did you mean {nearest(name, known)}?"
            )
        if name != "since" and value is not None:
            if not isinstance(value, str):
                raise HandspanError(f"{name} must be a string, not {type(value).__name__}.")
            texts[name] = well_formed(value)
    moment = moment_of(filters.get("since"), "since")
    return Selection(texts.get("run"), texts.get("label"), moment, texts.get("agent"))


class Store:
    """Made by `handspan.open_store`. Each call sees all that has been recorded until then.

    Lists come oldest first. Whatever cannot be done raises `HandspanError`.
    """

    _HOW_TO_RECORD = (
        "Run a program that uses @handspan.agent, read logs with `handspan import PATH`, "
        "or give open_store another path."
    )

    def __init__(self, path: Path, project: Path, server: Server | None = None) -> None:
        self.path = path
        """The store's folder. With ClickHouse, that holds only the spool."""
        self._project = project
        self._server = server
        self._where = str(server or path)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._where!r}>"

    def runs(self, **filters: Unpack[Filters]) -> list[Run]:
        """The runs that match `run`, `label`, `since` and `agent`."""
        with self._opened() as store:
            return Rows(Run(**asdict(run)) for run in store.runs(selection_of(filters)))

    def boundaries(self, **filters: Unpack[Filters]) -> list[Boundary]:
        """The boundaries that match `run`, `label`, `since` and `agent`, with their text."""
        return Rows(Boundary(**row) for row in self._rows("boundaries", filters))

    def model_calls(self, **filters: Unpack[Filters]) -> list[ModelCall]:
        """The requests to models that match `run`, `label`, `since` and `agent`."""
        return Rows(ModelCall(**row) for row in self._rows("model_calls", filters))

    def findings(
        self,
        *,
        select: RuleNames = None,
        ignore: RuleNames = None,
        budget: int | None = None,
        **filters: Unpack[Filters],
    ) -> list[Finding]:
        """What `handspan check` finds with the same options.

        An empty list means healthy, so having no run to judge raises `HandspanError`.
        """
        with self._opened() as store:
            settings = overridden(self._settings(), select, ignore, budget)
            findings = self._judge(store, selection_of(filters), settings).findings
            return Rows(Finding(**asdict(finding)) for finding in findings)

    def sql(self, query: str) -> list[dict[str, Any]]:
        """The rows of one SELECT over the views, such as `boundaries` and `tool_calls`."""
        with _one_reader, _explained():
            if not isinstance(query, str):
                raise HandspanError(f"a query is a string, not {type(query).__name__}.")
            with self._opened() as store:
                if reads_findings(query):
                    _raise_failures(refresh_findings(store, self._settings()))
            table = kept.query(self._settings(), well_formed(query))
        return Rows({k: _zoned(value) for k, value in row.items()} for row in table.named_rows())

    def figure(
        self,
        name: Literal["sizes_by_hop", "sizes_in_order"] = "sizes_by_hop",
        *,
        budget: int | None = None,
        **filters: Unpack[Filters],
    ) -> Figure:
        """One of the report's charts, as a plotly figure with a title and a legend of its own."""
        from handspan.api.figures import chart_named
        from handspan.dashboards.report.gathering import Subject, gather
        from handspan.dashboards.report.records import Limits

        with self._opened() as store:
            draw, selection = chart_named(name), selection_of(filters)
            settings = overridden(self._settings(), None, None, budget)
            selector = self._selector(store)
            # These charts show sizes alone, so a rule that fails does them no harm.
            refresh_findings(store, selector.settings)
            judged = selector.judge(selection, settings, with_figures=True)
            subject = Subject(
                judged.run_ids, FreshFindings(), selection, settings, figures=judged.figures
            )
            report = gather(store, subject, Limits(boundaries=0, runs=0))
        return draw(report)

    def _settings(self) -> Settings:
        settings, problems = read_settings(
            self._project, store=self._server or self.path, spool=self.path.parent
        )
        if problems:
            raise problems[0]
        return settings

    @contextmanager
    def _opened(self) -> Iterator[kept.Store]:
        recorder.drain()
        with _one_reader, _explained():
            self._require_folder()
            with kept.open_store(Settings(self.path, server=self._server)) as store:
                yield store

    def _require_folder(self) -> None:
        parts = (self.path / part for part in (folder.DATABASE, folder.SPOOL))
        if not self._server and not any(map(os.path.lexists, parts)):
            raise HandspanError(f"there is no store at {self.path}.", self._HOW_TO_RECORD)

    def _rows(
        self, view: Literal["boundaries", "model_calls"], filters: Filters
    ) -> list[dict[str, Any]]:
        with self._opened() as store:
            selection = selection_of(filters)
            run_ids = [run.run_id for run in store.runs(selection)]
            rows = store.rows(view, run_ids, selection.agent)
        return [row | {"started_at": _zoned(row["started_at"])} for row in rows]

    def _selector(self, store: kept.Store) -> RunSelector:
        when_empty = HandspanError(
            f"the store {self._where} is empty: no boundary has been recorded there.",
            self._HOW_TO_RECORD,
        )
        return RunSelector(store, self._settings(), when_empty, "`runs()` lists them.")

    def _judge(self, store: kept.Store, selection: Selection, settings: Settings) -> Judgement:
        selector = self._selector(store)
        _raise_failures(refresh_findings(store, selector.settings))
        judgement = selector.judge(selection, settings)
        _raise_failures(judgement.failures)
        return judgement


def store_at(path: str | os.PathLike[str] | None) -> Store:
    recorder.drain()
    with _explained():
        try:
            project = Path.cwd()
        except OSError as error:
            raise HandspanError(f"the working folder cannot be read: {error.strerror}.") from None
        settings, _ = read_settings(project, store=recorder.store() if path is None else path)
        store = Store(settings.store, project, settings.server)
        store._settings()
        store._require_folder()
    if settings.server:
        with store._opened():
            pass  # Report a wrong address or password now, not at the first query.
    return store


@contextmanager
def _explained() -> Iterator[None]:
    """A traceback shows an exception's notes, so the next step goes there."""
    try:
        yield
    except HandspanError as error:
        if error.next_step and not hasattr(error, "__notes__"):
            error.add_note(error.next_step)
        raise


def _raise_failures(failures: Mapping[str, str]) -> None:
    if failures:
        told = "; ".join(f"the rule {rule} failed: {why}" for rule, why in sorted(failures.items()))
        raise HandspanError(
            f"{told}.", "Findings may be missing. `handspan check` prints those of the other rules."
        )


def _zoned(value: Any) -> Any:
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) and not value.tzinfo else value
