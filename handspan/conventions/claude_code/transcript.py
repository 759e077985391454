"""The lines of a transcript, and the model's replies among them."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from handspan.conventions.vendor_usage import anthropic_usage
from handspan.model.usage import Usage
from handspan.payloads import accessors

_UNIQUE_ID_CHARS = 20


@dataclass(frozen=True, slots=True)
class Line:
    data: dict[str, Any]
    source: str
    at_ns: int
    timed: bool

    @property
    def kind(self) -> str:
        return str(self.data["type"])

    @property
    def message(self) -> dict[str, Any]:
        return accessors.mapping(self.data.get("message"))

    @property
    def text(self) -> str:
        return "\n".join(accessors.texts(self.message.get("content")))

    @property
    def is_sidechain(self) -> bool:
        return self.data.get("isSidechain") is True

    @property
    def is_api_error(self) -> bool:
        """Whether Claude Code wrote this reply itself, because the request failed."""
        return self.data.get("isApiErrorMessage") is True

    @property
    def prompts(self) -> list[str]:
        """The texts that it gives the agent. One that arrives in mid-turn is an attachment."""
        if self.kind == "attachment":
            return accessors.texts(accessors.mapping(self.data.get("attachment")).get("prompt"))
        return accessors.texts(self.message.get("content")) if self.kind == "user" else []

    def string(self, key: str) -> str:
        return accessors.string(self.data.get(key))

    def blocks(self, kind: str) -> list[dict[str, Any]]:
        return [b for b in accessors.mappings(self.message.get("content")) if b.get("type") == kind]

    def identity(self, api_id: str) -> str:
        """Returns an id for a message or tool call that is the same in any file that repeats it.

        The API's ids are unique. Those of proxies and test servers start again in every session.
        """
        if len(api_id) >= _UNIQUE_ID_CHARS:
            return api_id
        place = self.string("uuid") + self.string("timestamp") or self.string("sessionId")
        return f"{api_id} {place}"


_SYNTHETIC = "<synthetic>"
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_DETAILS = ("cache_creation", "iterations")


@dataclass(slots=True)
class Reply:
    model: str
    start_ns: int
    end_ns: int
    reported: dict[str, Any] = field(default_factory=dict)
    stop_reason: str | None = None

    @classmethod
    def opening(cls, line: Line) -> Reply:
        return cls(accessors.name(line.message.get("model")), line.at_ns, line.at_ns)

    def take(self, line: Line) -> None:
        usage = accessors.mapping(line.message.get("usage"))
        # Some versions write each line while the reply still streams, so the counts grow.
        for key in (*_INPUT, "output_tokens"):
            if (count := accessors.count(usage.get(key))) is not None:
                self.reported[key] = max(self.reported.get(key, 0), count)
        self.reported |= {key: usage[key] for key in _DETAILS if usage.get(key)}
        self.end_ns = max(self.end_ns, line.at_ns)
        self.stop_reason = accessors.name(line.message.get("stop_reason")) or self.stop_reason

    @property
    def provider(self) -> str | None:
        return "anthropic" if "claude" in self.model else None

    @property
    def usage(self) -> Usage:
        return anthropic_usage(self.reported)


def reply_id(line: Line) -> str | None:
    """Returns the id of a line's model reply, or None if it is no model's reply."""
    if not _is_a_models(line) or line.is_api_error or not line.message:
        return None
    return accessors.string(line.message.get("id")) or line.string("uuid") or str(line.at_ns)


def left_behind(lines: Iterable[Line], result: str) -> str | None:
    """The longest text of one reply that is not in the result."""
    said: dict[str, list[str]] = defaultdict(list)
    replaced: set[str] = set()
    for line in filter(_is_a_models, lines):
        reply = accessors.string(line.message.get("id")) or line.string("uuid")
        texts = accessors.texts(line.message.get("content"))
        said[reply] += (text for text in texts if text.strip() not in result)
        # Claude Code then asks for a shorter answer that is complete by itself.
        if line.message.get("stop_reason") == "max_tokens":
            replaced.add(reply)
    left = ("\n".join(texts) for reply, texts in said.items() if reply not in replaced)
    return max(left, key=len, default=None) or None


def tagged(text: str, tag: str) -> str:
    """Returns what stands inside the first such element, or an empty string."""
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def json_in(text: str) -> Any:
    """Returns the value of a text that is JSON, or else None."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _is_a_models(line: Line) -> bool:
    return line.kind == "assistant" and line.message.get("model") != _SYNTHETIC
