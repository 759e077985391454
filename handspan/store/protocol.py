"""What every kind of store can do, and the plain values that it answers with."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from handspan.config import limits
from handspan.model.errors import HandspanError
from handspan.model.records import Finding, Record
from handspan.model.run_records import RunRecords as RunRecords
from handspan.model.spans import Span
from handspan.store.faults import Dated, Group
from handspan.store.figure_sums import Among, FigureSums
from handspan.store.figures import RunFigures
from handspan.store.observations import Count, Observations
from handspan.store.run_index import RunIndex
from handspan.store.selection import Coverage, RunSummary, Scope, Selection

BATCH_BYTES = 32 * limits.MIB
"""How much is loaded in one step."""
LEAN_BATCH_BYTES = 2 * limits.MIB
"""The same beside a traced program. A step takes about ten times its size in memory."""
LOCK_WAIT_SECONDS = 10.0
VIEWS = ("runs", "boundaries", "model_calls", "tool_calls", "findings")
ABOUT_VIEWS = f"The views are {', '.join(VIEWS[:-1])} and {VIEWS[-1]}; try `DESCRIBE boundaries`."


class StoreLockedError(HandspanError):
    """Another process holds the database."""


class StoreUnreachableError(StoreLockedError):
    """The server does not answer. Like a lock, that passes, and the spool keeps what comes."""


class EmptyStoreError(HandspanError):
    """There is no store there yet, or no boundary in it."""


def not_one_select() -> HandspanError:
    return HandspanError("sql is read-only, and takes one SELECT statement.", ABOUT_VIEWS)


def reads_findings(sql: str) -> bool:
    """Only then does a user's query have to wait for new runs to be checked."""
    return "findings" in sql.lower()


def nothing_recorded(where: Path | str) -> HandspanError:
    return EmptyStoreError(
        f"the store {where} is empty: no boundary has been recorded there.",
        "Run a program that uses @handspan.agent, read logs with `handspan import PATH`, "
        "or name another store with --store.",
    )


@dataclass(frozen=True, slots=True)
class Loaded:
    new: int = 0
    """Boundaries that the store did not have."""
    updated: int = 0
    """Boundaries that it had in another state, such as unfinished."""
    damaged: int = 0
    """Lines that are not a span."""
    stopped: bool = False
    """Loading ran out of time, so more may be waiting in the spool."""

    def __add__(self, other: Loaded) -> Loaded:
        return Loaded(
            self.new + other.new,
            self.updated + other.updated,
            self.damaged + other.damaged,
            self.stopped or other.stopped,
        )


class Table(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]

    @property
    def distinct_columns(self) -> list[str]:
        """The columns' names, with a number after each that is repeated."""
        return [
            f"{name}_{repeats}" if (repeats := self.columns[:at].count(name)) else name
            for at, name in enumerate(self.columns)
        ]

    def named_rows(self) -> Iterator[dict[str, Any]]:
        names = self.distinct_columns
        return (dict(zip(names, row, strict=True)) for row in self.rows)


class Holding(NamedTuple):
    """A run, or a trace of another tracer's spans that has not added up to one."""

    id: str
    is_run: bool
    latest_ns: int
    boundaries: int
    weight: int
    """Its bytes before compression."""


class RunSize(NamedTuple):
    run_id: str
    tokens: int
    """Those of its texts, and 200 for each span, whose attributes weigh about as much."""
    first_ns: int
    last_ns: int
    """The starts of its first and last spans."""


class Checks(Protocol):
    """Sharing the unchecked runs with other processes."""

    @property
    def step(self) -> int:
        """How many tokens of runs to claim at a time."""

    def claim(self, sizes: Sequence[RunSize]) -> tuple[list[RunSize], list[RunSize]]:
        """Of the runs that are still unchecked: those that are now ours, and those of others.

        Read the spans only afterwards. Keeping a run's findings ends its claim.
        """

    def close(self) -> None:
        """Gives up the claims that are left."""


class Pruner(Protocol):
    def holdings(self) -> list[Holding]:
        """By their latest record, oldest first."""

    def size(self) -> int:
        """The database's bytes on disk."""

    def size_without(self, gone: Sequence[Holding]) -> int:
        """What `size` would be. It may take as long as removing them does."""

    def remove(self, gone: Sequence[Holding]) -> None:
        """With their findings and foreign spans. Afterwards only `size` may be called."""


