"""Sending live spans to an OTLP endpoint, from a thread of their own so that nothing waits."""

from __future__ import annotations

import functools
import sys
import threading
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

from opentelemetry import context

from handspan.config import limits
from handspan.model.errors import SettingsError
from handspan.model.spans import SERVICE
from handspan.otlp.delivery import Delivery
from handspan.otlp.encoding import BYTES_PER_REQUEST, batches, size_of
from handspan.otlp.endpoint import Endpoint, endpoint_of
from handspan.otlp.transport import DeliveryError
from handspan.tracer import background_threads
from handspan.tracer.guard import swallow, warn_once

if TYPE_CHECKING:
    from handspan.conventions.outgoing import Outgoing

_GATHER_SECONDS = 1.0
_SPAN_BYTES = 2000


def _program() -> str:
    """The script's name; under `python -m`, the package's."""
    path = Path(sys.argv[0] if sys.argv else "")
    name = path.parent.name if path.stem == "__main__" else path.stem
    return "python" if name in ("", "-", "-c", "-m") else name


class OtlpSender:
    """Batches spans and sends them over OTLP from a background thread.

    The SDK's batch processor is not used: its flush can overrun, and it forgets children.
    """

    def __init__(self, url: str | None, *, gathers: bool) -> None:
        """Without `gathers`, each span is sent at once, for a process that may end abruptly."""
        self.endpoint: Endpoint | None = None
        """Where spans go, once it has started."""
        self._waiting: deque[tuple[Outgoing, int]] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._hurrying = 0 if gathers else 1
        """How many callers are waiting for the queue to be sent."""
        self._stopping = threading.Event()
        self._is_over = False
        self._is_failing = False
        self._refused = False
        self._url = url

    def start(self) -> None:
        """Starts the sending thread. Call it on the program's thread: it imports the transport."""
        try:
            self.endpoint = endpoint = endpoint_of(self._url)
            for sentence in endpoint.ignored:
                warn_once(sentence, sentence)
            with background_threads.signals_blocked():  # gRPC starts threads of its own.
                delivery = Delivery(endpoint, self._stopping)
            if background_threads.start("handspan-otlp", functools.partial(self._serve, delivery)):
                return
        except SettingsError as problem:
            warn_once("otlp", f"{problem} Nothing is sent over OTLP; the store has every span.")
        except Exception as error:
            swallow("set up the OTLP exporter", error)
            self._refused = True
        self._end()

    def send(self, span: Outgoing) -> None:
        size = max(size_of(span), _SPAN_BYTES)
        with self._changed:
            if self._bytes <= limits.QUEUE_BYTES and not self._is_over:
                self._waiting.append((span, size))
                self._bytes += size
                if len(self._waiting) == 1 or self._is_due():
                    self._changed.notify_all()
                return
        self._give_up("cannot keep up")

    def flush(self, timeout: float) -> bool:
        """Whether every span since the last flush was accepted, within the time."""
        with self._changed:
            done = self._sent_within(timeout)
            refused, self._refused = self._refused, False
        return done and not refused

    def stop(self, timeout: float) -> None:
        """Sends what is queued and stops. A failing endpoint gets only a tenth of the timeout."""
        self._stopping.set()
        with self._changed:
            done = self._sent_within(timeout / 10 if self._is_failing else timeout)
        if not done:
            self._give_up("did not answer in time")
        self._end()

    def _sent_within(self, timeout: float) -> bool:
        self._hurrying += 1
        self._changed.notify_all()
        try:
            return self._changed.wait_for(lambda: not self._bytes, timeout)
        finally:
            self._hurrying -= 1

    def _end(self) -> None:
        with self._changed:
            self._is_over, self._bytes = True, 0
            self._waiting.clear()
            self._changed.notify_all()

    def _give_up(self, why: str) -> None:
        self._refused = True
        warn_once("otlp", f"the OTLP endpoint {why}. It lacks some spans. The store has them all.")

    def _is_due(self) -> bool:
        return bool(self._hurrying or self._is_over or self._bytes >= BYTES_PER_REQUEST)

    def _serve(self, delivery: Delivery) -> None:
        # Suppress instrumentation, or a program that traces HTTP or gRPC would trace our requests.
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        while spans := self._gathered():
            try:
                with background_threads.listed():
                    self._deliver(delivery, [span for span, _ in spans])
            except Exception as error:
                self._refused = True
                swallow("send spans over OTLP", error)
            with self._changed:
                self._bytes = max(self._bytes - sum(size for _, size in spans), 0)
                self._changed.notify_all()
        delivery.close()

    def _gathered(self) -> list[tuple[Outgoing, int]]:
        """Returns the next batch after a short wait for more spans, since requests are costly."""
        spans: list[tuple[Outgoing, int]] = []
        size = 0
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_over)
            self._changed.wait_for(self._is_due, _GATHER_SECONDS)
            while self._waiting and size < BYTES_PER_REQUEST:
                spans.append(self._waiting.popleft())
                size += spans[-1][1]
        return spans

    def _deliver(self, delivery: Delivery, spans: list[Outgoing]) -> None:
        program = _program()
        rejected = delivery.rejected
        try:
            for batch in batches((s.attributes.get(SERVICE, program), s) for s in spans):
                delivery.send(batch)
        except DeliveryError as error:
            self._is_failing = True
            self._give_up(error.reason)
            return
        self._is_failing = False
        if delivery.rejected > rejected:
            self._give_up(f"rejected part of a request{delivery.rejected_because}")
