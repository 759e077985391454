"""Loading spans into the database in bulk, from spool files or from an importer.

Most of a foreign span's text ends up in the assembled record that has its id. It is stored only
there, with a null in its place in the foreign span, and is put back when the trace is read again.
"""

from __future__ import annotations

import glob
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection, OutOfMemoryException
from pydantic_core import from_json, to_json

from handspan.config import folder
from handspan.conventions.assembly import assemble
from handspan.model.spans import FOREIGN, RECORD, RUN_ID, Span
from handspan.payloads.privacy.to_span import to_span
from handspan.spool import spoolfile
from handspan.store.batches import sized_trace_batches, span_batches, span_of
from handspan.store.duck import loading_queries as queries
from handspan.store.duck.columns import Column, as_table, content_column, span_columns, weight_of
from handspan.store.duck.connection import unusable
from handspan.store.duck.merging import is_small, note_loaded
from handspan.store.duck.queries import CACHE_LIMIT, SET_CACHE_LIMIT
from handspan.store.ingest import Ingest
from handspan.store.protocol import Loaded
from handspan.store.rows import rank, wins

_BATCH_PREFIX = "batch-"
_LEAN_SCAN_MEMORY = "20MiB"
_FOREIGN_NAMES = {
    "handspan.tool.arguments": "handspan.briefing",
    "handspan.tool.result": "handspan.result",
}


class Staging:
    def __init__(self, connection: DuckDBPyConnection, spool: Path, lean: bool) -> None:
        self.connection = connection
        self._lean = lean
        self._spool = spool
        self._met = self._weight = 0
        self.added_bytes = 0
        self._has_doubles = False
        self._spans: Sequence[Span] = ()
        self._content_column: Column = None

    def rows(self, query: str, given: Any = None) -> list[tuple[Any, ...]]:
        return self.connection.execute(query, given).fetchall()

    def scan(self, query: str, given: Any = None) -> list[tuple[Any, ...]]:
        """For a query that reads ids from the whole store, all of which DuckDB would cache.

        The limit cannot stand for longer: a large text needs more.
        """
        if not self._lean:
            return self.rows(query, given)
        [limit] = self.rows(CACHE_LIMIT)
        self.rows(SET_CACHE_LIMIT, [_LEAN_SCAN_MEMORY])
        rows = self.rows(query, given)
        self.rows(SET_CACHE_LIMIT, limit)
        return rows

    def from_lines(self, query: str, lines: bytes | bytearray) -> None:
        """DuckDB reads a file ten times as fast as it binds values."""
        try:
            with tempfile.TemporaryDirectory(dir=self._spool, prefix=_BATCH_PREFIX) as scratch:
                batch = Path(scratch, "spans.json")
                batch.write_bytes(lines)
                self.rows(query, {"path": glob.escape(str(batch))})
        except OSError as error:
            raise unusable(self._spool.with_name(folder.DATABASE), error) from None

    def from_columns(self, query: str, columns: Mapping[str, Column]) -> None:
        with as_table(self.connection, columns):
            self.rows(query)

    def stage(self, spans: Sequence[Span]) -> None:
        self._spans = spans
        columns = span_columns(spans)
        self._content_column = columns["content"]
        self._weight = weight_of(columns)
        self.from_columns(queries.STAGE, columns)
        self._has_doubles = len({span.span_id for span in spans}) < len(spans)
        if self._has_doubles:
            self.rows(queries.DROP_DOUBLES)

    def meet(self, drop: str) -> None:
        """Finds the stored rows with staged ids. `drop` deletes the staged spans that lose."""
        [(self._met,)] = self.scan(queries.MEET)
        if self._met:
            self.rows(drop)

    def keep(self) -> Loaded:
        """A statement takes as long as ten spans, so the usual case, all new, runs few."""
        content = self._content_column
        if self._met or self._has_doubles:
            [(new, updated)] = self.rows(queries.COUNT_ADDED)
            self.rows(queries.DROP_REPLACED)
            lines = self.rows(queries.STAGED_LINES)
            content = content_column([self._spans[line] for (line,) in lines])
        else:
            new, updated = sum(span.attributes[RECORD] == "boundary" for span in self._spans), 0
        if len(content):
            self.from_columns(queries.KEEP_STAGED, {"content": content})
            self.added_bytes += self._weight
        self.rows(queries.FINISH_STAGED)
        self._spans, self._content_column = (), None
        return Loaded(new, updated)


