"""Writing spans so that every order of writers, and a crash anywhere, ends in the same rows."""

from __future__ import annotations

import hashlib
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from handspan.config.charset import well_formed
from handspan.model import spans
from handspan.model.spans import Span
from handspan.spool.spoolfile import as_json
from handspan.store.batches import assembled_spans, trace_batches
from handspan.store.clickhouse import queries
from handspan.store.clickhouse.connection import Connection
from handspan.store.clickhouse.intent_log import Mark, marks_for, standing, write_marks
from handspan.store.protocol import Loaded
from handspan.store.rows import COLUMNS, rank, wins

Row = dict[str, Any]

_RANK_SHIFT = 60
_ROUNDS = 10
"""A trace that others still change after this many keeps its mark, and is taken up later."""


class Kept(NamedTuple):
    """What the server has under a key."""

    version: int
    digest: int
    has_content: bool
    start_ns: int
    end_ns: int | None
    parent_span_id: str | None
    undone: bool
    record: str


def rows_of(arrived: Iterable[Span]) -> tuple[list[Row], list[Row]]:
    """Our spans and the foreign ones, one row for each."""
    best: dict[tuple[bool, str, str], Row] = {}
    for row in map(_row, arrived):
        key = ("run_id" not in row, *key_of(row))
        if key not in best or _rank(row) >= _rank(best[key]):
            best[key] = row
    own = [row for key, row in best.items() if not key[0]]
    return own, [row for key, row in best.items() if key[0]]


def key_of(row: Row) -> tuple[str, str]:
    return row.get("run_id") or row["trace_id"], row["span_id"]


def beats(row: Row, kept: Kept | None) -> bool:
    if kept is None or kept.undone:
        return True
    stored_rank = rank(kept.end_ns, kept.has_content)
    return wins(_rank(row), stored_rank, differs=row["digest"] != kept.digest)


def differs(row: Row, kept: Kept | None) -> bool:
    compared = ("digest", "start_ns", "end_ns", "parent_span_id")
    return kept is None or kept.undone or any(row[n] != getattr(kept, n) for n in compared)


def versioned(row: Row, kept: Kept | None) -> Row:
    """By rank and then time, which orders concurrent writers. Always above `kept`'s version."""
    version = _rank(row) << _RANK_SHIFT | time.time_ns() // 1000
    return row | {"version": max(version, kept.version + 1 if kept else 0)}


def _rank(row: Row) -> int:
    return rank(row["end_ns"], row["has_content"])


def _row(span: Span) -> Row:
    found = span.attributes
    attributes, content = as_json(found), as_json(span.content)
    digest = hashlib.blake2b(attributes + content, digest_size=8).digest()
    row: Row = {
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "parent_span_id": span.parent_span_id,
        "name": _text(span.name),
        "start_ns": span.start_ns,
        "end_ns": span.end_ns,
        "attributes": attributes,
        "content": content,
        "has_content": content != b"{}",
        "digest": int.from_bytes(digest),
    }
    if found[spans.RECORD] == spans.FOREIGN:
        return row
    for name, attribute, convert in _COPIED:
        if attribute in found:
            row[name] = convert(found[attribute])
    row["run_id"] = row.get("run_id") or row["trace_id"]
    return row


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return well_formed(value)
    return None if value is None else as_json(value).decode()


def _count(value: Any) -> int | None:
    with suppress(TypeError, ValueError, OverflowError):
        if abs(number := int(value)) < 2**63:
            return number
    return None


def _number(value: Any) -> float | None:
    return value if type(value) in (int, float) and math.isfinite(value) else None


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "text": _text,
    "count": _count,
    "number": _number,
    "flag": lambda _: True,
}
_COPIED = [(name, each.attribute, _CONVERTERS[each.type]) for name, each in COLUMNS.items()]


KeptRows = dict[tuple[str, str], Kept]


