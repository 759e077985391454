"""What a model was asked and what it answered, in no vendor's dialect."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from handspan.conventions.messages import Message, OtherPart, ToolCall
from handspan.conventions.messages.dialects import Json, string_in
from handspan.model.usage import Usage

HOSTED = OtherPart("server_tool")
"""Stands for what a tool on the provider's server told the model."""
# The types of tools that the program runs itself. The last four are Anthropic's built-in ones.
_RUN_HERE = ("function", "custom", "namespace", "bash_2", "text_editor_", "computer_2", "memory_")
# Anthropic, Gemini and Bedrock give the program's tools no type.
_DEFINING_KEYS = ("name", "function_declarations", "toolSpec")


class AskedFormat(NamedTuple):
    field: str
    """The request's field that asks for it."""
    schema: Any
    """None when any JSON will do."""
    strict: bool


class AskedTool(NamedTuple):
    name: str
    schema: Any
    strict: bool


@dataclass
class StreamedCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    """The arguments' JSON text, in the pieces in which it was streamed."""


@dataclass
class Answer:
    """A model's reply and usage, filled in as its stream is read. None means unknown."""

    model: str | None = None
    id: str | None = None
    """Given only by an API that can go on from a reply by its id."""
    usage: Usage = field(default_factory=Usage)
    stop_reason: str | None = None
    refused: bool = False
    failure: str | None = None
    """The code of an error that the server reported inside a reply."""
    pieces: list[str] = field(default_factory=list)
    calls: list[StreamedCall] = field(default_factory=list)
    open_calls: dict[int | None, StreamedCall] = field(default_factory=dict)
    """The latest tool call at each index of the stream."""
    others: set[OtherPart] = field(default_factory=set)
    """Its parts that are neither text nor a call of the program's tools."""

    @property
    def message(self) -> Message:
        calls = (ToolCall(c.id, c.name, "".join(c.arguments)) for c in self.calls)
        return Message("assistant", ["".join(self.pieces), *calls, *self.others])

    def add_other(self, kind: Any) -> None:
        self.others.add(OtherPart(string_in(kind)))

    def say(self, piece: str | None) -> None:
        if piece:
            self.pieces.append(piece)

    def call(self, at: int | None, id: str | None, name: str | None, arguments: str | None) -> None:
        """Adds a streamed piece of a tool call.

        Some servers omit the index, or give all the same.
        """
        call = self.open_calls.get(at)
        is_another = call and name and call.name and (at is None or (id and id != call.id))
        if call is None or is_another:
            call = self.open_calls[at] = StreamedCall()
            self.calls.append(call)
        call.id, call.name = id or call.id, name or call.name
        if arguments:
            call.arguments.append(arguments)

    def forget(self) -> None:
        """Discards the text and calls read so far, for a stream that ends by repeating them all."""
        self.pieces, self.calls, self.open_calls = [], [], {}


def definitions(tools: Iterable[Json], schema: Any = None) -> Iterator[Message]:
    """Yields the tool definitions and answer schema as system messages: the model reads them."""
    own = []
    for tool in tools:
        # Leave out its definition, which may hold the API key of another server.
        if _is_hosted(tool):
            yield Message("system", [HOSTED])
        else:
            own.append(tool)
    if defined := {name: part for name, part in (("tools", own), ("answer", schema)) if part}:
        yield Message("system", [arguments_json(defined)])


def _is_hosted(tool: Json) -> bool:
    if kind := string_in(tool.get("type")):
        return not kind.startswith(_RUN_HERE)
    return not any(key in tool for key in _DEFINING_KEYS)


def arguments_json(arguments: Any) -> str:
    """Returns the arguments as JSON. Other objects become null, to avoid running their code."""
    return json.dumps(arguments, ensure_ascii=False, skipkeys=True, default=lambda _: None)
