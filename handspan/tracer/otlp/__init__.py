"""Sending spans to an OTLP endpoint, from a thread of their own so that nothing waits on it."""

from __future__ import annotations

import logging
import os
import sys
import threading
import time
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opentelemetry import trace

from handspan.model import limits
from handspan.model.spans import Span
from handspan.model.version import __version__
from handspan.tracer.guard import swallow, warn_once

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan
    from opentelemetry.sdk.trace.export import SpanExporter

_SPANS_PER_REQUEST = 512
_BYTES_PER_REQUEST = 2 * limits.MIB
_SPAN_BYTES = 2000
_THREAD = "handspan-otlp"


def is_wanted(endpoint: str | None) -> bool:
    if endpoint:
        return True
    if _variable("OTEL_SDK_DISABLED") == "true" or _variable("OTEL_TRACES_EXPORTER") == "none":
        return False
    return bool(
        _variable("OTEL_EXPORTER_OTLP_ENDPOINT") or _variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    )


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _is_not_ours(record: logging.LogRecord) -> bool:
    return record.threadName != _THREAD


class OtlpSender:
    """The SDK's batch processor is not used: its flush can overrun, and it forgets children."""

    def __init__(self, endpoint: str | None) -> None:
        self._endpoint = endpoint
        self._waiting: deque[tuple[Span, dict[str, Any], int]] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._stopped = False
        self._refused = False
        threading.Thread(target=self._serve, name=_THREAD, daemon=True).start()

    def send(self, span: Span, attributes: dict[str, Any]) -> None:
        size = _SPAN_BYTES + sum(len(attributes.get(name, "")) for name in span.content)
        with self._changed:
            if self._bytes <= limits.QUEUE_BYTES and not self._stopped:
                self._waiting.append((span, attributes, size))
                self._bytes += size
                self._changed.notify_all()
                return
        self._give_up("cannot keep up")

    def flush(self, timeout: float) -> bool:
        """Whether every span since the last flush was accepted, within the time."""
        with self._changed:
            done = self._changed.wait_for(lambda: not self._bytes, timeout)
            refused, self._refused = self._refused, False
        return done and not refused

    def stop(self, timeout: float) -> None:
        if not self.flush(timeout):
            self._give_up("did not answer in time")
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def _give_up(self, why: str) -> None:
        self._refused = True
        warn_once("otlp", f"the OTLP endpoint {why}, and lacks some spans. The store has them all.")

    def _serve(self) -> None:
        try:
            exporter, convert = self._exporter(), _Converter()
        except Exception as error:
            swallow("set up the OTLP exporter", error)
            with self._changed:
                self._stopped, self._refused, self._bytes = True, True, 0
                self._waiting.clear()
                self._changed.notify_all()
            return
        # The exporter logs each retry; of ours, one warning says it all.
        for name in list(logging.root.manager.loggerDict):
            if name.startswith("opentelemetry.exporter"):
                logging.getLogger(name).addFilter(_is_not_ours)
        while batch := self._next_batch():
            try:
                outcome = exporter.export([convert(span, attrs) for span, attrs, _ in batch])
                if outcome.name != "SUCCESS":
                    self._give_up("is down or refusing")
            except Exception as error:
                self._refused = True
                swallow("send spans over OTLP", error)
            with self._changed:
                self._bytes -= sum(size for _, _, size in batch)
                self._changed.notify_all()

    def _next_batch(self) -> list[tuple[Span, dict[str, Any], int]]:
        batch: list[tuple[Span, dict[str, Any], int]] = []
        size = 0
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopped)
            while self._waiting and len(batch) < _SPANS_PER_REQUEST and size < _BYTES_PER_REQUEST:
                batch.append(self._waiting.popleft())
                size += batch[-1][2]
        return batch

    def _exporter(self) -> SpanExporter:
        """Each exporter reads the other OTEL_* variables itself."""
        protocol = _variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or _variable(
            "OTEL_EXPORTER_OTLP_PROTOCOL"
        )
        if protocol == "grpc":
            from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc

            return grpc.OTLPSpanExporter(self._endpoint)
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as http

        base = self._endpoint and self._endpoint.rstrip("/").removesuffix("/v1/traces")
        return http.OTLPSpanExporter(base and f"{base}/v1/traces")


class _Converter:
    def __init__(self) -> None:
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import ReadableSpan
        from opentelemetry.sdk.util.instrumentation import InstrumentationScope

        self._make = ReadableSpan
        # Not `Resource.create`, whose pool of threads cannot start once the program is exiting.
        self._resource = _resource(Resource)
        self._scope = InstrumentationScope("handspan", __version__)

    def __call__(self, span: Span, attributes: dict[str, Any]) -> ReadableSpan:
        def context(span_id: str) -> trace.SpanContext:
            sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
            return trace.SpanContext(int(span.trace_id, 16), int(span_id, 16), False, sampled)

        code = trace.StatusCode.ERROR if "error.type" in attributes else trace.StatusCode.UNSET
        return self._make(
            span.name,
            context(span.span_id),
            context(span.parent_span_id) if span.parent_span_id else None,
            self._resource,
            attributes,
            status=trace.Status(code),
            start_time=span.start_ns,
            end_time=span.end_ns or time.time_ns(),
            instrumentation_scope=self._scope,
        )


def _resource(resource: Any) -> Any:
    from opentelemetry.sdk.resources import OTELResourceDetector

    program = Path(sys.argv[0]).stem if sys.argv and sys.argv[0] not in ("", "-c") else "python"
    defaults = {"service.name": program, "telemetry.sdk.language": "python"}
    return resource(defaults).merge(OTELResourceDetector().detect())
