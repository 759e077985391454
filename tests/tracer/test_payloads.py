"""Whatever crosses, the call succeeds, and the record says what it was."""

import collections
import dataclasses
import datetime
import decimal
import enum
import io
import json
import threading
import uuid
from collections.abc import Iterable
from pathlib import PurePosixPath
from types import SimpleNamespace

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import handspan
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.tracer import recorder
from handspan.tracer.capture import snapshot
from handspan.tracer.pipeline.sinks import Sinks
from tests.caps import capped


def recorded(value):
    return PayloadMeasurer().payload(snapshot.thaw(snapshot.take(value)))


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass(frozen=True)
class Point:
    x: int


class Order(pydantic.BaseModel):
    order_id: str
    at: Point
    note: str = pydantic.Field("internal", exclude=True)
    card: pydantic.SecretStr = pydantic.SecretStr("4242")


class Touchy:
    """Any look at it is a side effect."""

    def __getattr__(self, name):
        raise SystemExit

    __repr__ = __str__ = __reduce__ = __reduce_ex__ = __getattr__


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (
            Order(order_id="A", at=Point(1)),
            {"order_id": "A", "at": {"x": 1}, "card": "<SecretStr>"},
        ),
        (collections.namedtuple("Pair", "a b")(1, 2), {"a": 1, "b": 2}),
        (collections.defaultdict(list, a=[Colour.RED]), {"a": ["red"]}),
        ([datetime.date(2026, 1, 2), decimal.Decimal("1.50")], ["2026-01-02", "1.50"]),
        ([uuid.UUID(int=0), PurePosixPath("/a")], [str(uuid.UUID(int=0)), "/a"]),
        ([float("nan"), float("-inf"), 10**200], ["NaN", "-Infinity", "<very large int>"]),
        ([b"text", b"\xff\x00"], ["text", "<2 bytes>"]),
        ({"s": "a\ud800b", "\udfff": 1}, {"s": "a\ufffdb", "\ufffd": 1}),
        ({1: "int", "1": "str", None: 0}, {"1": "int", "1 (1)": "str", "None": 0}),
        ([{Point(1)}, frozenset("ba")], [[{"x": 1}], ["a", "b"]]),
        ([threading.Lock(), Touchy(), len], ["<lock>", "<Touchy>", "<builtin_function_or_method>"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_objects_are_recorded_as_their_data_or_by_type_name(value, expected):
    assert json.loads(recorded(value).text) == expected


def test_iterators_are_never_consumed(traced):
    class Batch(pydantic.BaseModel):
        rows: Iterable[int]

    @handspan.agent
    def total(job):
        return sum(job["numbers"]) + sum(job["batch"].rows) + int(job["file"].read())

    assert (
        total({"numbers": iter([1, 2]), "batch": Batch(rows=[3]), "file": io.StringIO("4")}) == 10
    )
    assert json.loads(traced()[0]["briefing"])["job"]["numbers"] == "<list_iterator>"


def test_payloads_that_were_freed_are_read_again_if_inference_starts_meanwhile(traced, monkeypatch):
    given, prepare = [], Sinks.prepare

    def prepare_and_start(sinks, jobs):
        prepare(sinks, jobs)
        flow = SimpleNamespace(declare=lambda job, boundary, *sides: given.append(sides))
        monkeypatch.setattr(recorder.current().worker, "flow", flow)

    monkeypatch.setattr(Sinks, "prepare", prepare_and_start)
    handspan.agent(lambda task: {"order_id": "A-1"})("Refund it.")
    assert len(traced()) == 1
    assert given == [({"task": "Refund it."}, {"order_id": "A-1"})]


def test_cycles_become_a_marker():
    @dataclasses.dataclass
    class Node:
        next: object = None

    ring, node = {"name": "ring"}, Node()
    ring["self"], node.next = ring, node
    assert recorded([ring, node]).text == '[{"name":"ring","self":"<cycle>"},{"next":"<cycle>"}]'


@pytest.mark.parametrize(("levels", "too_deep"), [(100, False), (101, True), (50_000, True)])
@pytest.mark.slow
def test_levels_past_the_limit_become_a_marker(levels, too_deep):
    value = "core"
    for _ in range(levels):
        value = [value]
    PayloadMeasurer().count("The vocabulary is loaded before the cap.")
    text = capped(lambda: recorded(value).text, memory_mib=64)
    assert text == "[" * 100 + ('"<too deep>"' if too_deep else '"core"') + "]" * 100


def test_a_payload_that_doubles_at_each_level_is_estimated(monkeypatch):
    monkeypatch.setattr("handspan.config.limits.MEASURED_VALUES", 10_000)
    value = ["x"]
    for _ in range(80):
        value = [value, value]
    assert recorded(value).estimated


def test_awkward_payloads_and_names_reach_the_store(traced):
    awkward = {"nul": "a\0b", "half": "\ud83d", "nan": float("nan")}
    assert handspan.agent(name="odd\udc80")(lambda value: value)(awkward) is awkward
    [row] = traced()
    assert row["agent"] == "odd\ufffd"
    assert json.loads(row["result"]) == {"nul": "a\0b", "half": "\ufffd", "nan": "NaN"}


plain = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.text('ab \n"é\0'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab"), inner),
    max_leaves=8,
)


@given(st.lists(plain, max_size=4))
def test_plain_data_is_recorded_as_its_compact_json(value):
    assert recorded(value).text == json.dumps(value, separators=(",", ":"), ensure_ascii=False)
