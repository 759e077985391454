"""OTLP over HTTP, with the SDK's exporter. See `transport` for why we read its answers."""

from __future__ import annotations

import gzip
import io
import re
import zlib
from email.utils import parsedate_to_datetime
from typing import Any

import requests
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from urllib3.exceptions import ProtocolError

from handspan.config.clock import time
from handspan.otlp import as_json, as_protobuf
from handspan.otlp.encoding import Batch
from handspan.otlp.endpoint import Endpoint
from handspan.otlp.transport import DeliveryError, Rejection, headers_unlogged, isolate, quoted

_RETRYABLE = (429, 502, 503, 504)
_ANSWER_BYTES = 65_536
_CAUSE = re.compile(r"\[(?:Errno -?\d+|WinError \d+|SSL[^\]]{0,100})\] ([^('\"]+)")


class _Session(requests.Session):
    """Keeps the outcome of the exporter's request, and tells it that all went well."""

    overrides: dict[str, Any]
    outcome: tuple[requests.Response, bytes] | Exception | None = None

    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        # Passed on, or REQUESTS_CA_BUNDLE would beat the certificate that the exporter set.
        options.setdefault("verify", self.verify)
        # A redirect would take the headers, and their keys, to a host that nobody named.
        options |= {"allow_redirects": False, "stream": True} | self.overrides
        try:
            with super().request(*arguments, **options) as response:
                answer = b""
                for chunk in response.iter_content(_ANSWER_BYTES):
                    if len(answer := answer + chunk) >= _ANSWER_BYTES:
                        break
            self.outcome = response, answer
        except Exception as error:
            self.outcome = error
        accepted = requests.Response()
        accepted.status_code, accepted.raw = 200, io.BytesIO()
        return accepted


class HttpTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._encoding = as_json if endpoint.protocol == "http/json" else as_protobuf
        self._session = _Session()
        if "authorization" in endpoint.headers:
            # Set a no-op auth, or a .netrc file would replace the authorization header.
            self._session.auth = lambda request: request
        files = endpoint.certificate, endpoint.client_key, endpoint.client_certificate
        trusted, key, certificate = (str(file) if file else None for file in files)
        with headers_unlogged():
            self._exporter = OTLPSpanExporter(
                endpoint.url,
                certificate_file=trusted,
                client_key_file=key,
                client_certificate_file=certificate,
                headers=endpoint.headers,
                timeout=endpoint.timeout,
                compression=Compression(endpoint.compression),
                session=self._session,
            )
        isolate(self._exporter)

    def post(self, batch: Batch, timeout: float) -> Rejection:
        self._session.outcome, self._session.overrides = None, {"timeout": timeout}
        if self._encoding is as_json:
            # The exporter has no JSON, so ours takes the place of its empty request.
            self._session.overrides |= self._json_request(batch)
            self._exporter.export([])
        else:
            self._exporter.export(as_protobuf.sdk_spans(batch))
        return self._read(self._session.outcome)

    def close(self) -> None:
        self._exporter.shutdown()  # type: ignore[no-untyped-call]

    def _json_request(self, batch: Batch) -> dict[str, Any]:
        body, headers = as_json.request(batch), {"content-type": as_json.CONTENT_TYPE}
        if (compression := self._endpoint.compression) != "none":
            body = (gzip if compression == "gzip" else zlib).compress(body, 1)
            headers["content-encoding"] = compression
        return {"data": body, "headers": self._endpoint.headers | headers}

    def _read(self, outcome: tuple[requests.Response, bytes] | Exception | None) -> Rejection:
        if outcome is None:
            raise DeliveryError("got no request, since the SDK's exporter could not make one")
        if isinstance(outcome, requests.exceptions.SSLError):
            raise DeliveryError(f"failed the TLS handshake{_cause(outcome)}", is_unanswered=True)
        if isinstance(outcome, requests.Timeout):
            reason = f"did not answer within {self._endpoint.timeout:g} s"
            raise DeliveryError(reason, is_unanswered=True)
        if isinstance(outcome, OSError):
            raise DeliveryError(
                f"cannot be reached{_cause(outcome)}",
                is_retryable=True,
                is_unanswered=True,
                may_be_other_protocol=any(isinstance(a, ProtocolError) for a in outcome.args),
            )
        if isinstance(outcome, Exception):
            raise outcome
        response, answer = outcome
        status = response.status_code
        is_page = "html" in response.headers.get("content-type", "")
        if status // 100 == 2 and not (is_page and answer.lstrip().startswith(b"<")):
            rejection: Rejection = self._encoding.rejection(answer)
            return rejection
        if status // 100 == 2:
            raise DeliveryError("answered with a web page, so it is no OTLP receiver")
        raise DeliveryError(
            f"answered {status}{'' if is_page else quoted(self._encoding.complaint(answer))}",
            is_retryable=status in _RETRYABLE,
            retry_after=_seconds(response.headers.get("retry-after", "").strip()),
            is_too_large=status == 413,
        )


def _cause(error: Exception) -> str:
    """Returns only the system's error text, since the full message repeats the URL's query."""
    found = _CAUSE.search(str(error))
    return quoted(found[1]) if found else ""


def _seconds(retry_after: str) -> float | None:
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None
