"""Cutting what goes into a store, and what comes out, into steps that fit in memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import from_json

from handspan.model import spoolfile
from handspan.model.assembly import assemble
from handspan.model.records import Record
from handspan.model.spans import Span, to_span
from handspan.store.protocol import BATCH_BYTES

_TOKENS_PER_READ = 5_000_000
_TRACES_PER_READ = 2000

Row = Sequence[Any]


def span_of(row: Row) -> Span:
    trace_id, span_id, parent, name, start, end, attributes, content = row
    return Span(
        trace_id, span_id, parent, name, start, end, from_json(attributes), from_json(content)
    )


def line_batches(records: Iterable[Record | Span]) -> Iterator[bytes]:
    lines = bytearray()
    for record in records:
        lines += spoolfile.encode(record if isinstance(record, Span) else to_span(record))
        if len(lines) >= BATCH_BYTES:
            yield bytes(lines)
            lines.clear()
    if lines:
        yield bytes(lines)


def trace_batches(trace_ids: list[str]) -> Iterator[list[str]]:
    return (trace_ids[i : i + _TRACES_PER_READ] for i in range(0, len(trace_ids), _TRACES_PER_READ))


def assembled_lines(sightings: Iterable[Row], own: Iterable[Row]) -> bytes:
    """The records that each sighted trace adds up to, as spool lines."""
    traces: dict[str, tuple[list[Span], list[Span]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((sightings, own)):
        for span in map(span_of, rows):
            traces[span.trace_id][side].append(span)
    records = (record for trace in traces.values() if trace[0] for record in assemble(*trace))
    return b"".join(spoolfile.encode(to_span(record)) for record in records)


def spans_by_run(
    sizes: Iterable[Row], read: Callable[[list[str]], Iterable[Row]]
) -> Iterator[tuple[str, list[Span]]]:
    """`sizes` has each run's id and tokens. A row from `read` has a run's id before the span."""
    for run_ids in _run_batches(sizes):
        runs: dict[str, list[Span]] = {run_id: [] for run_id in run_ids}
        for run_id, *row in read(run_ids):
            runs[run_id].append(span_of(row))
        yield from runs.items()


def _run_batches(sizes: Iterable[Row]) -> Iterator[list[str]]:
    batch: list[str] = []
    tokens = 0
    for run_id, size in sizes:
        batch.append(run_id)
        tokens += size
        if tokens >= _TOKENS_PER_READ:
            yield batch
            batch, tokens = [], 0
    if batch:
        yield batch
