"""OTLP's paths: reading requests within a bound on memory, and answering them."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from handspan.config import folder, limits
from handspan.config.gc_tuning import start_not_rescanned
from handspan.config.settings import load_settings
from handspan.model.errors import HandspanError, internal_error
from handspan.receiver import responses
from handspan.receiver.ingest_process import IngestProcess
from handspan.receiver.intake import Intake, Taken, check_size, unpacker
from handspan.receiver.responses import JSON, LOGS_PATH, PROTOBUF, RefusalError, ThrottledLog
from handspan.spool import spoolfile
from handspan.spool.synced_writer import DurableSpool

_PREFIX = "/v1/"
_WORKERS = 2
"""The number of request threads. One can count tokens or wait for disk while the other runs."""
TRACES_PATH = "/v1/traces"
_HELD_BYTES = 4 * limits.REQUEST_BYTES
_SMALL_BYTES = 4 * limits.MIB
"""A request up to this size may fill twice `_HELD_BYTES`, so large ones cannot starve it."""
_WAITING_REQUESTS = 64
_SILENT_SECONDS = 10.0
_BODY_SECONDS = 60.0


@contextmanager
def receiving(store: str | None, complain: Callable[[HandspanError], None]) -> Iterator[Route]:
    """The route of OTLP's paths. `store` is as the command line gave it."""
    log, spool = ThrottledLog(complain), DurableSpool()
    ingest = IngestProcess(store, spool, log)
    try:
        if spoolfile.sizes(load_settings(store=store).store / folder.SPOOL):
            ingest.request()
        intake = Intake(lambda: load_settings(store=store), spool, ingest.request)
        with ThreadPoolExecutor(_WORKERS, "handspan-intake") as workers, start_not_rescanned():
            yield Route(_PREFIX + "{signal:path}", TracesEndpoint(intake, workers, log))
    finally:
        ingest.stop()


def refusal_for_exporters(request: Request, status: int, why: str) -> Response | None:
    """A refusal as OTLP words it, if the request was to one of its paths."""
    is_ours = request.scope["path"].startswith(_PREFIX)
    return responses.failure(request, status, why) if is_ours else None


class TracesEndpoint:
    """An ASGI app for every path under `/v1/`. Its counts are touched by the event loop alone."""

    def __init__(self, intake: Intake, workers: Executor, log: ThrottledLog) -> None:
        self._intake = intake
        self._workers = workers
        self._log = log
        self._held = 0
        self._waiting = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        chunks = request.stream()

        async def send_and_linger(message: Message) -> None:
            if message["type"] == "http.response.start":
                await send(message)
                return
            # Read the rest of the body before closing. Otherwise the sender would see a connection
            # reset, which it retries, instead of the answer.
            await send({**message, "more_body": True})
            with suppress(RefusalError):
                async for _ in _in_time(chunks):
                    pass
            await send({"type": "http.response.body"})

        with suppress(ClientDisconnect):
            try:
                response = await self._answer(request, chunks)
            except asyncio.CancelledError:
                # Answer 503, which is retried. After the server's own 500, the sender drops its
                # spans.
                await responses.failure(request, 503, "handspan is stopping.")(scope, receive, send)
                raise
            await response(scope, receive, send_and_linger)

    async def _answer(self, request: Request, chunks: AsyncIterator[bytes]) -> Response:
        try:
            taken = await self._take(request, chunks)
        except RefusalError as error:
            refusal = error
        except ClientDisconnect:
            raise
        except Exception as error:
            bug = internal_error(error)
            refusal = RefusalError(500, str(bug), bug.next_step)
        else:
            if taken.rejected:
                self._log.tell(f"rejected at {request.scope['path']}".rstrip("/"), taken.why)
            return responses.success(request, taken.rejected, taken.why)
        status, next_step = refusal.status, refusal.next_step
        self._log.tell(str(status), f"a request got {status}: {refusal}", next_step)
        return responses.failure(request, status, f"{refusal} {next_step}".strip())

    async def _take(self, request: Request, chunks: AsyncIterator[bytes]) -> Taken:
        _check_head(request)
        unpack = unpacker(", ".join(request.headers.getlist("content-encoding")))
        media_type, is_logs = responses.media_type(request), responses.is_logs(request)
        parts, size = [], 0
        try:
            async for chunk in _in_time(chunks):
                parts.append(chunk)
                size += len(chunk)
                self._held += len(chunk)
                check_size(size)
                if self._held > _HELD_BYTES * (2 if size <= _SMALL_BYTES else 1):
                    raise _overloaded()
            if self._waiting >= _WAITING_REQUESTS:
                raise _overloaded()
            self._waiting += 1
            try:
                return await asyncio.get_running_loop().run_in_executor(
                    self._workers,
                    lambda: self._intake.take(unpack(b"".join(parts)), media_type, is_logs=is_logs),
                )
            finally:
                self._waiting -= 1
        finally:
            self._held -= size
            # Free the body now, or a refusal's traceback would keep it until a garbage collection.
            parts.clear()


def _check_head(request: Request) -> None:
    if (path := request.scope["path"].rstrip("/")) not in (TRACES_PATH, LOGS_PATH):
        raise RefusalError(
            404,
            f"handspan receives only traces, at {TRACES_PATH}, and logs, at {LOGS_PATH}.",
            "Set OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, and send metrics elsewhere.",
        )
    if request.method != "POST":
        raise RefusalError(405, f"{path} takes only POST.")
    if responses.media_type(request) not in (JSON, PROTOBUF):
        raise RefusalError(415, f"the Content-Type must be {PROTOBUF} or {JSON}.")
    check_size(int(request.headers.get("content-length", 0)))


async def _in_time(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    clock = asyncio.get_running_loop().time
    deadline = clock() + _BODY_SECONDS
    while True:
        try:
            async with asyncio.timeout_at(min(deadline, clock() + _SILENT_SECONDS)):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise RefusalError(408, "the body took too long to arrive.") from None
        if chunk is None:
            return
        yield chunk


def _overloaded() -> RefusalError:
    return RefusalError(429, "more is arriving than can be taken in.", "Send it again shortly.")
