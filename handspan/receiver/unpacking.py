"""Undoing a request's compression, never further than the limit."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Callable

from handspan.model import limits
from handspan.receiver.answers import RefusalError

REQUEST_BYTES = 32 * limits.MIB
SEND_FEWER = "Send fewer spans at a time: set OTEL_BSP_MAX_EXPORT_BATCH_SIZE."

Unpack = Callable[[bytes], bytes]


def unpacker(content_encoding: str) -> Unpack:
    name = content_encoding.strip().lower() or "identity"
    if name not in _UNPACKERS:
        raise RefusalError(
            415, f"the Content-Encoding {name[:40]!r} is not supported.", "Use gzip, or none."
        )

    def unpack(packed: bytes) -> bytes:
        try:
            body = _UNPACKERS[name](packed)
        except (EOFError, OSError, zlib.error):
            raise RefusalError(400, f"the body is not {name} data, or is cut short.") from None
        check_size(len(body))
        return body

    return unpack


def check_size(size: int) -> None:
    if size > REQUEST_BYTES:
        raise RefusalError(
            413,
            f"the request is over {REQUEST_BYTES // limits.MIB} MiB, packed or unpacked.",
            SEND_FEWER,
        )


def _gunzip(packed: bytes) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(packed)) as members:
        return members.read(REQUEST_BYTES + 1)


def _inflate(packed: bytes) -> bytes:
    """HTTP's `deflate` has zlib's header, which some senders leave out."""
    has_header = packed[:1] and packed[0] & 0x0F == 8 and int.from_bytes(packed[:2]) % 31 == 0
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    body = stream.decompress(packed, REQUEST_BYTES + 1)
    if packed and len(body) <= REQUEST_BYTES and (stream.unused_data or not stream.eof):
        raise EOFError
    return body


_UNPACKERS: dict[str, Unpack] = {
    "identity": bytes,
    "gzip": _gunzip,
    "x-gzip": _gunzip,
    "deflate": _inflate,
}
