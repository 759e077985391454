"""The scripts and styles that the report embeds, as files that a browser fetches once."""

import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from handspan.dashboards.report.as_html import PLOTLY

_MEDIA_TYPES = {"js": "text/javascript", "css": "text/css"}


@dataclass(frozen=True, slots=True)
class Asset:
    body: bytes
    media_type: str
    address: str
    """Changes with the body, so that a browser may keep it for good."""


@cache
def by_name() -> dict[str, Asset]:
    """Requests are looked up here, and so never name a path."""
    found = [PLOTLY]
    for package in ("handspan.dashboards.report", "handspan.dashboards.live"):
        found += (files(package) / "static").iterdir()
    assets = {}
    for file in found:
        if media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            body = file.read_bytes()
            version = hashlib.sha256(body).hexdigest()[:12]
            assets[file.name] = Asset(body, media_type, f"/_/{file.name}?v={version}")
    return assets