def discard_batches(spool: Path) -> None:
    """Deletes what a killed ingest left. Only the holder of the database makes such files."""
    for scratch in spool.glob(f"{_BATCH_PREFIX}*"):
        for file in scratch.iterdir():
            file.unlink()
        scratch.rmdir()


@contextmanager
def transaction(connection: DuckDBPyConnection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


def load_spans(
    connection: DuckDBPyConnection, spool: Path, spans: Sequence[Span], lean: bool = False
) -> Loaded:
    """Loading the same spans again changes nothing."""
    staging = Staging(connection, spool, lean)
    loaded, touched = Loaded(), []
    if own := [span for span in spans if span.attributes[RECORD] != FOREIGN]:
        staging.stage(own)
        staging.meet(queries.DROP_SUPERSEDED)
        touched = [trace_id for (trace_id,) in staging.scan(queries.FOREIGN_TRACES)]
        loaded = staging.keep()
    foreign_spans = [span for span in spans if span.attributes[RECORD] == FOREIGN]
    loaded += keep_foreign_spans(staging, foreign_spans, touched)
    if staging.added_bytes:
        note_loaded(connection, staging.added_bytes)
    return loaded


def ingest(
    connection: DuckDBPyConnection, spool: Path, seconds: float | None, *, lean: bool = False
) -> Loaded:
    discard_batches(spool)
    if lean:
        connection.execute(queries.BE_LEAN)
    if spoolfile.sizes(spool):
        # New rows join the last row group. If that is damaged, fail now and keep the spool.
        # Its text is needed only where DuckDB will merge it.
        merges = not lean and is_small(connection, spool.with_name(folder.DATABASE))
        connection.execute(
            queries.TRY_LAST_ROW if merges else queries.TRY_LAST_ROW_BUT_TEXT
        ).fetchall()
    return Ingest(spool, _ToDatabase(connection, spool, lean), seconds, lean=lean).run()


@dataclass(frozen=True, slots=True)
class _ToDatabase:
    """How far each file was read is committed with its spans."""

    _connection: DuckDBPyConnection
    _spool: Path
    _lean: bool

    def offsets(self) -> dict[str, int]:
        return dict(self._connection.execute(queries.OFFSETS).fetchall())

    def load(self, spans: Sequence[Span], damaged: int, offsets: Mapping[str, int]) -> Loaded:
        if self._lean:
            [limit] = self._connection.execute(CACHE_LIMIT).fetchall()
            try:
                return self._load(spans, damaged, offsets, lean=True)
            except OutOfMemoryException:  # Or this batch would hold up the spool until it is full.
                self._connection.execute(SET_CACHE_LIMIT, limit)
        return self._load(spans, damaged, offsets, lean=False)

    def _load(
        self, spans: Sequence[Span], damaged: int, offsets: Mapping[str, int], *, lean: bool
    ) -> Loaded:
        with transaction(self._connection):
            loaded = load_spans(self._connection, self._spool, spans, lean)
            if damaged:
                self._connection.execute(queries.NOTE_DAMAGED, [damaged])
            self.forget(list(offsets))
            self._connection.execute(queries.NOTE_OFFSETS, [list(offsets), list(offsets.values())])
        return loaded

    def forget(self, names: Sequence[str]) -> None:
        self._connection.execute(queries.FORGET_OFFSETS, [names])


_Records = Mapping[tuple[str, str], Span]
"""Stored records that were assembled, by trace id and span id."""


class _Kept(NamedTuple):
    row: int
    stored: Mapping[str, str | None]
    """Its content, with the nulls."""
    whole: Span


def keep_foreign_spans(staging: Staging, arrived: Sequence[Span], touched: Iterable[str]) -> Loaded:
    """Assembles again each trace that gains a foreign span, or is `touched` by our own."""
    traces: dict[str, list[Span]] = defaultdict(list, {trace_id: [] for trace_id in touched})
    stale = set(traces)
    for span in arrived:
        traces[span.trace_id].append(span)
    if not traces:
        return Loaded()
    sizes = dict(staging.scan(queries.STORED_TRACES, _given(traces)))
    loaded = Loaded()
    for batch in sized_trace_batches({trace_id: sizes.get(trace_id, 0) for trace_id in traces}):
        known = [trace_id for trace_id in batch if trace_id in sizes]
        records = _records_of(staging.connection, known)
        kept = _kept(staging.connection, known, records)
        changed = {}
        for trace_id in batch:
            stored = {span_id: each.whole for span_id, each in kept[trace_id].items()}
            winners = _winners(traces[trace_id], stored)
            if winners or trace_id in stale:
                changed[trace_id] = stored | winners
        if changed:
            known = [trace_id for trace_id in known if trace_id in changed]
            loaded += _assemble(staging, changed, kept, known, records)
    return loaded


def every_foreign_span(connection: DuckDBPyConnection) -> Iterator[Span]:
    """Grouped by trace, so that the store that receives them seldom assembles one twice."""
    trace_ids = [
        trace_id for (trace_id,) in connection.execute(queries.EVERY_FOREIGN_TRACE).fetchall()
    ]
    sizes = dict(connection.execute(queries.STORED_TRACES, _given(trace_ids)).fetchall())
    for batch in sized_trace_batches({trace_id: sizes[trace_id] for trace_id in trace_ids}):
        for trace in _kept(connection, batch, _records_of(connection, batch)).values():
            yield from (each.whole for each in trace.values())


def with_their_text(connection: DuckDBPyConnection, stored: list[Span]) -> list[Span]:
    """The foreign spans as they arrived: with the text that is stored in their records."""
    sharing = list({span.trace_id for span in stored if None in span.content.values()})
    return _with_text_from(_records_of(connection, sharing), stored)


def _records_of(connection: DuckDBPyConnection, trace_ids: list[str]) -> _Records:
    spans = map(span_of, _of_traces(connection, queries.ASSEMBLED_SPANS, trace_ids))
    return {(span.trace_id, span.span_id): span for span in spans}


def _with_text_from(records: _Records, stored: list[Span]) -> list[Span]:
    def whole(span: Span) -> Span:
        record = records.get((span.trace_id, span.span_id))
        shared = _as_foreign(record.content) if record else {}
        texts = ((n, shared.get(n) if text is None else text) for n, text in span.content.items())
        return _with_content(span, {name: text for name, text in texts if text is not None})

    return [whole(span) if None in span.content.values() else span for span in stored]


def _as_foreign(content: Mapping[str, str]) -> dict[str, str]:
    """A record's texts, under the names that they have on a foreign span."""
    return {_FOREIGN_NAMES.get(name, name): text for name, text in content.items()}


def _winners(arrived: list[Span], stored: dict[str, Span]) -> dict[str, Span]:
    best = {span.span_id: span for span in sorted(arrived, key=_rank)}
    return {id_: span for id_, span in best.items() if _beats(span, stored.get(id_))}


def _rank(span: Span) -> int:
    return rank(span.end_ns, bool(span.content))


def _beats(span: Span, kept: Span | None) -> bool:
    if kept is None:
        return True
    return wins(_rank(span), _rank(kept), differs=_differs(span, kept))


def _differs(span: Span, kept: Span) -> bool:
    # By way of JSON, which has no tuples.
    attributes = from_json(spoolfile.as_json(span.attributes))
    return bool(attributes != kept.attributes or span.content != kept.content)


def _is_stored(record: Span, records: _Records) -> bool:
    kept = records.get((record.trace_id, record.span_id))
    return kept is not None and _place(record) == _place(kept) and not _differs(record, kept)


def _place(span: Span) -> tuple[str | None, int, int | None]:
    return span.parent_span_id, span.start_ns, span.end_ns


def _kept(
    connection: DuckDBPyConnection, trace_ids: list[str], records: _Records
) -> dict[str, dict[str, _Kept]]:
    rows = list(_of_traces(connection, queries.FOREIGN_SPANS, trace_ids))
    spans = [span_of(row[1:]) for row in rows]
    traces: dict[str, dict[str, _Kept]] = defaultdict(dict)
    for row, span, whole in zip(rows, spans, _with_text_from(records, spans), strict=True):
        traces[span.trace_id][span.span_id] = _Kept(row[0], span.content, whole)
    return traces


def _of_traces(connection: DuckDBPyConnection, query: str, trace_ids: list[str]) -> Iterable[Any]:
    """One row at a time, so that its text is not held both as JSON and parsed."""
    return iter(connection.execute(query, _given(trace_ids)).fetchone, None) if trace_ids else ()


def _assemble(
    staging: Staging,
    traces: dict[str, dict[str, Span]],
    kept: dict[str, dict[str, _Kept]],
    known: list[str],
    earlier_records: _Records,
) -> Loaded:
    """Replaces the assembled records of those traces. One that a late span undoes is taken back.

    `known` are those of them that the store has a span of.
    """
    own: dict[str, list[Span]] = defaultdict(list)
    for span in map(span_of, _of_traces(staging.connection, queries.OWN_SPANS, known)):
        own[span.trace_id].append(span)
    records, foreign, replaced = [], [], []
    for trace_id, foreign_spans in traces.items():
        contents = {}
        for record in map(to_span, assemble(list(foreign_spans.values()), own[trace_id])):
            records.append(record)
            contents[record.span_id] = _as_foreign(record.content)
        for span_id, span in foreign_spans.items():
            shared = contents.get(span_id, {})
            stored = {
                n: None if shared.get(n) == text else text for n, text in span.content.items()
            }
            if earlier := kept[trace_id].get(span_id):
                if earlier.whole is span and earlier.stored == stored:
                    continue
                replaced.append(earlier.row)
            foreign.append(_with_content(span, stored))
    if replaced:
        staging.rows(queries.DROP_FOREIGN, [to_json(replaced).decode()])
    for batch in span_batches(foreign):
        staging.from_columns(queries.KEEP_FOREIGN, columns := span_columns(batch))
        staging.added_bytes += weight_of(columns)
    loaded = Loaded(new=-_take_back(staging, known, records) if known else 0)
    # One long trace may hold far more than a batch, and staging makes several copies.
    for batch in span_batches(each for each in records if not _is_stored(each, earlier_records)):
        staging.stage(batch)
        staging.meet(queries.DROP_UNCHANGED)
        loaded += staging.keep()
    return loaded


def _take_back(staging: Staging, trace_ids: Iterable[str], records: Iterable[Span]) -> int:
    """Drops their assembled records other than `records`, and gives how many were boundaries."""
    wanted = to_json([f"{span.attributes[RUN_ID]}/{span.span_id}" for span in records]).decode()
    if staging.rows(queries.FIND_UNDONE, _given(trace_ids) | {"wanted": wanted}) == [(0,)]:
        return 0
    staging.rows(queries.DROP_UNDONE)
    return int(staging.rows(queries.COUNT_UNDONE)[0][0])


def _with_content(span: Span, content: Any) -> Span:
    ids = span.trace_id, span.span_id, span.parent_span_id
    return Span(*ids, span.name, span.start_ns, span.end_ns, span.attributes, content)


def _given(trace_ids: Iterable[str]) -> dict[str, str]:
    return {"traces": to_json(list(trace_ids)).decode()}
