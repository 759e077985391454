"""Kinds of records, told by the names of their fields alone.

One record is a copy of another only where they have names in common. That is quick to rule out,
and spares comparing their values, or working out what feeds what.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from handspan.model.contents import Contents
from handspan.model.identifiers import identifying_columns
from handspan.model.names import FieldPath, plain_name

_COMPARED = 1000


class Kind(NamedTuple):
    names: frozenset[str]
    identifying: frozenset[str]


Identified = dict[Kind, set[str]]
"""The kinds of records that have identifiers, each with those."""


def identified_in(contents: Contents) -> Identified:
    return contents.derived(_identified)


def identified_in_all(payloads: Iterable[Contents]) -> Identified:
    found: Identified = defaultdict(set)
    for contents in payloads:
        for kind, identifiers in identified_in(contents).items():
            found[kind] |= identifiers
    return found


def paths_of_copies(originals: Identified, target: Contents) -> set[FieldPath]:
    """Where in `target` a record may be a copy that lacks an identifier of its original."""
    if not originals or not target.columns.objects:
        return set()
    names = target.derived(_names)
    if len(originals) * len(names) > _COMPARED:
        return set(names)
    lone = {path for path, record in target.columns.objects if len(record) == 1}
    paths: set[FieldPath] = set()
    for kind, identifiers in originals.items():
        alike = [
            path
            for path, own in names.items()
            if len(own & kind.names) >= (1 if path in lone or own & kind.identifying else 2)
        ]
        if alike and not _has_all(target, identifiers):
            paths.update(alike)
    return paths


def _has_all(contents: Contents, identifiers: set[str]) -> bool:
    """Its own identifiers are looked at first, which spares spelling out its other values."""
    is_own = any(identifiers <= own for own in identified_in(contents).values())
    return is_own or identifiers <= contents.values


def _names(contents: Contents) -> dict[FieldPath, set[str]]:
    names = defaultdict(set)
    for column in contents.columns.all[1:]:
        names[column.path[:-1]].add(plain_name(column.path[-1]))
    return names


def _identified(contents: Contents) -> Identified:
    by_path = defaultdict(list)
    for column in identifying_columns(contents):
        by_path[column.path[:-1]].append(column)
    found: Identified = defaultdict(set)
    for path, columns in by_path.items():
        identifying = frozenset(plain_name(column.path[-1]) for column in columns)
        kind = Kind(frozenset(contents.derived(_names)[path]), identifying)
        found[kind].update(*map(contents.spellings, columns))
    return found
