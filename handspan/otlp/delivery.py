"""Delivering spans as the OTLP specification asks: retries, throttling and partial success.

The SDK's exporters make each attempt, and the rules for the next one are ours. Theirs drop a
request that is too large, and in older versions ignore 429 and retry for a minute past the timeout.
"""

from __future__ import annotations

import random
import threading
from collections.abc import Callable

from handspan.config.clock import time
from handspan.otlp.encoding import Batch, size_of
from handspan.otlp.endpoint import Endpoint
from handspan.otlp.transport import DeliveryError, Rejection, Transport, quoted

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 300.0
_ATTEMPTS = 5


_Opener = Callable[[Endpoint], Transport]


def _opener(endpoint: Endpoint) -> _Opener:
    """Imports the exporter for the endpoint's protocol."""
    if endpoint.protocol == "grpc":
        from handspan.otlp.over_grpc import GrpcTransport

        return GrpcTransport
    from handspan.otlp.over_http import HttpTransport

    return HttpTransport


class Delivery:
    def __init__(self, endpoint: Endpoint, impatient: threading.Event | None = None) -> None:
        """Once `impatient` is set, no request is retried after a pause."""
        self.endpoint = endpoint
        """The one in use, which is the alternative once that has answered in its place."""
        self.accepted = 0
        self.rejected = 0
        """How many spans the endpoint rejected while accepting others."""
        self.rejected_because = ""
        self._timeout = endpoint.timeout
        self._impatient = impatient or threading.Event()
        self._jitter = random.Random()
        self._quiet_until = 0.0
        self._transport = _opener(endpoint)(endpoint)
        # Imported now, since the thread that sends must import nothing.
        other = endpoint.alternative
        self._alternative = (other, _opener(other)) if other else None

    def send(self, batch: Batch) -> None:
        """Sends a batch, halving it if it is too large.

        Raises `DeliveryError` when the endpoint is down, or refuses the request as a whole.
        """
        try:
            rejected, why = self._post(batch)
        except DeliveryError as error:
            if not error.is_too_large:
                raise
            if half := len(batch) // 2:
                self.send(batch[:half])
                self.send(batch[half:])
                return
            rejected, why = 1, f"a span of about {size_of(batch[0][1]):,} bytes is too large"
        rejected = min(max(rejected, 0), len(batch))
        self.accepted += len(batch) - rejected
        self.rejected += rejected
        if rejected:
            self.rejected_because = self.rejected_because or quoted(why)

    def close(self) -> None:
        self._transport.close()

    def _post(self, batch: Batch) -> Rejection:
        self._wait_out_pause()
        deadline = time.monotonic() + self._timeout
        attempt = 0
        while True:
            try:
                return self._attempt(batch, deadline)
            except DeliveryError as error:
                backoff = _FIRST_PAUSE_SECONDS * 2**attempt * self._jitter.uniform(0.8, 1.2)
                pause = backoff
                if error.is_retryable and error.retry_after is not None:
                    pause = min(error.retry_after, _LONGEST_PAUSE_SECONDS)
                    self._quiet_until = time.monotonic() + pause
                    if pause >= 1:
                        error.reason += f", and asked for a pause of {error.retry_after:,.0f} s"
                attempt += 1
                is_late = attempt == _ATTEMPTS or time.monotonic() + pause >= deadline
                if not error.is_retryable or is_late or self._impatient.is_set():
                    raise
                if self._impatient.wait(pause) and time.monotonic() < self._quiet_until:
                    raise

    def _attempt(self, batch: Batch, deadline: float) -> Rejection:
        """Tries once, and in the other protocol too if none was named and the failure fits."""
        try:
            rejection = self._transport.post(batch, _left(deadline))
        except DeliveryError as error:
            if error.may_be_other_protocol and self._alternative:
                return self._attempt_other(*self._alternative, batch, deadline, error)
            raise
        self._alternative = None
        return rejection

    def _attempt_other(
        self, other: Endpoint, opener: _Opener, batch: Batch, deadline: float, first: DeliveryError
    ) -> Rejection:
        """Keeps to the other protocol if it gets any answer. Otherwise raises the `first` error."""
        transport = opener(other)
        try:
            rejection = transport.post(batch, _left(deadline))
        except DeliveryError as error:
            if error.is_unanswered:
                transport.close()
                raise first from None
            self._switch(other, transport)
            raise
        self._switch(other, transport)
        return rejection

    def _switch(self, endpoint: Endpoint, transport: Transport) -> None:
        self._transport.close()
        self.endpoint, self._transport, self._alternative = endpoint, transport, None

    def _wait_out_pause(self) -> None:
        """Waits out a pause that the endpoint asked for, which holds for later requests too."""
        if (left := self._quiet_until - time.monotonic()) > 0 and self._impatient.wait(left):
            raise DeliveryError("asked for a pause that has not ended")


def _left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.001)
