"""What is common to sending with the SDK's HTTP and gRPC exporters.

Each makes one attempt at a request. It is always told that the attempt succeeded, and we read the
real answer, since it would ignore a partial success, log the address with its keys, and retry by
rules that differ from version to version.
"""

from __future__ import annotations

import logging
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Protocol

from handspan.config import clock
from handspan.otlp.encoding import Batch
from handspan.payloads.privacy.redaction import redact

_QUOTED_CHARS = 200


@dataclass
class DeliveryError(Exception):
    reason: str
    """Why delivery failed, worded to follow the endpoint's name in a message."""
    is_retryable: bool = False
    """Whether the same request may be sent again."""
    retry_after: float | None = None
    is_too_large: bool = False
    is_unanswered: bool = False
    may_be_other_protocol: bool = False
    """Whether this is how a receiver of the other protocol, HTTP or gRPC, would have failed."""


Rejection = tuple[int, str]
"""How many spans of an accepted request were rejected all the same, and why."""


class Transport(Protocol):
    def post(self, batch: Batch, timeout: float) -> Rejection:
        """Makes one attempt. Raises `DeliveryError`."""

    def close(self) -> None: ...


def isolate(exporter: object) -> None:
    """Gives this one exporter, and its client, random numbers and a clock of their own.

    Newer exporters draw on `random` for every request, which changes the numbers of a program that
    has seeded it, and they read a `time` that the program's tests may have mocked.
    """
    own = {"random": (random, random.Random()), "time": (time, clock.time)}
    for holder in (exporter, getattr(exporter, "_client", None)):
        for name, method in vars(type(holder)).items():
            if not isinstance(method, FunctionType):
                continue
            swapped = {
                used: stand_in
                for used, (shared, stand_in) in own.items()
                if used in method.__code__.co_names and method.__globals__.get(used) is shared
            }
            if swapped:
                names = method.__globals__ | swapped
                copy = FunctionType(
                    method.__code__, names, name, method.__defaults__, method.__closure__
                )
                copy.__kwdefaults__ = method.__kwdefaults__
                setattr(holder, name, MethodType(copy, holder))


@contextmanager
def headers_unlogged() -> Iterator[None]:
    """Keeps a new exporter from logging a header that it cannot parse, which may hold a key."""
    logger, nothing = logging.getLogger("opentelemetry.util.re"), logging.Filter("handspan")
    logger.addFilter(nothing)
    try:
        yield
    finally:
        logger.removeFilter(nothing)


def quoted(said: str) -> str:
    """What a server said, short and on one line, after a colon; or nothing."""
    printable = "".join(c if c.isprintable() else " " for c in redact(said[: _QUOTED_CHARS * 10]))
    line = " ".join(printable.split())[:_QUOTED_CHARS].rstrip(".")
    return f": {line}" if line else ""