class Store(Protocol):
    @property
    def path(self) -> Path:
        """The local folder, which holds the spool."""

    @property
    def ingested(self) -> Loaded:
        """What opening the store took from the spool."""

    @property
    def checks(self) -> Checks: ...

    def release(self) -> None:
        """Lets other processes in, until the store is next asked something."""

    def add(self, records: Iterable[Record | Span]) -> Loaded:
        """Adds in bulk. What the store already has is not doubled.

        `store.rows` says which of two spans with one id wins. Foreign spans have their own table,
        and a trace that has some is assembled again whenever it gains a span.
        """

    def runs(self, selection: Selection | None = None) -> list[RunSummary]:
        """The chosen runs, oldest first."""

    def runs_of_traces(self, trace_ids: Sequence[str]) -> dict[str, list[tuple[str, int, int]]]:
        """For each trace with a record: its runs, and its boundaries and model calls in each."""

    def index(self) -> RunIndex:
        """For finding, listing and adding up runs. Its reader brings it up to date first."""

    def figure_sums(self, among: Among) -> FigureSums:
        """For adding up the figures of runs, as they were last checked."""

    def run_id_starting(self, prefix: str) -> str | None:
        """The id of the one run whose id starts so."""

    def revision(self, run_id: str | None = None) -> str:
        """A value that changes when the spans of the store, or of one run, do; or `empty`.

        It changes again once they are checked, since pages add up what a check stored.
        """

    def counts(self) -> dict[str, int]:
        """How much the store holds, and how many spool lines it ever had to skip."""

    def pruner(self) -> AbstractContextManager[Pruner]:
        """For removing runs, which must be the last thing done with the open store."""

    def hash_keys(self) -> list[bytes]:
        """The stored secrets that `capture="structure"` has hashed values with."""

    def rows(
        self, view: Literal["boundaries", "model_calls"], run_ids: Sequence[str], agent: str | None
    ) -> list[dict[str, Any]]:
        """A view's rows, oldest first. With `agent`, those of what it sends or receives."""

    def select(self, sql: str) -> Table:
        """Our own query over the public views, in SQL that every store speaks. Never a user's."""

    def sizes(self, run_ids: Sequence[str]) -> list[RunSize]:
        """Oldest run first."""

    def span_rows(self, sizes: Sequence[RunSize]) -> dict[str, list[Sequence[Any]]]:
        """Each run's spans, not yet parsed, so that another process can do that."""

    def spans(self, run_ids: Sequence[str]) -> Iterator[tuple[str, list[Span]]]:
        """Each run's id and spans, oldest run first. Only a few runs are in memory at a time.

        The store is released whenever a long run is handed over.
        """

    def records(self, run_ids: Sequence[str]) -> Iterator[RunRecords]:
        """Like `spans`, as records."""

    def findings(self, run_ids: Sequence[str]) -> list[Finding]:
        """The stored findings of those runs, in the order of their boundaries."""

    def each_finding(self, run_ids: Sequence[str] | None) -> Iterator[Finding]:
        """Like `findings`, a few at a time. Ask the store nothing else until they are all read.

        Here and in the next two, None stands for every run.
        """

    def groups(self, run_ids: Sequence[str] | None) -> list[Group]:
        """The stored findings by fault, in the order in which each was first seen."""

    def scope(self, run_ids: Sequence[str] | None) -> Scope: ...

    def coverage(self, run_ids: Sequence[str] | None) -> Coverage: ...

    def result_types(self) -> list[tuple[str, list[str], int]]:
        """For each agent, each set of fields and types that it has returned, and how often."""

    def count_observations(self, prefix: str, run_ids: Sequence[str] | None) -> list[Count]:
        """Of the subjects that start so, over those runs or all, as they were last checked."""

    def unchecked_runs(
        self,
        rules: str,
        profiles: Mapping[str, Mapping[str, str]],
        habits: Mapping[str, str] | None = None,
    ) -> list[str]:
        """The runs whose findings are out of date.

        Those are the runs that changed, those of agents whose field profile did, those that
        did not meet a subject whose entry in `habits` did, and all when `rules` is a new value.
        """

    def keep_findings(
        self,
        run_ids: Sequence[str],
        findings: Sequence[Dated],
        observed: Mapping[str, Observations] | None = None,
        *,
        complete: bool = True,
        figures: Sequence[RunFigures] = (),
    ) -> Collection[str]:
        """Replaces all that a check keeps of the runs. Unless `complete`, they stay unchecked.

        So do the runs that were written to since their claim, which it returns.
        """
