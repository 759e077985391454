"""What a supervisor and its workers hand each other: the supervisor's call first, 10 kB in each."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

from benchmarks.large_store import RUN_BOUNDARIES
from benchmarks.payloads import BRIEFING_BYTES, KINDS, RESULT_BYTES, Call, Kind, Writer, as_text

_HALF_BYTES = (BRIEFING_BYTES + RESULT_BYTES) // 2


def _told_in_part(kind: Kind, writer: Writer) -> list[Call]:
    """Each worker is told some of what the last one found."""
    order_id = writer.order_id()
    calls = [writer.call(kind, order_id) for _ in range(RUN_BOUNDARIES)]
    for step in range(2, RUN_BOUNDARIES):
        found, (briefing, result) = calls[step - 1].result, calls[step]
        if kind == "JSON":
            briefing |= {"history": briefing["history"][:5], "so_far": found["summary"]}
        else:
            briefing = "\n\n".join([*briefing.split("\n\n")[:-1], found.split("\n\n")[0]])
        calls[step] = Call(briefing, result)
    return calls


def _prose_chain(writer: Writer) -> list[Call]:
    """Each worker gets the last one's whole draft, and writes another."""
    order_id = writer.order_id()
    drafts = [writer.call("prose", order_id).result[:_HALF_BYTES] for _ in range(RUN_BOUNDARIES)]
    steps = [Call({"task": writer.sentence(2), "draft": old}, new) for old, new in pairwise(drafts)]
    return [Call(drafts[0], drafts[-1]), *steps]


def _record_chain(writer: Writer) -> list[Call]:
    """Each worker gets the last one's records, and sets a field in each."""
    lists = [_orders(writer, _HALF_BYTES)]
    for step in range(1, RUN_BOUNDARIES):
        lists.append({"orders": [order | {"stage": step} for order in lists[-1]["orders"]]})
    return [Call(lists[0], lists[-1]), *(Call(old, new) for old, new in pairwise(lists))]


def _unrelated_records(writer: Writer) -> list[Call]:
    """All records have the same fields, and none stands in two payloads."""
    return [
        Call(_orders(writer, BRIEFING_BYTES), _orders(writer, RESULT_BYTES))
        for _ in range(RUN_BOUNDARIES)
    ]


def _orders(writer: Writer, size: int) -> dict[str, list[dict[str, Any]]]:
    chance, orders = writer.chance, []
    while size > 0:
        order = {
            "order_id": writer.order_id(),
            "amount": chance.randrange(100, 100_000) / 100,
            "currency": "EUR",
            "status": chance.choice(("open", "paid", "late")),
            "due": f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
            "note": writer.sentence(4),
            "stage": 0,
        }
        orders.append(order)
        size -= len(as_text(order))
    return {"orders": orders}


TEAMS: dict[str, Callable[[Writer], list[Call]]] = {
    **{kind: partial(_told_in_part, kind) for kind in KINDS},
    "a prose chain": _prose_chain,
    "a chain of records": _record_chain,
    "unrelated lists of records": _unrelated_records,
}
