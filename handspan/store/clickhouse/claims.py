"""Claims, by which checkers share out runs on a server that has no locks.

A checker writes its claim and then reads those of others. Of two that claim at once, at least one
sees the other, and whoever does withdraws. A claim stands while its checker shows signs of life.
"""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from handspan.model.errors import HandspanError
from handspan.store.clickhouse import queries
from handspan.store.clickhouse.connection import Connection
from handspan.store.clickhouse.intent_log import Mark, new_token, write_marks

LEASE_SECONDS = 20
"""A checker that has been silent for so long counts as dead."""
_BEATS_PER_LEASE = 5
_BACK_OFF_SECONDS = 0.1


class Claims:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._life = Mark("checker", "", new_token(), early=False)
        self._held: dict[str, Mark] = {}
        self._closing = threading.Event()
        self._heart: threading.Thread | None = None

    def take(self, ids: Collection[str]) -> set[str]:
        """Those of them that are now ours."""
        if not (wanted := set(ids) - self._of_others(ids)):
            return wanted
        # A mark that was cleared never stands again, so its token is new, and its id says whose.
        token = new_token()
        marks = {id_: Mark("claim", f"{id_} {self._life.token}", token, False) for id_ in wanted}
        self._held |= marks
        write_marks(self._connection, leave=[self._life, *marks.values()])
        if self._heart is None:
            self._closing.clear()
            self._heart = threading.Thread(target=self._beat, daemon=True)
            self._heart.start()
        if contested := self._of_others(wanted):
            write_marks(self._connection, clear=self.ending(contested))
            time.sleep(random.uniform(0, _BACK_OFF_SECONDS))
        return wanted - contested

    def ending(self, ids: Collection[str]) -> list[Mark]:
        """The marks to clear to end our claims on those."""
        return [self._held.pop(id_) for id_ in list(ids) if id_ in self._held]

    @contextmanager
    def alone(self, name: str) -> Iterator[None]:
        """Waits until no other checker is inside a block of that name."""
        while not self.take([name]):
            time.sleep(_BACK_OFF_SECONDS)
        yield
        write_marks(self._connection, clear=self.ending([name]))

    def close(self) -> None:
        heart, self._heart = self._heart, None
        if heart:
            self._closing.set()
            heart.join()
        if heart or self._held:
            with suppress(HandspanError):  # They lapse by themselves.
                write_marks(self._connection, clear=[self._life, *self.ending(self._held)])
            self._life = self._life._replace(token=new_token())

    def _beat(self) -> None:
        while not self._closing.wait(LEASE_SECONDS / _BEATS_PER_LEASE):
            with suppress(HandspanError):
                write_marks(self._connection, leave=[self._life])

    def _of_others(self, ids: Collection[str]) -> set[str]:
        """Clears the claims of dead checkers on the way."""
        given = {"checker": self._life.token, "lease": LEASE_SECONDS}
        rows = self._connection.rows(queries.CLAIMS, ids, **given)
        lapsed = (Mark("claim", id_, token, False) for _, id_, token, lives in rows if not lives)
        write_marks(self._connection, clear=lapsed)
        return {claimed for claimed, _, _, lives in rows if lives}
