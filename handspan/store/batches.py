"""Cutting what goes into a store, and what comes out, into steps that fit in memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from pydantic_core import from_json

from handspan.conventions.assembly import assemble
from handspan.model.records import Record
from handspan.model.spans import Span
from handspan.payloads.privacy.to_span import to_span
from handspan.spool import spoolfile
from handspan.store.protocol import BATCH_BYTES
from handspan.store.protocol import RunSize as RunSize

_TOKENS_PER_READ = 5_000_000
_TRACES_PER_READ = 2000
_BYTES_BESIDES_TEXT = 1000

Row = Sequence[Any]
RunRows = tuple[str, list[Row]]
"""A run's id and its spans, not yet parsed; see `span_of`."""
Trace = tuple[list[Span], list[Span]]
"""Its foreign spans, and our own spans in it."""


def span_of(row: Row) -> Span:
    trace_id, span_id, parent, name, start, end, attributes, content = row
    return Span(
        trace_id, span_id, parent, name, start, end, from_json(attributes), from_json(content)
    )


def weight_of(span: Span) -> int:
    """About its bytes in memory. Not by its text alone: a schema may take megabytes."""
    texts = filter(None, span.content.values())
    text = sum(len(text) * (1 if text.isascii() else 2) for text in texts)
    return text + max(len(spoolfile.as_json(span.attributes)), _BYTES_BESIDES_TEXT)


def span_batches(records: Iterable[Record | Span]) -> Iterator[list[Span]]:
    batch: list[Span] = []
    weight = 0
    for record in records:
        batch.append(span := record if isinstance(record, Span) else to_span(record))
        weight += weight_of(span)
        if weight >= BATCH_BYTES:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def trace_batches(trace_ids: list[str]) -> Iterator[list[str]]:
    return (trace_ids[i : i + _TRACES_PER_READ] for i in range(0, len(trace_ids), _TRACES_PER_READ))


def sized_trace_batches(tokens: Mapping[str, float]) -> Iterator[list[str]]:
    """Given the tokens that are stored of each trace, as many at a time as fit in memory."""
    batch: list[str] = []
    total = 0.0
    for trace_id, size in tokens.items():
        batch.append(trace_id)
        total += size
        if total >= _TOKENS_PER_READ or len(batch) >= _TRACES_PER_READ:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def by_trace(foreign_spans: Iterable[Row], own: Iterable[Row]) -> dict[str, Trace]:
    traces: dict[str, Trace] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((foreign_spans, own)):
        for span in map(span_of, rows):
            traces[span.trace_id][side].append(span)
    return traces


def assembled_spans(foreign_spans: Iterable[Row], own: Iterable[Row]) -> Iterator[Span]:
    """The records that the traces with foreign spans add up to."""
    traces = by_trace(foreign_spans, own)
    records = (record for trace in traces.values() if trace[0] for record in assemble(*trace))
    return map(to_span, records)


def spans_by_run(
    sizes: Iterable[RunSize], read: Callable[[list[RunSize]], dict[str, list[Row]]]
) -> Iterator[tuple[str, list[Span]]]:
    """`read` is given a few runs at a time."""
    for batch in size_batches(sizes, _TOKENS_PER_READ):
        runs = read(batch)
        # Parsed spans weigh several times their rows, so only one run's are alive at a time.
        for run_id in list(runs):
            yield run_id, list(map(span_of, runs.pop(run_id)))


def rows_by_run(sizes: Iterable[RunSize], rows: Iterable[Row]) -> dict[str, list[Row]]:
    """Each of `rows` has a run's id before the span."""
    runs: dict[str, list[Row]] = {size.run_id: [] for size in sizes}
    for row in rows:
        runs[row[0]].append(row[1:])
    return runs


def size_batches(sizes: Iterable[RunSize], limit: int) -> Iterator[list[RunSize]]:
    """Each ends with the run that takes it to `limit` tokens."""
    batch: list[RunSize] = []
    tokens = 0
    for size in sizes:
        batch.append(size)
        tokens += size.tokens
        if tokens >= limit:
            yield batch
            batch, tokens = [], 0
    if batch:
        yield batch
