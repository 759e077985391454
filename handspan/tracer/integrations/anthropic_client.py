"""The `anthropic` client: each call of Messages is a model call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from handspan.conventions.messages import dialects
from handspan.conventions.messages.dialects import Json, object_in, objects_in, string_in
from handspan.conventions.vendor_usage import anthropic_usage, count_in
from handspan.tracer.capture.messages import Copy
from handspan.tracer.exchange import AskedFormat, AskedTool, arguments_json
from handspan.tracer.integrations.model_client import (
    Dialect,
    instructions_in,
    messages_in,
    watch_client,
)
from handspan.tracer.integrations.patcher import Patcher


def install(patcher: Patcher) -> None:
    watch_client(patcher, "anthropic", {"/v1/messages": Messages})


class Messages(Dialect):
    def __init__(self) -> None:
        super().__init__()
        self._usage: Json = {}

    def read_whole(self, reply: Json) -> None:
        self.answer.model = string_in(reply.get("model"))
        self._read_ending(reply, reply.get("usage"))
        for at, block in enumerate(objects_in(reply.get("content"))):
            self._read_block(at, block)

    def read_event(self, event: Json) -> bool:
        kind, delta = event.get("type"), object_in(event.get("delta"))
        at = count_in(event.get("index")) or 0
        if kind == "content_block_delta":
            self.answer.say(string_in(delta.get("text")))
            if at in self.answer.open_calls:
                self.answer.call(at, None, None, string_in(delta.get("partial_json")))
        elif kind == "content_block_start":
            self._read_block(at, object_in(event.get("content_block")))
        elif kind == "message_start":
            self.read_whole(object_in(event.get("message")))
            # The first output count is a placeholder, never corrected if the stream is left early.
            self.answer.usage = self.answer.usage._replace(output=None)
        elif kind == "message_delta":
            self._read_ending(delta, event.get("usage"))
        return kind == "message_stop"

    def _read_block(self, at: int, block: Json) -> None:
        if block.get("type") == "text":
            self.answer.say(string_in(block.get("text")))
        elif block.get("type") == "tool_use":
            arguments = arguments_json(block["input"]) if block.get("input") else None
            self.answer.call(
                at, string_in(block.get("id")), string_in(block.get("name")), arguments
            )
        else:
            self.answer.add_other(block.get("type"))

    def _read_ending(self, ending: Json, reported: Any) -> None:
        answer, usage = self.answer, self._usage
        answer.stop_reason = string_in(ending.get("stop_reason")) or answer.stop_reason
        answer.refused = answer.stop_reason == "refusal"
        # Streamed counts are cumulative, and an event leaves out those that it does not change.
        usage |= {name: n for name, n in object_in(reported).items() if n is not None}
        answer.usage = anthropic_usage(usage)

    @staticmethod
    def format_of(body: Json) -> AskedFormat | None:
        if asked := object_in(object_in(body.get("output_config")).get("format")):
            return AskedFormat("output_config.format", asked.get("schema"), True)
        if asked := object_in(body.get("output_format")):
            return AskedFormat("output_format", asked.get("schema"), True)
        return None

    @staticmethod
    def tools_of(body: Json) -> Iterator[AskedTool]:
        for tool in objects_in(body.get("tools")):
            if "input_schema" in tool and (name := string_in(tool.get("name"))):
                yield AskedTool(name, tool["input_schema"], tool.get("strict") is True)

    @staticmethod
    def messages_of(body: Json) -> Sequence[Copy]:
        messages = messages_in(body.get("messages"), dialects.anthropic)
        return [*instructions_in(body.get("system")), *messages]

    @staticmethod
    def unseen_of(body: Json) -> Iterator[str]:
        if body.get("mcp_servers") or body.get("container"):
            yield "server-tools"