def load_spans(connection: Connection, arrived: Iterable[Span]) -> Loaded:
    """Loading the same spans again changes nothing."""
    spans, foreign_spans = rows_of(arrived)
    # Mark the traces of known spans too: an earlier writer may have died before assembling them.
    traces = marks_for("trace", (row["trace_id"] for row in (*spans, *foreign_spans)), early=True)
    kept = _kept(connection, queries.KEPT_SPANS, {row["run_id"] for row in spans})
    foreign = _kept(connection, queries.KEPT_FOREIGN, {row["trace_id"] for row in foreign_spans})
    spans = [row for row in spans if beats(row, kept.get(key_of(row)))]
    runs = marks_for("run", (row["run_id"] for row in spans), early=True)
    write_marks(connection, leave=[*traces, *runs])
    _insert(connection, "internal_spans", spans, kept)
    new = (row for row in foreign_spans if beats(row, foreign.get(key_of(row))))
    _insert(connection, "internal_sightings", new, foreign)
    return _counted(spans, kept) + _finish(connection, traces, runs)


def finish_abandoned(connection: Connection) -> Loaded:
    """Assembles the traces of writers that died."""
    traces = [mark for mark in standing(connection, "trace") if not mark.early]
    return _finish(connection, traces, []) if traces else Loaded()


def _finish(connection: Connection, traces: list[Mark], runs: list[Mark]) -> Loaded:
    loaded, unsettled = Loaded(), set[str]()
    foreign = connection.rows(queries.FOREIGN_TRACES, {mark.id for mark in traces})
    for batch in trace_batches([trace_id for (trace_id,) in foreign]):
        for _ in range(_ROUNDS):
            if batch:
                added, batch = _assemble(connection, batch, runs)
                loaded += added
        unsettled.update(batch)
    write_marks(
        connection,
        leave=marks_for("run", (mark.id for mark in runs), early=False),
        clear=[*runs, *(mark for mark in traces if mark.id not in unsettled)],
    )
    return loaded


def _assemble(
    connection: Connection, trace_ids: list[str], runs: list[Mark]
) -> tuple[Loaded, list[str]]:
    """Replaces those traces' assembled records, and adds the marks that it leaves to `runs`.

    Also gives the traces that gained a span meanwhile: what was written for them may be stale, and
    may have landed after what their other writer wrote.
    """
    foreign_spans = connection.rows(queries.FOREIGN_SPANS, trace_ids)
    own = connection.rows(queries.OWN_SPANS, trace_ids)
    wanted, _ = rows_of(assembled_spans((r[1:] for r in foreign_spans), (r[1:] for r in own)))
    earlier = connection.rows(queries.KEPT_ASSEMBLED, trace_ids)
    kept = {(run_id, span_id): Kept(*rest) for _, run_id, span_id, *rest in earlier}
    keys = set(map(key_of, wanted))
    changed = [row for row in wanted if differs(row, kept.get(key_of(row)))]
    undone = [
        _taken_back(trace_id, run_id, span_id, kept[run_id, span_id])
        for trace_id, run_id, span_id, *_ in earlier
        if (run_id, span_id) not in keys and not kept[run_id, span_id].undone
    ]
    if not changed and not undone:
        return Loaded(), []
    marks = marks_for("run", (row["run_id"] for row in (*changed, *undone)), early=True)
    write_marks(connection, leave=marks)
    runs += marks
    _insert(connection, "internal_spans", [*changed, *undone], kept)
    read: Counter[str] = Counter()
    for version, trace_id, *_ in (*foreign_spans, *own):
        read[trace_id] += version
    now = connection.rows(queries.INPUT_VERSIONS, trace_ids)
    lost = Loaded(new=-sum(row["record"] == "boundary" for row in undone))
    return _counted(changed, kept) + lost, [id_ for id_, total in now if total != read[id_]]


def _taken_back(trace_id: str, run_id: str, span_id: str, kept: Kept) -> Row:
    """It keeps the start, and with it the partition, of the row that it replaces."""
    ids = {"trace_id": trace_id, "run_id": run_id, "span_id": span_id}
    return kept._asdict() | ids | {"undone": True, "assembled": True}


def _kept(connection: Connection, query: str, ids: set[str]) -> KeptRows:
    rows = connection.rows(query, ids) if ids else []
    return {(owner, span_id): Kept(*rest) for owner, span_id, *rest in rows}


def _insert(connection: Connection, table: str, rows: Iterable[Row], kept: KeptRows) -> None:
    connection.insert(table, (versioned(row, kept.get(key_of(row))) for row in rows))


def _counted(rows: list[Row], kept: KeptRows) -> Loaded:
    earlier = [kept.get(key_of(row)) for row in rows if row["record"] == "boundary"]
    new = sum(each is None or each.undone for each in earlier)
    return Loaded(new, len(earlier) - new)
