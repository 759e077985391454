"""Messages in the form of the GenAI conventions, which is where other backends look for text.

They repeat what handspan's own attributes hold, and a whole history on every call would grow with
its square, so each list is bounded.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from handspan.model.records import Message

INPUT_MESSAGES = "gen_ai.input.messages"
OUTPUT_MESSAGES = "gen_ai.output.messages"
SHORTENED = "handspan.export.messages_shortened"
"""Marks a span whose two lists lack a message, or the end of one."""

_MOST_CHARS = 60_000
_CHARS_BESIDES_TEXT = 100
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode

Messages = Sequence[Message | None]
"""None stands for a message that is not at hand."""


def message_attributes(asked: Messages, said: Messages, finish_reason: str) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    request, is_request_whole = _listed(asked)
    reply, is_reply_whole = _listed(said)
    if request:
        attributes[INPUT_MESSAGES] = _encode(request)
    if reply:
        attributes[OUTPUT_MESSAGES] = _encode([m | {"finish_reason": finish_reason} for m in reply])
    if attributes and not (is_request_whole and is_reply_whole):
        attributes[SHORTENED] = True
    return attributes


def _listed(messages: Messages) -> tuple[list[dict[str, Any]], bool]:
    """Returns the latest messages that fit, and whether that is all of them, in full."""
    listed: list[dict[str, Any]] = []
    room, is_whole = _MOST_CHARS, True
    for message in reversed(messages):
        if (room := room - _CHARS_BESIDES_TEXT) <= 0:
            return listed[::-1], False
        if message is None or (text := message.payload.text) is None:
            is_whole = False
            continue
        is_cut = message.payload.cut or len(text) > room
        is_whole = is_whole and not is_cut
        part = _part(message, text[:room], is_json=message.payload.is_json and not is_cut)
        room -= len(text)
        # One turn of a model is stored as a message for its text and one for each tool call.
        if listed and message.role == listed[-1]["role"] == "assistant":
            listed[-1]["parts"].insert(0, part)
        else:
            listed.append({"role": message.role, "parts": [part]})
    return listed[::-1], is_whole


def _part(message: Message, text: str, *, is_json: bool) -> dict[str, Any]:
    if message.role == "tool":
        return {"type": "tool_call_response", "id": message.call_id, "response": text}
    if message.name:
        call = {"type": "tool_call", "id": message.call_id, "name": message.name}
        return call | {"arguments": _parsed(text) if is_json else text}
    return {"type": "text", "content": text}


def _parsed(text: str) -> Any:
    try:
        _encode(value := json.loads(text))  # Raises for NaN, which is not JSON.
    except (ValueError, RecursionError):
        return text
    return value
