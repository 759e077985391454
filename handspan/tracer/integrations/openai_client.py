"""The `openai` client: each call of Chat Completions or Responses is a model call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from handspan.conventions.messages import Message, OtherPart, dialects
from handspan.conventions.messages.dialects import (
    Json,
    object_in,
    objects_in,
    string_in,
    text_in,
)
from handspan.conventions.vendor_usage import count_in, openai_usage
from handspan.model import attributes as attr
from handspan.tracer.capture.messages import Copy, copy_of
from handspan.tracer.exchange import HOSTED, AskedFormat, AskedTool
from handspan.tracer.integrations.model_client import (
    Dialect,
    instructions_in,
    messages_in,
    watch_client,
)
from handspan.tracer.integrations.patcher import Patcher

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
# Request fields that turn on server-side search at OpenAI, Azure, OpenRouter, xAI, Qwen and
# Perplexity.
SEARCHES = ("web_search_options", "data_sources", "plugins", "search_parameters", "enable_search")
_SEARCHING_MODELS = ("search", ":online", "sonar")


def install(patcher: Patcher) -> None:
    watch_client(patcher, "openai", {"/chat/completions": ChatCompletions, "/responses": Responses})


class ChatCompletions(Dialect):
    def read_whole(self, reply: Json) -> None:
        self._read(reply, "message")

    def read_event(self, event: Json) -> bool:
        self._read(event, "delta")
        return False  # Usage may follow the finish reason, so only closing ends the stream.

    def _read(self, reply: Json, key: str) -> None:
        answer = self.answer
        answer.model = string_in(reply.get("model")) or answer.model
        if usage := object_in(reply.get("usage")):
            answer.usage = openai_usage(usage, "prompt", "completion")
        for choice in objects_in(reply.get("choices")):
            if choice.get("index"):
                answer.add_other("alternative")
                continue  # Of several alternatives, the first stands for the answer.
            message = object_in(choice.get(key))
            if message.get("annotations") or reply.get("citations"):
                answer.others.add(HOSTED)
            if message.get("audio") or message.get("function_call"):
                answer.add_other("audio" if message.get("audio") else None)
            answer.say(text_in(message.get("content")))
            answer.refused = answer.refused or bool(message.get("refusal"))
            for at, call in enumerate(objects_in(message.get("tool_calls"))):
                function = object_in(call.get("function"))
                name, arguments = function.get("name"), function.get("arguments")
                # Use the given index even if it is 0: one event may hold several pieces of one
                # call.
                index = count_in(call.get("index"))
                said = map(string_in, (call.get("id"), name, arguments))
                answer.call(at if index is None else index, *said)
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
    def messages_of(body: Json) -> Sequence[Copy]:
        return messages_in(body.get("messages"), dialects.openai_chat)

    @staticmethod
    def unseen_of(body: Json) -> Iterator[str]:
        model = string_in(body.get("model")) or ""
        if any(key in body for key in SEARCHES) or any(w in model for w in _SEARCHING_MODELS):
            yield "server-tools"
        if object_in(body.get("prediction")):
            yield "content"


class Responses(Dialect):
    def read_whole(self, reply: Json) -> None:
        answer = self.answer
        answer.model = string_in(reply.get("model"))
        answer.id = string_in(reply.get("id"))
        answer.usage = openai_usage(object_in(reply.get("usage")), "input", "output")
        status = string_in(reply.get("status"))
        reason = object_in(reply.get("incomplete_details")).get("reason")
        answer.stop_reason = string_in(reason) or status
        if status == "failed":
            answer.failure = string_in(object_in(reply.get("error")).get("code")) or status
        # Some servers end a stream without repeating what it said.
        if output := objects_in(reply.get("output")):
            answer.forget()
        for item in output:
            if item.get("type") == "message":
                for part in objects_in(item.get("content")):
                    answer.say(string_in(part.get("text")))
                    answer.refused = answer.refused or part.get("type") == "refusal"
            else:
                self._read_action(item)

    def _read_action(self, item: Json) -> None:
        if item.get("type") == "function_call":
            said = (string_in(item.get(key)) for key in ("call_id", "name", "arguments"))
            self.answer.call(None, *said)
        elif item.get("type") != "message":
            self.answer.add_other(item.get("type"))

    def read_event(self, event: Json) -> bool:
        kind = event.get("type")
        if kind == "response.output_text.delta":
            self.answer.say(string_in(event.get("delta")))
        elif kind == "response.output_item.done":
            self._read_action(object_in(event.get("item")))
        elif kind == "error":
            self.answer.failure = string_in(event.get("code")) or "error"
        elif kind in _LAST_EVENTS:
            self.read_whole(object_in(event.get("response")))
        return kind in _LAST_EVENTS

    @staticmethod
    def format_of(body: Json) -> AskedFormat | None:
        asked = object_in(object_in(body.get("text")).get("format"))
        if asked.get("type") not in ("json_schema", "json_object"):
            return None
        return AskedFormat("text.format", asked.get("schema"), asked.get("strict") is True)

    @staticmethod
    def tools_of(body: Json) -> Iterator[AskedTool]:
        for tool in objects_in(body.get("tools")):
            # Skip a tool that omits `strict`: this API makes it strict where it can, so we cannot
            # tell.
            is_said = tool.get("strict") is not None
            if is_said and tool.get("type") == "function" and (name := string_in(tool.get("name"))):
                yield AskedTool(name, tool.get("parameters"), tool.get("strict") is True)

    @staticmethod
    def messages_of(body: Json) -> Sequence[Copy]:
        instructions = instructions_in(body.get("instructions"))
        if (text := string_in(body.get("input"))) is not None:
            return [*instructions, copy_of(Message("user", [text]))]
        return [*instructions, *messages_in(body.get("input"), responses_item)]

    @staticmethod
    def unseen_of(body: Json) -> Iterator[str]:
        if body.get("previous_response_id") or body.get("conversation"):
            yield "history"
        if body.get("prompt"):
            yield "instructions"
        if body.get("background"):
            yield "content"

    @staticmethod
    def history_of(body: Json) -> dict[str, str]:
        conversation = body.get("conversation")
        named = {
            attr.PREVIOUS_RESPONSE_ID: string_in(body.get("previous_response_id")),
            attr.CONVERSATION_ID: string_in(object_in(conversation).get("id", conversation)),
        }
        return {name: id_ for name, id_ in named.items() if id_}


def responses_item(item: Json, fields_of: Callable[[Any], Json] = object_in) -> Message:
    """Converts a Responses item to a message.

    Reasoning, a hosted tool's work and a reference to a stored item keep only their type.
    """
    message = dialects.openai_responses(item, fields_of)
    return message or Message("assistant", [OtherPart(item.get("type"))])
