"""What the `openai` and `anthropic` adapters share, since the two clients are built alike.

A client's `request` method sees each call once, whichever public method made it and however often
it is retried. `_process_response_data` sees each reply and each streamed event as plain data. The
end of a stream is the closing of its HTTP response. So the program gets the client's own objects,
unwrapped, and nothing is read that the program did not read.
"""

from __future__ import annotations

import functools
import json
import sys
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from handspan.conventions.messages import Message
from handspan.conventions.messages.dialects import Json, object_in, objects_in, parts_in, string_in
from handspan.conventions.servers import cloud_of, server_facts
from handspan.model import attributes as attr
from handspan.model.records import Status
from handspan.tracer import recorder
from handspan.tracer.capture.introspection import package_of
from handspan.tracer.capture.messages import Copy, copies_of, copy_of
from handspan.tracer.context import scope
from handspan.tracer.exchange import Answer, AskedFormat, AskedTool, definitions
from handspan.tracer.guard import guarded
from handspan.tracer.inference.flow import follow
from handspan.tracer.inference.origins import follow_fanned_out_work
from handspan.tracer.inference.request import UnattributedRequest, needs_inference
from handspan.tracer.integrations.patcher import Args, HookGoneError, Kwargs, Patcher
from handspan.tracer.model_request import ModelRequest
from handspan.tracer.recorder import Recorder

unread: dict[int, ClientCall] = {}
"""Calls whose replies the program is still to read, by the id of the HTTP response."""
_requesting: ContextVar[ClientCall | None] = ContextVar("handspan.requesting", default=None)
enclosing: ContextVar[tuple[list[None], ...]] = ContextVar("handspan.chat_calls", default=())
"""A list for each `ChatCall` under way, which gets an item for each call recorded inside it."""


class Dialect(ABC):
    """One vendor's API. An instance reads one reply, which may hold anything, into `answer`."""

    def __init__(self) -> None:
        self.answer = Answer()

    @abstractmethod
    def read_whole(self, reply: Json) -> None: ...

    @abstractmethod
    def read_event(self, event: Json) -> bool:
        """Reads one stream event. Returns True when the stream has no more to say."""

    @staticmethod
    @abstractmethod
    def format_of(body: Json) -> AskedFormat | None: ...

    @staticmethod
    @abstractmethod
    def tools_of(body: Json) -> Iterator[AskedTool]: ...

    @staticmethod
    @abstractmethod
    def messages_of(body: Json) -> Sequence[Copy]:
        """Returns the request's messages, with its system text first."""

    @staticmethod
    @abstractmethod
    def unseen_of(body: Json) -> Iterator[str]:
        """Yields the kinds of context that the model has beyond its messages and tools."""

    @staticmethod
    def history_of(body: Json) -> dict[str, str]:
        """Returns the attributes that name a history on the provider's server."""
        return {}


def messages_in(items: Any, read: Callable[[Json], Message]) -> Sequence[Copy]:
    """Copies a request's messages.

    One that is not plain data becomes empty, and counts as unseen.
    """
    if not issubclass(type(items), list | tuple):
        items = [] if items is None else [{}]
    return copies_of(list(map(object_in, items)), read)


def instructions_in(content: Any) -> list[Copy]:
    return [copy_of(Message("system", parts))] if any(parts := parts_in(content)) else []


def body_of(options: Any) -> Json:
    return {**object_in(options.json_data), **object_in(options.extra_json)}


