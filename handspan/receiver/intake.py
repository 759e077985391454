"""From a request's body to spool lines on the disk: decompress, check its size, decode, write."""

from __future__ import annotations

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pydantic_core

from handspan.config import limits
from handspan.config.charset import sniff_charset
from handspan.config.settings import Settings
from handspan.conventions.convert import Outcome, read_spans
from handspan.conventions.history import HistoryWriters
from handspan.conventions.wire import Rejected, WireSpan
from handspan.importers import parse_limits
from handspan.model.errors import SettingsError
from handspan.otlp.from_json import spans_of_json, spans_of_json_logs
from handspan.otlp.from_protobuf import spans_of_protobuf, spans_of_protobuf_logs
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.receiver.responses import JSON, RefusalError
from handspan.spool import spoolfile
from handspan.spool.synced_writer import DurableSpool

_REASON_CHARS = 300
_SEND_FEWER = "Send fewer spans at a time: set OTEL_BSP_MAX_EXPORT_BATCH_SIZE."
Unpack = Callable[[bytes], bytes]


class Taken(NamedTuple):
    rejected: int
    why: str


@dataclass(frozen=True, slots=True)
class Intake:
    settings: Callable[[], Settings]
    """Read for each request, so that a stricter `capture` holds from the moment it is saved."""
    spool: DurableSpool
    request_ingest: Callable[[], None]
    histories: HistoryWriters = field(default_factory=HistoryWriters)

    def take(self, body: bytes, media_type: str, *, is_logs: bool = False) -> Taken:
        """Returns once every span or log record that was not rejected is on the disk."""
        try:
            settings = self.settings()
        except SettingsError as error:
            raise RefusalError(503, str(error), error.next_step) from None
        try:
            spans = _wire_spans(body, media_type, is_logs=is_logs)
            return self._keep(spans, settings, is_logs=is_logs)
        except OSError as error:
            raise RefusalError(
                503,
                f"cannot write to {settings.store}: {error.strerror or error}.",
                "Check the permissions and free space there.",
            ) from None

    def _keep(
        self, spans: Iterator[WireSpan | Rejected], settings: Settings, *, is_logs: bool
    ) -> Taken:
        if self.spool.is_full(settings.store):
            self.request_ingest()
            raise RefusalError(
                503,
                f"the spool of {settings.store} is full.",
                "Spans are taken again once the database can be reached and has caught up.",
            )
        measurer = PayloadMeasurer.of(settings)
        lines, rejected, first = [], 0, ""
        for line in map(_line, read_spans(spans, measurer, settings, self.histories)):
            if isinstance(line, Rejected):
                rejected, first = rejected + 1, first or line.reason[:_REASON_CHARS].rstrip(".")
            else:
                lines.append(line)
        if lines:
            self.spool.append(settings.store, b"".join(lines))
            self.request_ingest()
        records = "log record" if rejected == 1 else "log records"
        what = records if is_logs else f"of {rejected + len(lines):,} spans"
        return Taken(rejected, f"{rejected:,} {what} rejected. The first: {first}.")


def _line(outcome: Outcome) -> bytes | Rejected:
    try:
        if isinstance(outcome, Exception):
            raise outcome
        return outcome if isinstance(outcome, Rejected) else spoolfile.encode(outcome)
    except ValueError as error:
        return Rejected(str(error))
    except OSError:
        raise
    except Exception as error:
        # Reject only this span. A 500 is never retried, so it would lose the others too.
        return Rejected(f"internal error, a bug in handspan: {type(error).__name__}: {error}")


def _wire_spans(body: bytes, media_type: str, *, is_logs: bool) -> Iterator[WireSpan | Rejected]:
    try:
        if media_type == JSON:
            yield from (spans_of_json_logs if is_logs else spans_of_json)(_document(body))
        else:
            check_protobuf(body, is_logs=is_logs)
            yield from (spans_of_protobuf_logs if is_logs else spans_of_protobuf)(body)
    except ValueError as error:
        raise RefusalError(400, f"the body cannot be read: {error}.") from None


def _document(body: bytes) -> Any:
    check_json(body)
    try:
        return pydantic_core.from_json(body or b"{}", cache_strings="keys")
    except ValueError:
        pass
    # Slower, but takes a BOM, bad UTF-8, half a surrogate pair and deeper nesting.
    text = body.decode(sniff_charset(body), "replace")
    check_json(text.encode())  # In UTF-16, a letter's byte can pass for a quote.
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise ValueError("its JSON is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None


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
    if size > limits.REQUEST_BYTES:
        raise RefusalError(
            413,
            f"the request is over {limits.REQUEST_BYTES // limits.MIB} MiB, packed or unpacked.",
            _SEND_FEWER,
        )


def check_json(body: bytes) -> None:
    if parse_limits.json_is_crowded(body, limits.REQUEST_JSON_VALUES):
        raise _crowded(limits.REQUEST_JSON_VALUES, "JSON values")


def check_protobuf(body: bytes, *, is_logs: bool = False) -> None:
    if parse_limits.text_is_crowded(body, limits.REQUEST_JSON_VALUES):
        raise _crowded(limits.REQUEST_JSON_VALUES, "JSON values")
    if parse_limits.protobuf_is_crowded(body, limits.REQUEST_LIST_ITEMS, is_logs=is_logs):
        raise _crowded(limits.REQUEST_LIST_ITEMS, "spans, events, attributes and list items")


def _crowded(most: int, parts: str) -> RefusalError:
    return RefusalError(413, f"the request has over {most:,} {parts}.", _SEND_FEWER)


def _gunzip(packed: bytes) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(packed)) as members:
        return members.read(limits.REQUEST_BYTES + 1)


def _inflate(packed: bytes) -> bytes:
    """Decompresses a `deflate` body, with zlib's header or without, as some senders write it."""
    has_header = packed[:1] and packed[0] & 0x0F == 8 and int.from_bytes(packed[:2]) % 31 == 0
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    body = stream.decompress(packed, limits.REQUEST_BYTES + 1)
    if packed and len(body) <= limits.REQUEST_BYTES and (stream.unused_data or not stream.eof):
        raise EOFError
    return body


_UNPACKERS: dict[str, Unpack] = {
    "identity": bytes,
    "gzip": _gunzip,
    "x-gzip": _gunzip,
    "deflate": _inflate,
}
