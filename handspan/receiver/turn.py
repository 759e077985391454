"""One short turn at the store: fold its spool, and check for as long as others can wait."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import Any, cast

from handspan.analyzers.checking import refresh_findings
from handspan.model.errors import HandspanError
from handspan.model.settings import load_settings
from handspan.store import RunRecords, Store, StoreLockedError, open_store

_CHECK_SECONDS = 0.5
_RUNS_PER_TURN = 500
_WAIT_SECONDS = 0.5


def take_turn(store: str | None, check: bool) -> dict[str, Any]:
    """Says whether runs are still `unchecked`, or the `cause` of a failure; nothing if busy."""
    try:
        settings = load_settings(store=store)
        with open_store(settings, create=True, wait=_WAIT_SECONDS) as opened:
            if not check:
                return {"unchecked": True}
            briefly = _Briefly(opened)
            # A rule that fails leaves its runs unchecked, however often it is tried.
            failures = refresh_findings(cast(Store, briefly), settings)
            return {"unchecked": briefly.cut_short and not failures}
    except HandspanError as error:
        if type(error) is StoreLockedError:  # Only another's turn. A server that is down is news.
            return {}
        return {"cause": str(error), "next_step": error.next_step}
    except OSError as error:
        return {"cause": f"{error}.", "next_step": "Check the permissions and free space there."}
    except Exception as error:
        cause = f"internal error: {type(error).__name__}: {error}"
        return {"cause": cause, "next_step": "This is a bug in handspan."}


class _Briefly:
    """A store that stops giving runs when the time is up. The rest stay unchecked."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.cut_short = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def records(self, run_ids: Sequence[str]) -> Iterator[RunRecords]:
        deadline = time.monotonic() + _CHECK_SECONDS
        for run in self._store.records(run_ids[:_RUNS_PER_TURN]):
            yield run
            if time.monotonic() >= deadline:
                self.cut_short = True
                return
        self.cut_short = len(run_ids) > _RUNS_PER_TURN