class ClientCall:
    """Follows one client request. It never holds the response, so the program can free that."""

    def __init__(
        self,
        recorder: Recorder,
        provider: str,
        dialect: type[Dialect],
        body: Json,
        streamed: bool,
        began: int | None = None,
    ) -> None:
        for inner in enclosing.get():
            inner.append(None)
        self.provider = provider
        self._streamed = streamed
        self._reader = dialect()
        self._sent = self._has_read = False
        self._closings = 0
        self._dropped: weakref.finalize[Any, Any] | None = None
        self._key = 0
        # The program may be calling from an `except` block; that exception is not this call's.
        self._handling = id(sys.exception())
        model = string_in(body.get("model"))
        within = scope.current()
        self._request = (
            UnattributedRequest(recorder, within, model, provider, follow, began)
            if needs_inference(within)
            else ModelRequest(recorder, within, model, provider, began)
        )
        recorder.worker.opened(self._request)

    @guarded("read a request to a model")
    def sending(self, options: Any, client: Any) -> None:
        """Records the request as it is sent.

        Only then is its body plain data, with no iterators.
        """
        if not self._sent:
            self._sent = True
            url = str(getattr(client, "base_url", ""))
            self.asks(body_of(options), url)
            made_by: type = type(client)
            if cloud := cloud_of(self.provider, made_by, self._request.facts.get(attr.SERVER)):
                self._request.provider, self._request.facts[attr.CLIENT] = cloud, self.provider

    @guarded("read a request to a model")
    def asks(self, body: Json, url: str | None) -> None:
        request, reader, asked = self._request, self._reader, self._reader.format_of(body)
        request.ask(asked, list(reader.tools_of(body)))
        request.facts |= server_facts(url) | reader.history_of(body)
        messages = reader.messages_of(body)
        if isinstance(request, UnattributedRequest):
            request.tell(messages)
        tools = objects_in(body.get("tools") or body.get("functions"))
        defined = definitions(tools, asked.schema if asked else None)
        request.saw([*defined, *messages], reader.unseen_of(body))

    @guarded("read a model's reply")
    def read_reply(self, data: Any) -> None:
        """Reads a reply that is not streamed, before a `parse` method can raise over it."""
        if not self._streamed and isinstance(data, dict):
            self._reader = type(self._reader)()  # Middleware may have asked more than once.
            self._reader.read_whole(data)
            self._has_read = True

    @guarded("read a model's reply")
    def returned(self, result: Any, watch: Callable[[str], None]) -> None:
        """`watch` is given the HTTP library of a response that is still to be read."""
        response = None
        if not self._has_read:
            response = getattr(result, "http_response", None) or getattr(result, "response", None)
        if not hasattr(response, "is_stream_consumed") or self._read_body(response):
            self._end("ok")
            return
        watch(package_of(type(response)))
        self._key = id(response)
        unread[self._key] = self
        self._dropped = weakref.finalize(response, self.stopped, None)
        self._dropped.atexit = False

    @guarded("read a model's reply")
    def hear(self, data: Any) -> None:
        """Takes a stream event, or a body that the program has chosen to read late."""
        if not self._streamed:
            self.read_reply(data)
        self._has_read = True
        if not self._streamed or self._reader.read_event(object_in(data)):
            self._end("ok")

    @guarded("read a model's reply")
    def closing(self, response: Any) -> None:
        error = sys.exception()
        self._closings += 1
        if self._reader.answer.stop_reason or self._read_body(response):
            self._end("ok")
        elif error is not None and id(error) != self._handling:
            self.stopped(error)
        elif not response.is_stream_consumed:
            self.stopped(None)
        elif self._closings > 1:
            # The response first closed on its last byte, before that was decoded.
            self._end("ok")
        elif self._has_read:
            self.stopped(None)

    @guarded("record a model call")
    def stopped(self, error: BaseException | None) -> None:
        """Ends the call after an exception, or when the program left the reply unread."""
        if error is None or isinstance(error, GeneratorExit):
            self._end("ok" if self._reader.answer.stop_reason else "unfinished")
        else:
            self._end("error", type(error).__name__)

    def _read_body(self, response: Any) -> bool:
        """Reads the reply's body if it is already in memory, and returns whether it was.

        Reading any other would take it from the program.
        """
        if self._streamed or (content := getattr(response, "_content", None)) is None:
            return False
        with suppress(ValueError):
            self.read_reply(json.loads(content))
        return True

    def _end(self, status: Status, error_type: str | None = None) -> None:
        if self._dropped is not None:
            self._dropped.detach()
            if unread.get(self._key) is self:
                del unread[self._key]
        if self._request.end_ns is None:
            answer = self._reader.answer
            self._request.hear(answer)
            # With no stop reason, the program read the reply raw or left it, so ours is partial.
            is_whole = answer.stop_reason or (status == "error" and not answer.pieces)
            self._request.said([answer.message], () if is_whole else ["content"])
            self._request.end("error" if answer.failure else status, error_type or answer.failure)


