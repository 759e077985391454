"""An intent log: marks of pending work, since ClickHouse has no transactions.

A writer leaves an early mark before it writes, and takes it away afterwards. If it dies between
the two, the mark is still there for another process to act on. Each mark has a token, and is only
ever cleared by that token, so clearing what one has seen never clears what came later.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from typing import Literal, NamedTuple

from handspan.store.clickhouse import queries
from handspan.store.clickhouse.connection import Connection

Kind = Literal["run", "trace", "claim", "checker"]

ABANDONED_SECONDS = 300
"""By then, the write that an early mark announced has landed or never will."""


class Mark(NamedTuple):
    kind: Kind
    id: str
    token: int
    early: bool


def new_token() -> int:
    return secrets.randbits(63)


def marks_for(kind: Kind, ids: Iterable[str], *, early: bool) -> list[Mark]:
    token = new_token()
    return [Mark(kind, id_, token, early) for id_ in set(ids)]


def write_marks(
    connection: Connection, *, leave: Iterable[Mark] = (), clear: Iterable[Mark] = ()
) -> None:
    """In one insert."""
    rows = (
        mark._asdict() | {"done": done} for done, some in enumerate((leave, clear)) for mark in some
    )
    connection.insert("internal_marks", rows)


def standing(connection: Connection, kind: Kind, ids: Iterable[str] | None = None) -> list[Mark]:
    """An abandoned mark no longer counts as early."""
    query = queries.MARKS if ids is None else queries.MARKS_OF
    rows = connection.rows(query, ids, kind=kind, abandoned=ABANDONED_SECONDS)
    return [Mark(kind, id_, token, bool(early)) for id_, token, early in rows]
