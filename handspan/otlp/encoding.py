"""What the two encodings of OTLP share: the resource, and how spans are gathered into requests."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from handspan.config import limits
from handspan.conventions.outgoing import Outgoing
from handspan.model.version import __version__
from handspan.otlp.endpoint import resource_attributes

SCOPE = "handspan"

SPANS_PER_REQUEST = 1024
BYTES_PER_REQUEST = 2 * limits.MIB
"""The most bytes in one request: half of what a gRPC server takes by default."""
_BYTES_PER_VALUE = 50

Batch = Sequence[tuple[str, Outgoing]]
"""Spans, each with the name of its service."""


def size_of(span: Outgoing) -> int:
    """Returns about how many bytes the span takes once it is encoded."""
    size = _size(span.attributes.values()) + _size([span.failure])
    return size + sum(_size(event.values()) for event in span.events)


def _size(values: Iterable[Any]) -> int:
    size = 0
    for value in values:
        size += _BYTES_PER_VALUE
        if type(value) is str:
            size += len(value) if value.isascii() else len(value.encode(errors="replace"))
        elif type(value) in (tuple, list):
            size += _size(value)
    return size


def batches(spans: Iterable[tuple[str, Outgoing]]) -> Iterator[Batch]:
    """Groups spans into batches within the request limits. An oversized span goes alone."""
    batch: list[tuple[str, Outgoing]] = []
    size = 0
    for service, span in spans:
        more = size_of(span)
        if batch and (size + more > BYTES_PER_REQUEST or len(batch) >= SPANS_PER_REQUEST):
            yield batch
            batch, size = [], 0
        batch.append((service, span))
        size += more
    if batch:
        yield batch


def by_resource(batch: Batch) -> Iterator[tuple[Mapping[str, str], list[Outgoing]]]:
    services: dict[str, list[Outgoing]] = {}
    for service, span in batch:
        services.setdefault(service, []).append(span)
    sdk = {"name": SCOPE, "language": "python", "version": __version__}
    shared = {f"telemetry.sdk.{key}": value for key, value in sdk.items()} | resource_attributes()
    return ((shared | {"service.name": service}, spans) for service, spans in services.items())
