"""Where a client is listened to.

Its `request` method sees each call once, whichever public method made it and however often it is
retried. `_process_response_data` sees each reply and each streamed event as plain data. The end of
a stream is the closing of its HTTP response. So the program gets the client's own objects,
unwrapped, and nothing is read that the program did not read.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from handspan.tracer import recorder
from handspan.tracer.guard import guarded
from handspan.tracer.inference.origins import follow_fanned_out_work
from handspan.tracer.integrations.clients.call import Call, body_of, unread
from handspan.tracer.integrations.clients.dialect import Dialect
from handspan.tracer.integrations.patcher import Args, HookGoneError, Kwargs, Patcher

_requesting: ContextVar[Call | None] = ContextVar("handspan.requesting", default=None)


def watch_client(patcher: Patcher, package: str, endpoints: Mapping[str, type[Dialect]]) -> None:
    @guarded("record a model call")
    def begin(args: Args, kwargs: Kwargs) -> Call | None:
        options = args[1] if len(args) > 1 else kwargs["options"]
        dialect = endpoints.get(str(options.url).partition("?")[0])
        if dialect is None or options.method.lower() != "post":
            return None
        if (recording := recorder.current()) is None:
            return None
        return Call(recording, package, dialect, body_of(options), bool(kwargs.get("stream")))

    def request(wrapped: Any, _: Any, args: Args, kwargs: Kwargs) -> Any:
        if (call := begin(args, kwargs)) is None:
            return wrapped(*args, **kwargs)
        with _Requesting(call):
            result = wrapped(*args, **kwargs)
        call.returned(result)
        return result

    async def request_async(wrapped: Any, _: Any, args: Args, kwargs: Kwargs) -> Any:
        if (call := begin(args, kwargs)) is None:
            return await wrapped(*args, **kwargs)
        with _Requesting(call):
            result = await wrapped(*args, **kwargs)
        call.returned(result)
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
    for method in ("close", "aclose"):
        patcher.wrap(transport, f"Response.{method}", functools.partial(_closing, package))
    follow_fanned_out_work()


class _Requesting:
    def __init__(self, call: Call) -> None:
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
        call.hear_early(kwargs.get("data"))
    return wrapped(*args, **kwargs)


def _closing(package: str, wrapped: Any, response: Any, args: Args, kwargs: Kwargs) -> Any:
    # Both clients may share one transport, and a closing must count once.
    if (call := unread.get(id(response))) and call.provider == package:
        call.closing(response)
    return wrapped(*args, **kwargs)
