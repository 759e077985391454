"""How much of a result its sender got, read from the tool message in that one's next request."""

from __future__ import annotations

from dataclasses import replace

from handspan.config import limits
from handspan.model import attributes as attr
from handspan.model.records import Boundary, Message, ModelCall, Record

_REMEMBERED = 64
_REMEMBERED_CHARS = 8 * limits.MIB
_SHORTEST_TOKENS = 30
_OPENING_CHARS = 60
_TELLING_CHARS = 24
_FRAME_CHARS = 2000


class DeliveredSizes:
    """Fills in `delivered_tokens` where it is less than the result. Give it records as they end."""

    def __init__(self) -> None:
        self._awaited: dict[str, Boundary] = {}
        self._chars_of: dict[str, int] = {}
        self._chars = 0
        self._sizes: dict[str, int] = {}

    def follow(self, boundary: Boundary) -> Boundary:
        """Starts watching for a boundary's result.

        A revised boundary keeps the size found earlier.
        """
        if (tokens := self._sizes.get(boundary.span_id)) is not None:
            return replace(boundary, delivered_tokens=tokens)
        self._forget(boundary.span_id)
        is_long = boundary.result is not None and boundary.result.tokens >= _SHORTEST_TOKENS
        if is_long and boundary.delivered_tokens is None and _may_answer_a_call(boundary):
            self._awaited[boundary.span_id] = boundary
            self._chars_of[boundary.span_id] = chars = _chars(boundary)
            self._chars += chars
            while len(self._awaited) > _REMEMBERED or self._chars > _REMEMBERED_CHARS:
                self._forget(next(iter(self._awaited)))
        return boundary

    def settled_by(self, call: ModelCall) -> list[Boundary]:
        """Returns the boundaries whose result this request holds only in part, with its size."""
        settled = []
        for message in (call.request or ()) if self._awaited else ():
            if not isinstance(message, Message) or message.role != "tool":
                continue
            answered = [b for b in self._awaited.values() if _answers(message, call, b)]
            for boundary in answered:
                self._forget(boundary.span_id)
            if len(answered) == 1 and (result := answered[0].result):
                got = message.payload
                is_counted = not (got.cut or got.estimated or result.estimated)
                if is_counted and got.tokens < result.tokens:
                    self._sizes[answered[0].span_id] = got.tokens
                    settled.append(replace(answered[0], delivered_tokens=got.tokens))
        while len(self._sizes) > _REMEMBERED:
            del self._sizes[next(iter(self._sizes))]
        return settled

    def _forget(self, span_id: str) -> None:
        if self._awaited.pop(span_id, None):
            self._chars -= self._chars_of.pop(span_id)


def with_delivered_sizes(records: list[Record]) -> list[Record]:
    """Returns a whole trace's records with `delivered_tokens` filled in."""
    sizes = DeliveredSizes()
    settled: dict[str, Boundary] = {}
    for record in sorted(records, key=_when_known):
        if isinstance(record, Boundary):
            sizes.follow(record)
        elif isinstance(record, ModelCall):
            settled |= {boundary.span_id: boundary for boundary in sizes.settled_by(record)}
    return [settled.get(r.span_id, r) if isinstance(r, Boundary) else r for r in records]


def _when_known(record: Record) -> tuple[int, bool]:
    is_call = isinstance(record, ModelCall)
    return record.start_ns if is_call else record.end_ns or record.start_ns, is_call


def _may_answer_a_call(boundary: Boundary) -> bool:
    is_awaited = attr.TOOL_CALL_ID in boundary.facts or boundary.kind in ("call", "delegation")
    return is_awaited and boundary.status == "ok" and attr.BACKGROUND not in boundary.facts


def _chars(boundary: Boundary) -> int:
    payloads = (boundary.briefing, boundary.result, *boundary.extras.values())
    return sum(len(payload.text or payload.outline or "") for payload in payloads if payload)


def _answers(message: Message, call: ModelCall, boundary: Boundary) -> bool:
    if boundary.run.run_id != call.run.run_id or (boundary.end_ns or 0) > call.start_ns:
        return False
    if call_id := boundary.facts.get(attr.TOOL_CALL_ID):
        return bool(call_id == message.call_id)
    text = (boundary.result and boundary.result.text) or ""
    opening = text[:_FRAME_CHARS].lstrip()[:_OPENING_CHARS]
    given = message.payload.text or ""
    return len(opening) >= _TELLING_CHARS and opening in given[:_FRAME_CHARS]
