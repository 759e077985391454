"""What a sender is told, and that it is told 200 only for what is in the spool."""

import asyncio
import errno
import gzip
import json
import os
import shutil
import socket
import threading
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
import uvicorn
from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from handspan.config import limits
from handspan.config.settings import load_settings
from handspan.conventions import convert
from handspan.dashboards.live.access import AccessGuard
from handspan.dashboards.live.listening import listen
from handspan.receiver import endpoint, intake
from handspan.receiver.endpoint import refusal_for_exporters
from handspan.receiver.intake import unpacker
from handspan.receiver.responses import RefusalError, ThrottledLog
from handspan.spool import spoolfile
from handspan.spool.synced_writer import DurableSpool
from tests.caps import capped
from tests.importers.log_files import ONE_EACH, OTHER, SPANS, logs_json, logs_protobuf
from tests.receiver.sending import JSON, PROTOBUF, agent_span, as_json, as_protobuf, post

ENCODINGS = pytest.mark.parametrize(("kind", "encode"), [(JSON, as_json), (PROTOBUF, as_protobuf)])
ONE = as_json(agent_span("planner"))


class Receiver:
    """The endpoint behind its guard, with nothing that would empty the spool."""

    def __init__(self, listener, workers, token):
        self.port = listener.getsockname()[1]
        self.post = partial(post, self.port)
        self.log = []
        self.spool = DurableSpool()
        taking = intake.Intake(load_settings, self.spool, lambda: None)
        self.endpoint = endpoint.TracesEndpoint(taking, workers, ThrottledLog(self.log.append))
        self.app = AccessGuard(self.endpoint, "127.0.0.1", self.port, token, refusal_for_exporters)

    def stalled(self, sent, promised):
        sender = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        head = f"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: {JSON}\r\n"
        sender.sendall(f"{head}Content-Length: {promised}\r\n\r\n".encode() + b" " * sent)
        return sender


@contextmanager
def receiving(token=None):
    with listen("127.0.0.1", 0, token) as listener, ThreadPoolExecutor(2) as workers:
        receiver = Receiver(listener, workers, token)
        config = uvicorn.Config(receiver.app, interface="asgi3", lifespan="off", log_config=None)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield receiver
        finally:
            server.should_exit = True
            thread.join()
            receiver.spool.release()


@pytest.fixture(scope="module")
def receiver():
    """Its store is each test's own, since it reads the settings for each request."""
    with receiving() as receiver:
        yield receiver


def spooled():
    """The number of each span in the spool. A torn line fails."""
    files = sorted(Path(".handspan/spool").glob(spoolfile.PATTERN))
    lines = (line for file in files for line in file.read_bytes().splitlines())
    return [int(json.loads(line)["span_id"], 16) for line in lines]


def decoded(response, message, kind=JSON):
    assert response.getheader("content-type") == kind
    if kind == JSON:
        return json_format.Parse(response.body, message())
    return message.FromString(response.body)


def refusal(response, kind=JSON):
    return f"{response.status} {decoded(response, Status, kind).message}"


@ENCODINGS
def test_spans_are_taken_however_they_are_packed(receiver, kind, encode):
    packings = [
        ("identity", bytes),
        ("GZIP", gzip.compress),
        ("gzip", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:])),
        ("deflate", zlib.compress),
        ("deflate", partial(zlib.compress, wbits=-15)),
        ("", lambda body: iter([body[:9], body[9:]])),
    ]
    for number, (name, pack) in enumerate(packings, 1):
        body = pack(encode(agent_span("planner", span=number)))
        answer = receiver.post(body, f"{kind.title()}; charset=utf-8", Content_Encoding=name)
        assert (answer.status, answer.body) == (200, b"{}" if kind == JSON else b"")
        assert answer.getheader("content-type") == kind
        assert spooled() == list(range(1, number + 1))


