"""Plain data as columns: all that stands at one path, in every record of a list, is in one.

What depends on a name alone is then decided once for a column, not for each of its values.
"""

from __future__ import annotations

from typing import Any

from handspan.model import limits
from handspan.model.names import FieldPath
from handspan.model.shape import embedded_json
from handspan.model.values import Scalar


class Column:
    __slots__ = ("inner", "path", "places", "scalars")

    def __init__(self, path: FieldPath) -> None:
        self.path = path
        self.places: list[int] = []
        """Where its objects, lists and scalars stand in `Columns.held`."""
        self.scalars: list[Scalar] = []
        """Those that are set."""
        self.inner: dict[str, Column] = {}


class Columns:
    """JSON inside a string is opened too. A list's items share its path."""

    def __init__(self, data: Any) -> None:
        self.held: list[Any] = []
        """Every object, list and scalar, outermost first."""
        self.all = [Column(())]
        self.filled: list[Column] = []
        """Those with a scalar that is set, in the order of their first."""
        self.objects: list[tuple[FieldPath, dict[str, Any]]] = []
        self.strings: list[str] = []
        """Those that are set."""
        self.bracketed: list[str] = []
        """The strings that may hold JSON, as they were before it was opened."""
        self._add(self.all[0], data, 0, is_opened=False)

    def _add(self, column: Column, value: Any, depth: int, is_opened: bool) -> None:
        column.places.append(len(self.held))
        if isinstance(value, str) and ("{" in value or "[" in value):
            if not is_opened:
                self.bracketed.append(value)
            value, is_opened = embedded_json(value) or value, True
        self.held.append(value)
        if isinstance(value, str):
            if not value or value.isspace():
                return
            self.strings.append(value)
        elif isinstance(value, dict):
            self.objects.append((column.path, value))
            for key, item in value.items() if depth <= limits.MEASURED_LEVELS else ():
                if key not in column.inner:
                    column.inner[key] = Column((*column.path, key))
                    self.all.append(column.inner[key])
                self._add(column.inner[key], item, depth + 1, is_opened)
            return
        elif isinstance(value, list):
            for item in value if depth <= limits.MEASURED_LEVELS else ():
                self._add(column, item, depth + 1, is_opened)
            return
        elif value is None:
            return
        if not column.scalars:
            self.filled.append(column)
        column.scalars.append(value)