def watch_client(patcher: Patcher, package: str, endpoints: Mapping[str, type[Dialect]]) -> None:
    @guarded("record a model call")
    def begin(args: Args, kwargs: Kwargs) -> ClientCall | None:
        options = args[1] if len(args) > 1 else kwargs["options"]
        dialect = endpoints.get(str(options.url).partition("?")[0])
        if dialect is None or options.method.lower() != "post":
            return None
        if (recording := recorder.current()) is None:
            return None
        return ClientCall(recording, package, dialect, body_of(options), bool(kwargs.get("stream")))

    transports: set[str] = set()

    def watch_closing(transport: str) -> None:
        transports.add(transport)
        for method in ("close", "aclose"):
            patcher.wrap(transport, f"Response.{method}", functools.partial(_closing, package))

    def watch_late(transport: str) -> None:
        # A client that is built on httpx2 also takes an `http_client` of httpx, as LiteLLM's is.
        if transport == "httpx" and transport not in transports:
            watch_closing(transport)
            patcher.apply()

    def request(wrapped: Any, _: Any, args: Args, kwargs: Kwargs) -> Any:
        if (call := begin(args, kwargs)) is None:
            return wrapped(*args, **kwargs)
        with _Requesting(call):
            result = wrapped(*args, **kwargs)
        call.returned(result, watch_late)
        return result

    async def request_async(wrapped: Any, _: Any, args: Args, kwargs: Kwargs) -> Any:
        if (call := begin(args, kwargs)) is None:
            return await wrapped(*args, **kwargs)
        with _Requesting(call):
            result = await wrapped(*args, **kwargs)
        call.returned(result, watch_late)
        return result

    base = f"{package}._base_client"
    patcher.wrap(base, "SyncAPIClient.request", request)
    patcher.wrap(base, "AsyncAPIClient.request", request_async)
    patcher.wrap(base, "BaseClient._build_request", _sending)
    patcher.wrap(base, "BaseClient._process_response_data", _decoded)
    try:
        transport = patcher.require(base, "httpx2").__name__
    except HookGoneError:
        transport = patcher.require(base, "httpx").__name__
    watch_closing(transport)
    follow_fanned_out_work()


class _Requesting:
    def __init__(self, call: ClientCall) -> None:
        self._call = call

    def __enter__(self) -> None:
        self._token = _requesting.set(self._call)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with suppress(ValueError):  # A coroutine that is collected ends in another context.
            _requesting.reset(self._token)
        if error is not None:
            self._call.stopped(error)


def _sending(wrapped: Any, client: Any, args: Args, kwargs: Kwargs) -> Any:
    if call := _requesting.get():
        call.sending(args[0] if args else kwargs.get("options"), client)
    return wrapped(*args, **kwargs)


def _decoded(wrapped: Any, _: Any, args: Args, kwargs: Kwargs) -> Any:
    if call := unread.get(id(kwargs.get("response"))):
        call.hear(kwargs.get("data"))
    elif call := _requesting.get():
        call.read_reply(kwargs.get("data"))
    return wrapped(*args, **kwargs)


def _closing(package: str, wrapped: Any, response: Any, args: Args, kwargs: Kwargs) -> Any:
    # Both clients may share one transport, and a closing must count once.
    if (call := unread.get(id(response))) and call.provider == package:
        call.closing(response)
    return wrapped(*args, **kwargs)
