"""The dashboard's pages and static files. A page is rendered after the store is closed again."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.resources import files
from typing import Literal
from urllib.parse import quote, urlencode

from handspan.analyzers.engine.coverage import Gap, gaps_in
from handspan.analyzers.engine.findings import StoredFindings
from handspan.dashboards.differences import MARKS, dollars
from handspan.dashboards.live import comparing
from handspan.dashboards.live.fault_history import fault_history
from handspan.dashboards.live.filters import BadFilterError, Filters
from handspan.dashboards.live.finding import ChosenRuns
from handspan.dashboards.live.first_steps import first_steps
from handspan.dashboards.live.watching import NothingRecordedError, StoreSession, StoreWatcher
from handspan.dashboards.live.whole_text import text_address
from handspan.dashboards.report.as_html import PLOTLY, SCRIPTS, STYLES, figures_of, readable
from handspan.dashboards.report.gathering import Subject, gather, runs_of
from handspan.dashboards.report.records import Limits, Report, RunDetail, RunLimits
from handspan.dashboards.report.templating import environment
from handspan.model.errors import HandspanError
from handspan.store import Selection
from handspan.store.run_index import Names
from handspan.store.selection import STATUSES

PAGE_RUNS = 50
_NEWEST_RUNS = 5
# Every run has a page of its own, so the overview needs less detail than a file does.
_OVERVIEW = Limits(faults=50, boundaries=50, runs=3)
_ONE_RUN = Limits(runs=1, per_run=RunLimits(200, 60, excerpt_chars=6000, tool_calls=600))
_MEDIA_TYPES = {"js": "text/javascript", "css": "text/css"}


class NoSuchRunError(Exception):
    """The address names a run that the store does not have."""


class Pages:
    def __init__(self, watcher: StoreWatcher, *, content: bool) -> None:
        self._watcher = watcher
        self._content = content
        self._templates = environment(readable, autoescape=True, packages=[__package__])
        self._templates.globals.update(
            STYLES=(*STYLES, "live.css", "choosing.css", "comparing.css"),
            SCRIPTS=(*SCRIPTS, "patching.js", "live.js", "choosing.js"),
            assets=assets_by_name(),
            filters=Filters(),
            STATUSES=STATUSES,
            shows_content=content,
            run_address=_run_address,
            fault_address=_fault_address,
            query_address=_query_address,
            text_address=text_address,
        )

    def overview(self, start: str | None, filters: Filters) -> str:
        with self._watcher.session() as session:
            chosen = ChosenRuns.of(session, filters, content=self._content)
            page = chosen.page(1, _whole_id(session, start))
            report = chosen.through(page).report(_OVERVIEW) if page.runs else None
            live = self._newest(chosen, filters) | {"names": chosen.index.names()}
            watched = {"revision": session.revision()}
            live["running"] = session.running
        name = "overview" if report else "runs"
        return self._render(name, watched, report, tab="overview", page=page, **live)

    def runs(self, start: str | None, filters: Filters) -> str:
        with self._watcher.session() as session:
            chosen = ChosenRuns.of(session, filters, content=self._content)
            page = chosen.page(PAGE_RUNS, _whole_id(session, start))
            listed = {"sums": chosen.sums(), "names": chosen.index.names(), "filters": filters}
            watched, running = {"revision": session.revision()}, session.running
        return self._render("runs", watched, None, tab="runs", page=page, running=running, **listed)

    def refused(self, path: str, filters: Filters, error: BadFilterError) -> str:
        """The form as it was filled in, and what is wrong with it."""
        tab = "overview" if path == "/" else "runs"
        return self._render(
            "runs", {}, tab=tab, filters=filters, names=Names([], [], []), refusal=error
        )

    def indexing(self, waiting: int) -> str:
        return self._render("indexing", {}, waiting=waiting)

    def run(self, id_: str, filters: Filters) -> str:
        with self._watcher.session() as session:
            run_id = _whole_id(session, id_)
            found = session.store.runs(Selection(run_id))
            if not (summary := next((run for run in found if run.run_id == run_id), None)):
                raise NoSuchRunError
            report = gather(session.store, self._of_run(session, summary.run_id), _ONE_RUN)
            if not self._content:
                # An imported run may be named after its first prompt, which is captured text.
                agents = (step.evidence.crossing.agent for run in report.runs for step in run.steps)
                summary = replace(summary, name=next(agents, None))
            watched = {"revision": session.revision(summary.run_id), "run": summary.run_id}
        return self._render("run", watched, report, summary=summary, filters=filters)

    def compare(self, a: str, b: str) -> str:
        with self._watcher.session() as session:
            detail_of = partial(self._detail, session)
            view = comparing.compare_view(session, a, b, detail_of, content=self._content)
            watched = {"revision": session.revision()}
        words = {"MARKS": MARKS, "COMPARED_RUNS": comparing.COMPARED_RUNS, "price": dollars}
        return self._render("compare", watched, None, tab="compare", view=view, **words)

    def fault(self, address: str, start: str | None, filters: Filters) -> str:
        with self._watcher.session() as session:
            history = fault_history(session, address, start, filters, content=self._content)
            watched = {"revision": session.revision()}
        return self._render("fault", watched, history=history, filters=filters)

    def notice(
        self,
        kind: Literal["empty", "locked", "missing", "unusable"],
        error: HandspanError | None = None,
    ) -> str:
        watched = {"revision": kind, "waits": kind} if kind in ("empty", "locked") else {}
        steps = kind == "empty" and first_steps(self._watcher.settings(), content=self._content)
        if error and not self._content:
            # A message may quote the store's path, or a record.
            error = HandspanError(
                "The cause is left out under --no-content.", "Run `handspan doctor` to see it."
            )
        gaps = self._gaps() if kind == "empty" else []
        return self._render("notice", watched, kind=kind, error=error, steps=steps, gaps=gaps)

    def _gaps(self) -> list[Gap]:
        try:
            with self._watcher.session() as session:
                return gaps_in(session.store, session.settings, None)
        except (NothingRecordedError, HandspanError):
            return gaps_in(None, self._watcher.settings(), None)

    def _newest(self, chosen: ChosenRuns, filters: Filters) -> dict[str, object]:
        return {"newest": chosen.page(_NEWEST_RUNS), "sums": chosen.sums(), "filters": filters}

    def _of_run(self, session: StoreSession, run_id: str) -> Subject:
        return Subject(
            [run_id],
            StoredFindings(session.store, [run_id], Selection()),
            Selection(),
            session.settings,
            session.complete,
            content=self._content,
            is_of_one_run=True,
            running=session.running,
        )

    def _detail(self, session: StoreSession, run_id: str) -> tuple[RunDetail, ...]:
        return runs_of(session.store, self._of_run(session, run_id), [run_id], _ONE_RUN)

    def _render(
        self, name: str, watched: Mapping[str, str], report: Report | None = None, **rest: object
    ) -> str:
        """`watched` tells live.js what to look out for."""
        return self._templates.get_template(f"live_{name}.html").render(
            {"tab": None} | rest,
            watched={f"data-{key}": value for key, value in watched.items()},
            report=report,
            figures=figures_of(report) if report else {},
        )


def _whole_id(session: StoreSession, start: str | None) -> str | None:
    if start and not (start := session.store.run_id_starting(start)):
        raise NoSuchRunError
    return start


def _query_address(path: str, **query: str) -> str:
    return f"{path}?{urlencode(query, errors='replace')}"


def _fault_address(address: str) -> str:
    return f"/faults/{quote(address, safe='')}"


def _run_address(run_id: str) -> str:
    return f"/runs/{quote(run_id, safe='')}"


@dataclass(frozen=True, slots=True)
class Asset:
    body: bytes
    media_type: str
    address: str
    """Changes with the body, so that a browser may keep it for good."""


@cache
def assets_by_name() -> dict[str, Asset]:
    """Requests are looked up in this table, so they can never name a file path."""
    found = [PLOTLY]
    for package in ("handspan.dashboards.report", "handspan.dashboards.live"):
        found += (files(package) / "static").iterdir()
    assets = {}
    for file in found:
        if media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            body = file.read_bytes()
            version = hashlib.sha256(body).hexdigest()[:12]
            assets[file.name] = Asset(body, media_type, f"/_/{file.name}?v={version}")
    return assets
