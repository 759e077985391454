"""Handing spans to DuckDB as Arrow columns, which it reads in place and need not parse."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import nanoarrow as arrow
from duckdb import DuckDBPyConnection

from handspan.config.charset import well_formed
from handspan.model.spans import Span
from handspan.spool.spoolfile import as_json

_TEXT = arrow.c_schema(arrow.large_string())
_WHOLE = arrow.c_schema(arrow.int64())
# DuckDB takes Arrow's JSON type on trust. A cast from text would parse each value.
_JSON = arrow.c_schema(arrow.extension_type(arrow.large_string(), "arrow.json", b""))

Column = Any


def span_columns(spans: Sequence[Span]) -> dict[str, Column]:
    """`line` counts the spans from 0."""
    return {
        "line": _whole(range(len(spans))),
        "trace_id": _text([span.trace_id for span in spans]),
        "span_id": _text([span.span_id for span in spans]),
        "parent_span_id": _text([span.parent_span_id for span in spans]),
        "name": _text([span.name for span in spans]),
        "start_ns": _whole([span.start_ns for span in spans]),
        "end_ns": _whole([span.end_ns for span in spans]),
        "attributes": _joined(_JSON, None, [as_json(span.attributes) for span in spans]),
        "content": content_column(spans),
    }


def content_column(spans: Sequence[Span]) -> Column:
    return _joined(_JSON, None, [as_json(span.content) for span in spans])


def weight_of(columns: Mapping[str, Column]) -> int:
    """The bytes of the spans' attributes and content."""
    return sum(len(columns[name].view().buffer(2)) for name in ("attributes", "content"))


@contextmanager
def as_table(connection: DuckDBPyConnection, columns: Mapping[str, Column]) -> Iterator[None]:
    """The columns are the table `arrived`, for one statement: DuckDB 1.4 reads them only once."""
    schema = arrow.struct({name: column.schema for name, column in columns.items()})
    children = list(columns.values())
    rows = arrow.c_array_from_buffers(schema, len(children[0]), [None], children=children)
    connection.register("arrived", arrow.ArrayStream(rows))
    # Not after a failure: the transaction takes no further statement, and its rollback does this.
    yield
    connection.unregister("arrived")


def _text(values: Sequence[str | None]) -> Column:
    return _joined(_TEXT, _present(values), [well_formed(value or "").encode() for value in values])


def _whole(values: Sequence[int | None]) -> Column:
    numbers = array("q", [value or 0 for value in values])
    return arrow.c_array_from_buffers(_WHOLE, len(values), [_present(values), numbers])


def _joined(kind: Any, present: Any, values: Sequence[bytes]) -> Column:
    ends = array("q", accumulate(map(len, values), initial=0))
    return arrow.c_array_from_buffers(kind, len(values), [present, ends, b"".join(values)])


def _present(values: Sequence[Any]) -> Any:
    """Arrow's bitmap of the values that are not NULL, which a column with none may leave out."""
    if None not in values:
        return None
    return arrow.c_buffer([value is not None for value in values], arrow.bool_())
