"""Telling whoever runs the server, since many exporters keep a refusal to themselves."""

from __future__ import annotations

import time
from collections.abc import Callable

from handspan.model.errors import HandspanError

_QUIET_SECONDS = 60.0


class Complaints:
    """At most one of each kind a minute, however often a sender repeats itself."""

    def __init__(self, complain: Callable[[HandspanError], None]) -> None:
        self._complain = complain
        self._quiet_until: dict[str, float] = {}

    def tell(self, kind: str, cause: str, next_step: str = "") -> None:
        if (now := time.monotonic()) >= self._quiet_until.get(kind, now):
            self._quiet_until[kind] = now + _QUIET_SECONDS
            self._complain(HandspanError(cause, next_step))
