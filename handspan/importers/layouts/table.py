"""A CSV file with a span in each row, as pandas saves Phoenix's data frame."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from handspan.config import limits
from handspan.importers.document import Document
from handspan.importers.parse_errors import NOT_UTF8, TORN, Damage
from handspan.importers.spans.literals import python_literal
from handspan.model.errors import HandspanError

_TRACE_COLUMN = re.compile(
    r'(?:^|[,;\t|]) {0,9}"?(?:context\.)?trace_?id"? {0,9}(?:[,;\t|]|$)', re.IGNORECASE
)
_START_COLUMN = re.compile(r"start_?time", re.IGNORECASE)
_HEADING_LINES = 10
_TEXT_COLUMNS = ("input.value", "output.value")
_LIST_COLUMNS = ("llm.input_messages", "llm.output_messages", "llm.tools")
# pandas makes floats of a column of whole numbers that has a gap.
_WHOLE_NUMBER = re.compile(r"\d{1,15}\.0")


def is_table(opening: str) -> bool:
    """Whether one of the first lines names the columns of spans."""
    lines = opening.split("\n", _HEADING_LINES)[:_HEADING_LINES]
    return any(_TRACE_COLUMN.search(line) and _START_COLUMN.search(line) for line in lines)


def by_row(text: TextIO, damage: Damage) -> Iterator[Document]:
    """Yields each row as an object, without its empty cells."""
    damage.record = "row"
    csv.field_size_limit(limits.IMPORTED_RECORD_BYTES)
    rows = csv.reader(_lines(text, damage), strict=True)
    columns: list[str] = []
    line = 1
    try:
        for cells in rows:
            joined = ",".join(cells)
            if not joined.strip(", \t"):
                pass
            elif not columns:
                columns = _columns(cells, line, damage)
            elif len(cells) != len(columns):
                damage.note(line, f"this row has {len(cells)} cells for {len(columns)} columns")
            elif not _is_unicode(joined):
                damage.note(line, NOT_UTF8)
            else:
                damage.good += 1
                yield Document(_row(columns, cells, line, damage), line, joined)
            line = rows.line_num + 1
    except csv.Error as error:
        damage.note(line, TORN if "end of data" in str(error) else f"not valid CSV ({error})")


def _lines(text: TextIO, damage: Damage) -> Iterator[str]:
    while line := text.readline(limits.IMPORTED_RECORD_BYTES):
        if len(line) == limits.IMPORTED_RECORD_BYTES:
            raise damage.too_large("a row")
        yield line


def _columns(cells: list[str], line: int, damage: Damage) -> list[str]:
    # A spreadsheet's user may change a header's case, but some attributes' names have capitals.
    columns = [cell if cell.startswith("attributes.") else cell.lower() for cell in cells]
    if any(cell != cell.strip() for cell in cells) or not any(map(_TRACE_COLUMN.fullmatch, cells)):
        raise HandspanError(
            f"{damage.shown} is a table of spans, but line {line} does not name its columns "
            "with only commas between them.",
            "Save it as comma-separated values, with the columns' names in the first row.",
        )
    return columns


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _row(columns: list[str], cells: list[str], line: int, damage: Damage) -> dict[str, Any]:
    """A row with a list that cannot be read is kept without it, and `damage` is told."""
    row, unread = {}, []
    for column, cell in zip(columns, cells, strict=True):
        if not cell:
            continue
        if not column.endswith(_LIST_COLUMNS):
            row[column] = _value(column, cell)
        elif (items := _objects(cell)) is None:
            unread.append(next(filter(column.endswith, _LIST_COLUMNS)))
        elif items:
            row[column] = items
    if unread:
        damage.note(
            line,
            f"the row is kept without {' and '.join(unread)}, which cannot be read as a list",
            "Save the data frame with to_json(orient='records'), and import that; "
            "nothing will be doubled.",
        )
    return row


def _objects(cell: str) -> list[Any] | None:
    """Returns the list of objects that the cell spells in Python or in JSON, or else None."""
    items = python_literal(cell)
    if isinstance(items, str):
        try:
            items = json.loads(cell)
        except (ValueError, RecursionError):
            return None
    return items if isinstance(items, list) and all(isinstance(i, dict) for i in items) else None


def _value(column: str, cell: str) -> Any:
    if column.endswith(_TEXT_COLUMNS):
        return cell
    return (
        cell[:-2] if "token" in column and _WHOLE_NUMBER.fullmatch(cell) else python_literal(cell)
    )