@pytest.mark.parametrize(("kind", "encode"), [(JSON, logs_json), (PROTOBUF, logs_protobuf)])
def test_log_records_with_messages_are_kept_and_others_are_not(receiver, sql, kind, encode):
    assert receiver.post(encode(OTHER), kind, path="/v1/logs").status == 200
    assert spooled() == []
    answer = receiver.post(encode(*ONE_EACH, ONE_EACH[0] | {"spanId": ""}), kind, path="/v1/logs")
    assert (
        decoded(answer, ExportLogsServiceResponse, kind).partial_success.rejected_log_records == 1
    )
    receiver.post(SPANS)
    assert sql("SELECT agent, briefing, result FROM boundaries") == [
        {"agent": "clerk", "briefing": "Add up A-1.", "result": "42 €"}
    ]


def test_an_empty_request_succeeds_and_makes_no_store(receiver):
    for body, kind in [(b"", PROTOBUF), (b"", JSON), (b"{}", JSON), (as_json(), JSON)]:
        assert receiver.post(body, kind).status == 200
    assert not Path(".handspan").exists()


@ENCODINGS
def test_a_crowd_of_tiny_parts_is_refused_and_text_that_looks_like_one_is_not(
    receiver, monkeypatch, kind, encode
):
    monkeypatch.setattr(limits, "REQUEST_LIST_ITEMS", 100)
    monkeypatch.setattr(limits, "REQUEST_JSON_VALUES", 300)
    crowd = encode(*(agent_span("planner", span=number) for number in range(1, 30)))
    for body in (crowd, encode(agent_span("planner", result=json.dumps([{}] * 400)))):
        assert refusal(receiver.post(body, kind), kind).startswith("413 the request has over ")
    assert receiver.post(encode(agent_span("planner", result='a\\",\n' * 999)), kind).status == 200
    assert spooled() == [1]


def test_json_with_a_bom_or_half_a_character_is_taken(receiver):
    halved = as_json(agent_span("planner", span=2, result="cut \ud83d"))
    for body in (b"\xef\xbb\xbf" + ONE, halved, ONE.replace(b"Done.", b"Don\xc3")):
        assert receiver.post(body).body == b"{}"
    assert spooled() == [1, 2, 1]


@ENCODINGS
def test_a_bad_span_is_counted_and_the_rest_are_kept(receiver, kind, encode):
    body = encode(agent_span("a", span=0), agent_span("b", span=7), agent_span("c", trace=0))

    answer = receiver.post(body, kind)

    partly = decoded(answer, ExportTraceServiceResponse, kind).partial_success
    assert (answer.status, partly.rejected_spans, spooled()) == (200, 2, [7])
    why = "2 of 3 spans rejected. The first: its span id is missing or all zeros."
    assert partly.error_message == why
    assert [str(each) for each in receiver.log if "spans rejected" in str(each)] == [why]


def test_a_bug_that_one_span_meets_costs_only_that_span(receiver, monkeypatch):
    recognise = convert.recognise
    monkeypatch.setattr(
        convert, "recognise", lambda wire, *rest: 1 / len(wire.name) and recognise(wire, *rest)
    )
    monkeypatch.setattr(ThrottledLog, "tell", lambda *_: None)

    answer = receiver.post(as_json(agent_span(""), agent_span("b", span=2)))

    assert "a bug in handspan: ZeroDivisionError" in answer.body.decode()
    assert spooled() == [2]


@ENCODINGS
def test_each_refusal_has_its_status_and_says_why(receiver, kind, encode):
    body = encode(agent_span("planner"))

    def told(body, **how):
        return refusal(receiver.post(body, kind, **how), kind)

    assert told(body[:-3]).startswith("400 the body cannot be read: it is not")
    for name, packed in [("gzip", gzip.compress(body)), ("deflate", zlib.compress(body))]:
        for damaged in (body, packed[:-5], packed + b"more"):
            assert told(damaged, Content_Encoding=name).startswith(f"400 the body is not {name}")
    assert told(body, Content_Encoding="zstd").startswith("415 the Content-Encoding 'zstd' is not")
    assert told(body, method="PUT") == "405 /v1/traces takes only POST."
    for path in ("/v1/metrics", "/v1/profiles"):
        assert told(body, path=path).startswith("404 handspan receives only traces")
    assert spooled() == []


