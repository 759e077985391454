"""LiteLLM: each call of `completion` or `acompletion` is a model call, whatever its provider.

The hooks are inside LiteLLM's own decorator. There they see a function that was imported by name
before `instrument()`, and they do not see an answer from its cache, which is no request.
"""

from __future__ import annotations

import functools
import weakref
from typing import Any

from handspan.conventions.messages.dialects import Json, object_in, string_in
from handspan.tracer import recorder
from handspan.tracer.capture.introspection import instance_dict, is_instance
from handspan.tracer.guard import guarded
from handspan.tracer.integrations.chat_call import ChatCall, plain
from handspan.tracer.integrations.model_client import ClientCall
from handspan.tracer.integrations.openai_client import SEARCHES
from handspan.tracer.integrations.patcher import Args, Kwargs, Patcher
from handspan.tracer.integrations.tracking import named, tracking

_STREAMS = "litellm.litellm_core_utils.streaming_handler"
# The other arguments hold keys, clients and LiteLLM's own bookkeeping.
_SENT = ("model", "messages", "tools", "functions", "response_format", "prediction")
_DOING = "record a call of LiteLLM"

_unread: dict[int, Stream] = {}
"""The streams that the program is still to read, by the id of LiteLLM's wrapper."""


def install(patcher: Patcher) -> None:
    begin = functools.partial(_begin, patcher.require(_STREAMS, "CustomStreamWrapper"))
    for name in ("completion", "acompletion"):
        patcher.wrap_decorated("litellm.main", name, "original_function", tracking(_DOING, begin))
    for name in ("__next__", "__anext__"):
        patcher.wrap(_STREAMS, f"CustomStreamWrapper.{name}", tracking(_DOING, _reading))
    for name in ("close", "aclose"):
        patcher.wrap(_STREAMS, f"CustomStreamWrapper.{name}", _closing)


def _begin(stream_class: type, _: Any, args: Args, kwargs: Kwargs) -> Completion | None:
    # `acompletion` calls `completion` with this flag, for the coroutine that it then awaits.
    if kwargs.get("acompletion") is True or (recording := recorder.current()) is None:
        return None
    return Completion(recording, named(("model", "messages"), args, kwargs), stream_class)


class Completion(ChatCall):
    def __init__(self, recording: recorder.Recorder, given: Kwargs, stream_class: type) -> None:
        asked = (name for name in (*_SENT, *SEARCHES) if given.get(name) is not None)
        super().__init__(recording, {name: given[name] for name in asked})
        self._stream_class = stream_class
        self._logging = given.get("litellm_logging_obj")
        self._url = string_in(given.get("api_base")) or string_in(given.get("base_url"))

    def finish(self, error: BaseException | None) -> None:
        outcome, model = self.outcome, string_in(self.body.get("model")) or ""
        details = object_in(instance_dict(self._logging).get("model_call_details"))
        provider = string_in(details.get("custom_llm_provider")) or "litellm"
        self.body["model"] = model.removeprefix(f"{provider}/")
        is_stream = is_instance(outcome, self._stream_class)
        call = self.record(provider, streamed=is_stream, url=self._url)
        if error is not None:
            call.stopped(error)
        elif is_stream:
            _unread[id(outcome)] = Stream(call, outcome)
        else:
            call.hear(object_in(plain(outcome)))


class Stream:
    """Reads the chunks that LiteLLM keeps. `tracking` drives it through each step of the stream.

    Those have the provider's own usage. The ones that the program gets have none, or an estimate.
    """

    def __init__(self, call: ClientCall, stream: Any) -> None:
        self.is_reading = False
        self._call, self._key, self._chunks = call, id(stream), stream.chunks
        self._read = 0
        self._usage: Json = {}
        self._dropped = weakref.finalize(stream, self.end, None)
        self._dropped.atexit = False

    def enter(self) -> None:
        self.is_reading = True

    @guarded("read a model's reply")
    def keep(self, _: Any) -> None:
        new, self._read = self._chunks[self._read :], len(self._chunks)
        for chunk in new:
            event = object_in(plain(chunk))
            # Some providers give the input's figures first, and the output's last.
            usage = object_in(event.get("usage"))
            if usage.get("prompt_tokens"):
                self._usage = usage
            elif usage.get("completion_tokens"):
                self._usage["completion_tokens"] = usage["completion_tokens"]
            self._call.hear(event | {"usage": self._usage})

    def close(self, error: BaseException | None = None) -> None:
        self.is_reading = False
        if error is not None:
            self.end(None if isinstance(error, StopIteration | StopAsyncIteration) else error)

    @guarded(_DOING)
    def end(self, error: BaseException | None) -> None:
        self._dropped.detach()
        _unread.pop(self._key, None)
        self.keep(None)
        self._call.stopped(error)


def _reading(stream: Any, args: Args, kwargs: Kwargs) -> Stream | None:
    return _unread.get(id(stream))


def _closing(wrapped: Any, stream: Any, args: Args, kwargs: Kwargs) -> Any:
    # A step that fails closes the stream too, and is about to end the call with its error.
    if (unread := _unread.get(id(stream))) and not unread.is_reading:
        unread.end(None)
    return wrapped(*args, **kwargs)
