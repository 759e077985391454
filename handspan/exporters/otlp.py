"""Stored spans as OTLP: to an endpoint, or in a file."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from contextlib import closing
from io import BufferedIOBase
from typing import IO

from handspan.exporters.chosen import Chosen
from handspan.model.errors import HandspanError
from handspan.model.spans import SERVICE
from handspan.otlp import as_json
from handspan.otlp.delivery import Delivery
from handspan.otlp.encoding import Batch, batches
from handspan.otlp.endpoint import Endpoint, service_name
from handspan.otlp.transport import DeliveryError

_SERVICE = "handspan"


def _batches(chosen: Chosen) -> Iterator[Batch]:
    named = service_name()
    return batches(
        (named or span.attributes.get(SERVICE) or _SERVICE, span) for span in chosen.spans()
    )


def write_json(chosen: Chosen, file: BufferedIOBase) -> None:
    file.write(as_json.OPENING)
    for number, batch in enumerate(_batches(chosen)):
        file.write(b"," * bool(number) + as_json.resource_spans(batch))
    file.write(as_json.CLOSING + b"\n")


def write_json_lines(chosen: Chosen, file: BufferedIOBase) -> None:
    for batch in _batches(chosen):
        file.write(as_json.request(batch) + b"\n")


def write_protobuf(chosen: Chosen, file: BufferedIOBase) -> None:
    """Requests that are joined read as one."""
    from handspan.otlp import as_protobuf

    for batch in _batches(chosen):
        file.write(as_protobuf.request(batch))


def stage(chosen: Chosen, scratch: IO[bytes]) -> None:
    """Sets the requests aside for `send`, so that no slow endpoint keeps the store locked."""
    for batch in _batches(chosen):
        pickle.dump(batch, scratch)
    scratch.seek(0)


def send(
    scratch: IO[bytes], total: int, endpoint: Endpoint, advance: Callable[[int, int], None]
) -> Endpoint:
    """Returns the endpoint that answered. Raises `HandspanError` unless it took all the spans."""
    with closing(Delivery(endpoint)) as delivery:
        try:
            while (done := delivery.accepted + delivery.rejected) < total:
                advance(done, total)
                delivery.send(pickle.load(scratch))
        except DeliveryError as error:
            raise HandspanError(
                f"{delivery.endpoint} {error.reason}.",
                f"{delivery.accepted:,} of {total:,} spans were sent, "
                f"as {delivery.endpoint.protocol}. "
                "Check the address, --protocol and the OTEL_EXPORTER_OTLP_* variables; "
                "by custom, port 4318 is for HTTP and 4317 for gRPC.",
            ) from None
    if delivery.rejected:
        raise HandspanError(
            f"{delivery.endpoint} rejected {delivery.rejected:,} of {total:,} spans"
            f"{delivery.rejected_because}.",
            f"It accepted {delivery.accepted:,}. The store has them all.",
        )
    return delivery.endpoint