def test_what_is_not_otlp_is_refused(receiver):
    for kind in ("text/plain", "application/x-www-form-urlencoded", "application/grpc", ""):
        assert refusal(receiver.post(ONE, kind)).startswith("415 the Content-Type must be")
    assert receiver.post(None, method="GET").getheader("allow") == "POST"
    assert "nested too deeply" in refusal(receiver.post(b"[" * 100_000))
    assert "not an object" in refusal(receiver.post(b"[]"))
    ends_badly = ONE[:-2] + b", 7]}"
    details = json.loads(receiver.post(ends_badly).body)["details"]
    assert details[0]["@type"] == "type.googleapis.com/google.rpc.BadRequest"
    assert spooled() == []


@pytest.mark.slow
def test_the_limit_is_32_mib_packed_or_unpacked(receiver):
    assert receiver.post(ONE).status == 200  # What loads on first use stays outside the cap.

    def send_each():
        fits = as_json(agent_span("planner", span=2)).ljust(32 * limits.MIB)
        span = as_protobuf(agent_span("planner", span=3))
        # An unknown field, with its tag and five bytes of length, fills the message.
        size = len(fits) - len(span) - 6
        length = bytes(size >> 7 * at & 0x7F | 0x80 * (at < 4) for at in range(5))
        message = span + b"\x7a" + length + bytes(size)
        with receiving() as fresh:
            packed = partial(fresh.post, Content_Encoding="deflate")
            taken = [fresh.post(fits), packed(zlib.compress(message, 1), PROTOBUF)]
            over = [
                fresh.post(fits + b" ", Connection="close"),
                fresh.post(iter([fits, b" "])),
                packed(zlib.compress(fits + b" ", 1)),
            ]
            with fresh.stalled(0, promised=10**12) as sender:
                return [each.status for each in taken], list(map(refusal, over)), sender.recv(12)

    taken, over, unsent = capped(send_each, memory_mib=512)

    assert (taken, spooled()) == ([200, 200], [1, 2, 3])
    assert all(each.startswith("413 the request is over 32 MiB") for each in over)
    assert unsent == b"HTTP/1.1 413"


def test_a_bomb_is_refused_before_it_is_unpacked():
    ten_gibibytes = gzip.compress(bytes(limits.MIB)) * 10_240
    tracemalloc.start()
    try:
        with pytest.raises(RefusalError, match="over 32 MiB"):
            unpacker("gzip")(ten_gibibytes)
        assert tracemalloc.get_traced_memory()[1] < 3 * limits.REQUEST_BYTES
    finally:
        tracemalloc.stop()


def test_stalled_senders_hold_bounded_room_and_small_requests_pass_them(receiver, monkeypatch):
    monkeypatch.setattr(endpoint, "_HELD_BYTES", 100_000)
    monkeypatch.setattr(endpoint, "_SMALL_BYTES", 1000)
    large = ONE.ljust(50_000)

    def answer_becomes(status):
        return next(a for _ in range(2000) if (a := receiver.post(large)).status == status)

    with receiver.stalled(99_900, promised=200_000):
        assert answer_becomes(429).getheader("retry-after") == "1"
        assert receiver.post(ONE).status == 200
    answer_becomes(200)

    monkeypatch.setattr(endpoint, "_SILENT_SECONDS", 0.05)
    with receiver.stalled(10, promised=20) as sender:
        assert sender.recv(12) == b"HTTP/1.1 408"


def test_a_long_queue_sends_newcomers_away(receiver, monkeypatch):
    entered, go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(endpoint, "_WAITING_REQUESTS", 1)
    monkeypatch.setattr(os, "fsync", lambda _: entered.set() or go_on.wait(60))
    with ThreadPoolExecutor(1) as senders:
        first = senders.submit(receiver.post, ONE)
        assert entered.wait(60)
        second, answered_early = receiver.post(ONE), first.done()
        go_on.set()
    assert (first.result().status, second.status, answered_early) == (200, 429, False)


