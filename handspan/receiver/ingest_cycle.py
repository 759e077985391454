"""The receiver's child process: one short ingest cycle for each line that it is sent.

A cycle loads the spool and checks runs, briefly, since other commands wait for the store.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from handspan.analyzers.engine.refreshing import refresh_briefly
from handspan.config.gc_tuning import seldom_collected
from handspan.config.settings import load_settings
from handspan.model.errors import HandspanError, internal_error
from handspan.store import StoreLockedError, open_store

_INGEST_SECONDS = 3.0
"""Loading also ends when another process waits for the store."""
_CHECK_SECONDS, _QUIET_CHECK_SECONDS = 0.5, 3.0
"""A cycle has a fixed cost, so it checks for longer when no spans are waiting to be loaded."""
_WAIT_SECONDS = 0.5


def run_cycle(store: str | None, check: bool, quiet: bool = False) -> dict[str, Any]:
    """Runs one cycle and returns its outcome, which is empty if the store is busy.

    `unchecked` says that runs still need checking, `behind` that part of the spool is left for the
    next cycle, and `cause` why it failed.
    """
    try:
        settings = load_settings(store=store)
        with open_store(
            settings, create=True, wait=_WAIT_SECONDS, ingest_seconds=_INGEST_SECONDS
        ) as opened:
            seconds = _QUIET_CHECK_SECONDS if quiet else _CHECK_SECONDS
            unchecked = not check or refresh_briefly(opened, settings, seconds)
            return {"unchecked": unchecked} | ({"behind": True} if opened.ingested.stopped else {})
    except HandspanError as error:
        if type(error) is StoreLockedError:  # A lock is routine; an unreachable server is not.
            return {}
        return {"cause": str(error), "next_step": error.next_step}
    except OSError as error:
        return {"cause": f"{error}.", "next_step": "Check the permissions and free space there."}
    except Exception as error:
        bug = internal_error(error)
        return {"cause": str(bug), "next_step": bug.next_step}


if __name__ == "__main__":
    # Answers go to a copy of stdout, so that a plugin rule that prints cannot corrupt them.
    with os.fdopen(os.dup(1), "w") as outcomes, seldom_collected():
        os.dup2(2, 1)
        for order in sys.stdin:
            print(json.dumps(run_cycle(**json.loads(order))), file=outcomes, flush=True)
