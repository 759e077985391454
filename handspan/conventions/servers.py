"""Where a model call went: its server, and the cloud that runs it."""

from __future__ import annotations

import functools
import re
from typing import Any
from urllib.parse import urlsplit

from handspan.model import attributes as attr
from handspan.payloads import accessors

_DEFAULT_PORTS = {"http": 80, "https": 443}
_AZURE = "azure.ai.openai"
# Each cloud's name in the GenAI conventions, a word in its clients' class names, and its hosts.
_CLOUDS = (
    (_AZURE, "Azure", re.compile(r"\.(?:openai|cognitiveservices|services\.ai)\.azure\.com\Z")),
    ("aws.bedrock", "Bedrock", re.compile(r"\Abedrock-[\w.-]+\.(?:amazonaws\.com|api\.aws)\Z")),
    ("gcp.vertex_ai", "Vertex", re.compile(r"aiplatform\.googleapis\.com\Z")),
)


def server_facts(address: Any, port: Any = None) -> dict[str, Any]:
    """Returns `server.address` and `server.port`, from a URL or from a host and a port."""
    host, own_port = _split(address) if type(address) is str else ("", None)
    if not host:
        return {}
    port = accessors.count(port) or own_port
    return {attr.SERVER: host, attr.SERVER_PORT: port} if port else {attr.SERVER: host}


@functools.lru_cache(maxsize=64)
def _split(address: str) -> tuple[str, int | None]:
    if "/" not in address and "[" not in address and address.count(":") > 1:
        address = f"[{address}]"
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        return accessors.name(url.hostname), url.port or _DEFAULT_PORTS.get(url.scheme)
    except ValueError:
        return "", None


@functools.lru_cache(maxsize=64)
def cloud_of(package: str, client: type, host: str | None) -> str | None:
    """Returns the cloud that an `openai` or `anthropic` client calls, by its class or its host."""
    own = [base.__name__ for base in client.__mro__ if base.__module__.startswith(f"{package}.")]
    for cloud, word, hosts in _CLOUDS:
        # The conventions have no name for Claude on Azure, and its client says `anthropic`.
        is_named = cloud != _AZURE or package == "openai"
        if is_named and (any(word in name for name in own) or hosts.search(host or "")):
            return cloud
    return None