def test_a_request_cut_off_by_the_servers_end_is_told_to_try_again(receiver):
    headers = [(b"content-type", JSON.encode())]
    scope = {"type": "http", "method": "POST", "path": "/v1/traces", "headers": headers}
    sent = asyncio.Queue()

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(receiver.endpoint(scope, asyncio.Queue().get, sent.put), 0.01))

    assert sent.get_nowait()["status"] == 503


def test_many_senders_at_once_lose_nothing(receiver):
    bodies = [as_json(*(agent_span("a", span=n + i) for i in range(5))) for n in range(1, 201, 5)]
    with ThreadPoolExecutor(8) as senders:
        assert {answer.status for answer in senders.map(receiver.post, bodies)} == {200}
    assert sorted(spooled()) == list(range(1, 201))


@pytest.mark.parametrize("failing", ["write", "fsync"])
def test_a_full_disk_asks_for_a_retry_and_leaves_no_torn_line(receiver, monkeypatch, failing):
    write = os.write

    def fail(descriptor, data=b""):
        write(descriptor, data[:20])
        raise OSError(errno.ENOSPC, "No space left on device")

    second = as_json(agent_span("planner", span=2))
    receiver.post(ONE)
    with monkeypatch.context() as patch:
        patch.setattr(os, failing, fail)
        answer = receiver.post(second)

    assert "No space left on device" in refusal(answer)
    assert (answer.status, answer.getheader("retry-after"), spooled()) == (503, "2", [1])
    assert (receiver.post(second).status, spooled()) == (200, [1, 2])


def test_a_store_that_cannot_take_spans_asks_for_a_retry_until_it_can(receiver, monkeypatch):
    Path(".handspan").write_text("in the way")
    assert refusal(receiver.post(ONE)).startswith("503 cannot write to")
    Path(".handspan").unlink()
    Path("handspan.toml").write_text("capture = 'structur'")
    assert "capture" in refusal(receiver.post(ONE))
    Path("handspan.toml").unlink()

    monkeypatch.setattr(limits, "SPOOL_BYTES", 1)
    assert receiver.post(ONE).status == 200
    assert refusal(receiver.post(ONE)).startswith("503 the spool of")
    shutil.rmtree(".handspan")
    assert (receiver.post(ONE).status, spooled()) == (200, [1])


def test_secrets_and_unwanted_text_never_reach_the_disk(receiver):
    key = "sk-ant-api03-" + "a1B2" * 20
    receiver.post(as_json(agent_span("planner", briefing=f"The kettle's key is {key}")))
    Path("handspan.toml").write_text("capture = 'structure'")
    receiver.post(as_json(agent_span("planner", span=2, briefing="The toaster leaks")))

    written = "".join(file.read_text() for file in Path(".handspan/spool").iterdir())
    assert spooled() == [1, 2]
    assert [text in written for text in ("kettle", key, "toaster")] == [True, False, False]


def test_a_web_page_cannot_send_spans(receiver):
    for method in ("POST", "OPTIONS"):
        answer = receiver.post(ONE, method=method, Origin="https://site.invalid")
        assert refusal(answer) == "403 handspan takes nothing from a web page."
        assert answer.getheader("access-control-allow-origin") is None
    assert "with --token" in refusal(receiver.post(ONE, Host="site.invalid"))
    assert spooled() == []


def test_with_a_token_a_sender_needs_the_header_and_may_use_any_host_name():
    with receiving(token="s3crét") as receiver:
        for wrong in ("", "Bearer", "Bearer s3cret", "Basic s3crét"):
            answer = receiver.post(b"", PROTOBUF, Authorization=wrong)
            assert refusal(answer, PROTOBUF).startswith("403 This server needs its token")
        assert receiver.post(ONE, path="/v1/traces?token=s3cr%C3%A9t").status == 403
        assert spooled() == []
        for right in ("bearer s3crét", "Bearer s3crét".encode()):
            assert receiver.post(ONE, Authorization=right, Host="container:6480").status == 200
