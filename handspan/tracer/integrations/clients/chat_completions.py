"""OpenAI's Chat Completions."""

from __future__ import annotations

from collections.abc import Iterator

from handspan.tracer.exchange import AskedFormat, AskedTool, Turn
from handspan.tracer.integrations.clients.dialect import (
    Dialect,
    Json,
    count_in,
    object_in,
    objects_in,
    string_in,
    text_in,
)


class ChatCompletions(Dialect):
    def read_whole(self, reply: Json) -> None:
        self._read(reply, "message")

    def read_event(self, event: Json) -> bool:
        self._read(event, "delta")
        return False  # Usage may follow the finish reason, so only the closing tells.

    def _read(self, reply: Json, key: str) -> None:
        answer = self.answer
        answer.model = string_in(reply.get("model")) or answer.model
        if usage := object_in(reply.get("usage")):
            details = object_in(usage.get("prompt_tokens_details"))
            answer.input_tokens = count_in(usage.get("prompt_tokens"))
            answer.output_tokens = count_in(usage.get("completion_tokens"))
            answer.cached_tokens = count_in(details.get("cached_tokens"))
            answer.cache_write_tokens = count_in(details.get("cache_write_tokens"))
        for choice in objects_in(reply.get("choices")):
            if choice.get("index"):
                continue  # Of several alternatives, the first stands for the answer.
            message = object_in(choice.get(key))
            answer.say(text_in(message.get("content")))
            answer.refused = answer.refused or bool(message.get("refusal"))
            for at, call in enumerate(objects_in(message.get("tool_calls"))):
                function = object_in(call.get("function"))
                name, arguments = function.get("name"), function.get("arguments")
                # One event may hold several pieces of one call, so an index of 0 is an index.
                index = count_in(call.get("index"))
                answer.call(at if index is None else index, string_in(name), string_in(arguments))
            answer.stop_reason = string_in(choice.get("finish_reason")) or answer.stop_reason

    @staticmethod
    def format_of(body: Json) -> AskedFormat | None:
        asked = object_in(body.get("response_format"))
        if asked.get("type") not in ("json_schema", "json_object"):
            return None
        inner = object_in(asked.get("json_schema"))
        return AskedFormat("response_format", inner.get("schema"), inner.get("strict") is True)

    @staticmethod
    def tools_of(body: Json) -> Iterator[AskedTool]:
        for tool in objects_in(body.get("tools")):
            function = object_in(tool.get("function"))
            if name := string_in(function.get("name")):
                yield AskedTool(name, function.get("parameters"), function.get("strict") is True)

    @staticmethod
    def turns_of(body: Json) -> Iterator[Turn]:
        for message in objects_in(body.get("messages")):
            role = string_in(message.get("role")) or "user"
            yield Turn(role, text_in(message.get("content")))
            for call in objects_in(message.get("tool_calls")):
                yield Turn(role, text_in(object_in(call.get("function")).get("arguments")))
