"""The records inside a payload, and which of them another payload's record is a copy of."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from handspan.model.contents import Contents, is_set
from handspan.model.identifiers import is_identifier
from handspan.model.names import FieldPath, plain_name
from handspan.model.values import canonical

_COMMON = 8


@dataclass(slots=True)
class Row:
    """One object's own scalar fields."""

    path: FieldPath
    source: dict[str, Any]
    pairs: set[tuple[str, str]]
    identifiers: list[str]
    """Their keys. The first says which record this is; the others refer to other records."""


def rows_in(contents: Contents) -> list[Row]:
    return contents.derived(_rows)


def _rows(contents: Contents) -> list[Row]:
    rows = []
    for path, node in contents.nodes:
        if isinstance(node, dict):
            own = {k: v for k, v in node.items() if is_set(v) and not isinstance(v, dict | list)}
            identifiers = [key for key, value in own.items() if is_identifier(key, value)]
            if "content" in node and not {"role", "type"}.isdisjoint(node):
                identifiers = [key for key in identifiers if key != "id"]  # A chat message's own.
            identifiers.sort(key=lambda key: plain_name(key) != "id")
            pairs = {(plain_name(key), canonical(value)) for key, value in own.items()}
            rows.append(Row(path, node, pairs, identifiers))
    return rows


class Originals:
    """A payload's identified records. Get it with `contents.derived(Originals)`."""

    def __init__(self, contents: Contents) -> None:
        self.rows = [row for row in rows_in(contents) if row.identifiers]
        self._siblings = Counter(row.path for row in self.rows)
        self._holders: dict[tuple[str, str], list[int]] = defaultdict(list)
        for number, row in enumerate(self.rows):
            for pair in row.pairs:
                self._holders[pair].append(number)

    def is_alone(self, row: Row) -> bool:
        """False for one of a list of records."""
        return self._siblings[row.path] == 1

    def of(self, copy: Row) -> Row | None:
        """The one that shares most with `copy`. What fits two alike is a total of them."""
        holders = (self._holders.get(pair, ()) for pair in copy.pairs)
        rare = Counter(
            number for numbers in holders if len(numbers) <= _COMMON for number in numbers
        )
        ranked = rare.most_common(2)
        if not ranked or (len(ranked) == 2 and ranked[0][1] == ranked[1][1]):
            return None
        return self.rows[ranked[0][0]]
