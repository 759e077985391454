"""Where OTLP goes and how, from the standard OTEL_* variables.

The SDK's exporters read them too, but take a timeout of 10000 for seconds, crash on some values
that they do not know, and log a malformed header with its key. So they are given checked values.
"""

from __future__ import annotations

import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from handspan.model.errors import SettingsError

PROTOCOLS = ("http/protobuf", "http/json", "grpc")
_PATH = "/v1/traces"
_TIMEOUT_SECONDS = 10.0
_LONGEST_SECONDS = 86_400.0
# The specification counts milliseconds, and Python's own exporters count seconds. A timeout that
# is too short loses spans, and one that is too long delays nothing, so doubt goes to seconds.
_MILLISECONDS_FROM = 1000
_GRPC_PORT, _HTTP_PORT = 4317, 4318
_WEB_PORTS = {"http": 80, "https": 443}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_EXPORTERS = {"otlp_proto_grpc": "grpc", "otlp_proto_http": "http/protobuf"}
_HEADER_NAME = re.compile(r"[\w.!#$%&'*+^`|~-]+", re.ASCII)
_GRPC_HEADER_NAME = re.compile(r"[\w.-]+(?<!-bin)", re.ASCII)
_GRPC_TARGET = re.compile(r"(?:dns|unix):/\S+")


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str = field(repr=False)
    """For gRPC: `http://` or `https://`, and then the channel's target."""
    protocol: str
    headers: dict[str, str] = field(repr=False)
    timeout: float
    """Seconds for one request, with its retries."""
    compression: str
    certificate: Path | None
    client_certificate: Path | None
    client_key: Path | None
    alternative: Endpoint | None = None
    """The same address in the other protocol, where none was named and it could speak either."""
    ignored: tuple[str, ...] = ()
    """A sentence for each variable whose value is not understood."""

    def is_reached_by(self, address: str, *, is_grpc: bool) -> bool:
        """Whether another exporter that sends to `address` reaches the same receiver."""
        target = self.url.partition("://")[2]
        if _GRPC_TARGET.fullmatch(target) or _GRPC_TARGET.fullmatch(address):
            return address == target
        try:
            ours, theirs = _place(self.url), _place(address)
        except ValueError:
            return False
        has_paths = not is_grpc and self.protocol != "grpc"
        return ours == theirs if has_paths else ours[:2] == theirs[:2]

    def __str__(self) -> str:
        """Returns the address for display, without a password or a query, which may hold a key."""
        if _GRPC_TARGET.fullmatch(target := self.url.partition("://")[2]):
            return target
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _place(address: str) -> tuple[str | None, int | None, str]:
    """Returns a host, port and path. A collector's two customary ports count as one."""
    parts = urlsplit(address if "://" in address else f"https://{address}")
    host = _LOOPBACK[0] if parts.hostname in _LOOPBACK else parts.hostname
    port = parts.port or _WEB_PORTS.get(parts.scheme)
    return host, _HTTP_PORT if port == _GRPC_PORT else port, parts.path.rstrip("/")


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _option(name: str) -> tuple[str, str]:
    """Returns the variable that sets an OTLP option, and its value. The one for traces wins."""
    specific, general = f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}"
    chosen = specific if variable(specific) else general
    return chosen, variable(chosen)


def is_named() -> bool:
    """Whether the environment names an endpoint."""
    return bool(_option("ENDPOINT")[1])


def _exporters() -> list[str]:
    return (variable("OTEL_TRACES_EXPORTER").lower() or "otlp").replace(",", " ").split()


def is_switched_off() -> bool:
    is_chosen = any(exporter.startswith("otlp") for exporter in _exporters())
    return variable("OTEL_SDK_DISABLED").lower() == "true" or not is_chosen


def service_name() -> str | None:
    return variable("OTEL_SERVICE_NAME") or resource_attributes().get("service.name")


def resource_attributes() -> dict[str, str]:
    return _pairs(variable("OTEL_RESOURCE_ATTRIBUTES"))


def _pairs(text: str) -> dict[str, str]:
    entries = (entry.partition("=") for entry in text.split(","))
    return {
        unquote(name.strip()): unquote(value.strip())
        for name, equals, value in entries
        if equals and name.strip()
    }


