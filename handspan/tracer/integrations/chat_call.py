"""A model call through a library that stands before many providers, in Chat Completions' terms.

It is recorded only if no call inside it was. The innermost call is the closest to what was sent,
and there is one for each retry or fallback.
"""

from __future__ import annotations

import json
from contextlib import suppress
from contextvars import Token
from typing import Any

from handspan.config.clock import time
from handspan.conventions.messages.dialects import Json
from handspan.tracer.agent_spec import schema_of
from handspan.tracer.capture.introspection import (
    instance_dict,
    is_instance,
    stored_attribute,
)
from handspan.tracer.capture.objects import data_in
from handspan.tracer.guard import guarded
from handspan.tracer.integrations.model_client import ClientCall, enclosing
from handspan.tracer.integrations.openai_client import ChatCompletions
from handspan.tracer.recorder import Recorder

_DEPTH = 40


class ChatCall:
    """`tracking` drives it. A subclass says in `finish` what came back."""

    def __init__(self, recorder: Recorder, body: Json) -> None:
        self.body = {key: [*held] if type(held) is list else held for key, held in body.items()}
        self.outcome: Any = None
        self._recorder = recorder
        self._began = time.perf_counter_ns()
        self._inner: list[None] = []
        self._token: Token[tuple[list[None], ...]] | None = None

    def finish(self, error: BaseException | None) -> None:
        raise NotImplementedError

    def enter(self) -> None:
        self._token = enclosing.set((*enclosing.get(), self._inner))

    def pause(self) -> None:
        token, self._token = self._token, None
        if token:
            with suppress(ValueError):  # Closed from another task, which never entered it.
                enclosing.reset(token)

    def keep(self, outcome: Any) -> None:
        self.outcome = outcome

    @guarded("record a model call")
    def close(self, error: BaseException | None = None) -> None:
        self.pause()
        if not self._inner:
            self.finish(error)

    def record(self, provider: str, *, streamed: bool, url: str | None = None) -> ClientCall:
        """Records the request, and returns the call that is to hear the reply."""
        asked = self.body.get("response_format")
        if is_instance(asked, type):
            schema = json.loads(schema_of(asked) or "null")
            asked = {"type": "json_schema", "json_schema": {"schema": schema}}
        body = plain(self.body | {"response_format": asked})
        call = ClientCall(self._recorder, provider, ChatCompletions, body, streamed, self._began)
        call.asks(body, url)
        return call


def plain(value: Any, depth: int = _DEPTH) -> Any:
    """Returns a request or a reply as built-in values. It may hold the library's objects."""
    if value is None or type(value) is str:
        return value
    if (extras := stored_attribute(value, "__pydantic_extra__", None)) is not None:
        value = instance_dict(value) | extras
    if type(value) is not dict and type(value) is not list:
        value = data_in(value)
    if type(value) is dict:
        members = value.copy().items() if depth else ()
        return {key: plain(held, depth - 1) for key, held in members if type(key) is str}
    if type(value) is list:
        return [plain(held, depth - 1) for held in value] if depth else []
    return value