def endpoint_of(url: str | None, protocol: str | None = None) -> Endpoint:
    """Builds the endpoint from the arguments, or else the variables.

    Raises `SettingsError` for a bad address, header or certificate, since spans must not go
    elsewhere or less safely than was asked. Any other bad value is ignored, and noted in `ignored`.
    """
    ignored: list[str] = []
    by_exporter = next((_EXPORTERS[name] for name in _exporters() if name in _EXPORTERS), None)
    # Python's SDK lets the exporter's name beat the protocol. It has no name for http/json.
    named = protocol or _choice("PROTOCOL", PROTOCOLS, ignored)
    if not protocol and by_exporter and (by_exporter == "grpc" or named != "http/json"):
        named = by_exporter
    timeout = _timeout(ignored)
    compression = _choice("COMPRESSION", ("none", "gzip", "deflate"), ignored) or "none"

    def speaking(protocol: str) -> Endpoint:
        return Endpoint(
            _address(url, is_grpc=protocol == "grpc"),
            protocol,
            _headers(_GRPC_HEADER_NAME if protocol == "grpc" else _HEADER_NAME),
            timeout,
            compression,
            _file("CERTIFICATE"),
            _file("CLIENT_CERTIFICATE"),
            _file("CLIENT_KEY"),
            ignored=tuple(ignored),
        )

    likeliest, *others = [named] if named else _protocols_of(url or _option("ENDPOINT")[1])
    endpoint = speaking(likeliest)
    with suppress(SettingsError):
        return replace(endpoint, alternative=speaking(others[0])) if others else endpoint
    return endpoint


def _protocols_of(address: str) -> list[str]:
    """Returns the protocols that an address may mean, the likelier first.

    The specification's default is HTTP and that of Python's SDK is gRPC, so both are in use.
    """
    if _GRPC_TARGET.fullmatch(address := address.strip()):
        return ["grpc"]
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        port = parts.port
    except ValueError:
        return ["http/protobuf"]
    if parts.path.strip("/") or port in (None, _HTTP_PORT):
        return ["http/protobuf"]
    if port == _GRPC_PORT or not parts.scheme:
        return ["grpc", "http/protobuf"]
    return ["http/protobuf", "grpc"]


def _choice(option: str, choices: tuple[str, ...], ignored: list[str]) -> str | None:
    name, value = _option(option)
    if value and value.lower() not in choices:
        ignored.append(
            f"{name} cannot be {value!r}, and is ignored. Use one of {', '.join(choices)}."
        )
        return None
    return value.lower() or None


def _address(given: str | None, *, is_grpc: bool) -> str:
    name, url = ("the OTLP endpoint", given.strip()) if given else _option("ENDPOINT")
    scheme = "http" if _option("INSECURE")[1].lower() == "true" else "https"
    if is_grpc and _GRPC_TARGET.fullmatch(url):
        return f"{scheme}://{url}"
    if is_grpc and "://" not in url:
        url = f"{scheme}://{url}"
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")  # Raises for an empty or overlong part.
        is_valid = parts.scheme in ("http", "https") and bool(host) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise SettingsError(
            f"{name} is not an http:// or https:// address.",
            "Give one such as http://localhost:4318.",
        )
    if is_grpc:
        # Left to itself, gRPC takes port 443 for a plain connection too.
        port = ":80" if parts.scheme == "http" and parts.port is None else ""
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].removesuffix(':')}{port}"
    if "TRACES" in name:
        return url
    return parts._replace(path=parts.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()


def _headers(valid_name: re.Pattern[str]) -> dict[str, str]:
    name, text = _option("HEADERS")
    headers = {key.lower(): value.strip() for key, value in _pairs(text).items()}
    is_whole = all("=" in entry for entry in text.split(",") if entry.strip())
    if not is_whole or not all(
        valid_name.fullmatch(key) and value.isascii() and value.isprintable()
        for key, value in headers.items()
    ):
        # Its value is never shown, since it holds keys.
        raise SettingsError(
            f"{name} is not a list of headers.", "Write it as name=value,name=value, in ASCII."
        )
    return headers


def _timeout(ignored: list[str]) -> float:
    name, text = _option("TIMEOUT")
    try:
        number = float(text or _TIMEOUT_SECONDS)
    except ValueError:
        number = math.nan
    if not number >= 0:
        ignored.append(
            f"{name} cannot be {text!r}, and is ignored. Give milliseconds, such as 10000."
        )
        return _TIMEOUT_SECONDS
    seconds = number / 1000 if number >= _MILLISECONDS_FROM else number
    return min(seconds or _LONGEST_SECONDS, _LONGEST_SECONDS)  # 0 asks for no limit.


def _file(option: str) -> Path | None:
    name, path = _option(option)
    if path and not (Path(path).is_file() and os.access(path, os.R_OK)):
        raise SettingsError(f"{name} names {path}, which is not a file that can be read.")
    if path and b"-----BEGIN " not in Path(path).read_bytes():
        raise SettingsError(f"{name} names {path}, which is not in the PEM format.")
    return Path(path).absolute() if path else None
