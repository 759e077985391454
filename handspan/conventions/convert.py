"""From a span as it arrived to the span that the store keeps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from handspan.config.settings import Settings
from handspan.conventions.content.exchange import Exchange
from handspan.conventions.content.sides import classify
from handspan.conventions.content.values import NOTHING, Given, Sides, first_of, opens_json, parsed
from handspan.conventions.foreign_span import ForeignSpan, stored
from handspan.conventions.history import HistoryWriters
from handspan.conventions.messages.flat import Said, flatten
from handspan.conventions.messages.measuring import measured, tool_name
from handspan.conventions.own_spans import own_span
from handspan.conventions.prices import own_price_facts
from handspan.conventions.vendors import autogen, recognise
from handspan.conventions.wire import Rejected, WireSpan
from handspan.model.records import Message, Payload, run_id_from
from handspan.model.spans import RECORD, RUN_LABEL, RUN_NAME, Span
from handspan.payloads import accessors
from handspan.payloads.measure.measurer import PayloadMeasurer

RUN_KEY = "handspan.run.key"
_GROUP_SPANS, _GROUP_CHARS = 200, 600_000
_MARK_CHARS = 60
# LangGraph raises these to pass control on, or to wait for a person.
_CONTROL_FLOW = ("ParentCommand", "GraphInterrupt", "NodeInterrupt")


class _Recognised(NamedTuple):
    wire: WireSpan
    foreign: ForeignSpan
    sides: Sides
    """Those that are to be measured."""
    exchange: Exchange | None


Outcome = Span | Rejected | Exception


def read_span(
    wire: WireSpan,
    measurer: PayloadMeasurer,
    settings: Settings,
    histories: HistoryWriters | None = None,
) -> Span:
    """One of handspan's own spans as recorded, or any other as a foreign span.

    Either is measured and redacted, and fit to be written. Raises `ValueError`, with the cause,
    for a span that cannot be kept. With `histories`, a message that an earlier span of the trace
    had is neither measured nor stored again.
    """
    if RECORD in wire.attributes:
        return own_span(wire, measurer, settings)
    known = _recognised(wire, measurer, settings)
    _measure_sides([known], measurer)
    return _finished(known, measurer, settings, histories)


def read_spans(
    arrived: Iterable[WireSpan | Rejected],
    measurer: PayloadMeasurer,
    settings: Settings,
    histories: HistoryWriters,
) -> Iterator[Outcome]:
    """For each span, what `read_span` would return or raise. What was rejected stays so.

    Each step is taken for a group of spans, so the processor's cache keeps what that step needs.
    """
    for group in _groups(arrived):
        try:
            measured = {
                at: _recognised(wire, measurer, settings)
                for at, wire in enumerate(group)
                if isinstance(wire, WireSpan) and RECORD not in wire.attributes
            }
            _measure_sides(list(measured.values()), measurer)
        except Exception:
            measured = {}  # Each is read alone, so that only the span at fault fails.
        outcomes: list[Outcome] = []
        for at, wire in enumerate(group):
            try:
                if isinstance(wire, Rejected):
                    outcomes.append(wire)
                elif known := measured.get(at):
                    outcomes.append(_finished(known, measurer, settings, histories))
                else:
                    outcomes.append(read_span(wire, measurer, settings, histories))
            except Exception as error:
                outcomes.append(error)
        yield from outcomes


def _groups(arrived: Iterable[WireSpan | Rejected]) -> Iterator[list[WireSpan | Rejected]]:
    group: list[WireSpan | Rejected] = []
    chars = 0
    try:
        for wire in arrived:
            group.append(wire)
            if isinstance(wire, WireSpan):
                chars += sum([len(text) for text in wire.attributes.values() if type(text) is str])
            if chars >= _GROUP_CHARS or len(group) >= _GROUP_SPANS:
                yield group
                group, chars = [], 0
    except Exception:
        yield group  # What came before the damage is still read.
        raise
    yield group


def _recognised(wire: WireSpan, measurer: PayloadMeasurer, settings: Settings) -> _Recognised:
    wire = autogen.with_its_turn(wire)
    foreign, (briefing, result), exchange = recognise(wire, settings)
    if foreign.role == "tool":
        briefing, result = classify(foreign, briefing, result)
        foreign.tool = tool_name(foreign.tool or "", measurer)
    if foreign.role:
        foreign.tracer = accessors.name(wire.scope) or None
        foreign.service = accessors.name(wire.resource.get("service.name")) or None
        foreign.source = _source(wire)
        _note_failure(foreign, wire, measurer)
        foreign.is_history = briefing is not None and briefing.is_history
    sides = (briefing, None if foreign.failed else result) if foreign.role else NOTHING
    return _Recognised(wire, foreign, sides, exchange)


def _finished(
    known: _Recognised,
    measurer: PayloadMeasurer,
    settings: Settings,
    histories: HistoryWriters | None,
) -> Span:
    wire, foreign, _, exchange = known
    if foreign.model:
        foreign.facts |= own_price_facts(
            settings.prices, foreign.model, foreign.provider, foreign.facts
        )
    if exchange:
        foreign.logged = wire.logged
        _note_messages(foreign, exchange, wire, measurer, histories or HistoryWriters())
    _note_run(foreign, wire, settings)
    # A span's name may hold anything, such as a URL or a query, so it is not kept.
    return Span(
        wire.trace_id,
        wire.span_id,
        wire.parent_span_id,
        foreign.role or "",
        wire.start_ns,
        wire.end_ns and max(wire.end_ns, wire.start_ns),  # A clock may have been set back.
        *stored(foreign),
    )


def _measure_sides(spans: list[_Recognised], measurer: PayloadMeasurer) -> None:
    """A text is measured once, since one answer arrives on a model's, agent's and tool's spans."""

    def key(given: Given) -> object:
        return (given.value, given.argument) if isinstance(given.value, str) else id(given)

    distinct = {key(given): given for span in spans for given in span.sides if given is not None}
    values = ((given.value, given.argument) for given in distinct.values())
    measured: list[Payload] = []
    while len(measured) < len(distinct):
        measured += [each.payload for each in measurer.measure_some(values)]
    payloads = dict(zip(distinct, measured, strict=True))
    for span in spans:
        span.foreign.briefing, span.foreign.result = (
            None if given is None else _marked(payloads[key(given)], given) for given in span.sides
        )


def _marked(payload: Payload, given: Given) -> Payload:
    if given.cut and opens_json(given.value):
        payload = replace(payload, shape="structured")  # It would parse, but for the cut.
    if given.cut or given.partial:
        return replace(payload, cut=payload.cut or given.cut, partial=True)
    return payload


def _note_messages(
    foreign: ForeignSpan,
    exchange: Exchange,
    wire: WireSpan,
    measurer: PayloadMeasurer,
    histories: HistoryWriters,
) -> None:
    unseen = set(exchange.unseen)
    request, reply = flatten(exchange.request, unseen), flatten(exchange.reply, unseen)
    if request and not (exchange.reply or foreign.failed or wire.logged):
        unseen.add("content")  # A reply is what tells of the tools that ran on the server.
    if request or reply:
        limit = _length_limit(wire)

        def is_cut(said: Said) -> bool:
            return type(said.value) is str and (
                len(said.value) == limit or said.value.startswith("<truncated")
            )

        def message(said: Said) -> Message:
            whole = measured(said, measurer)
            return (
                replace(whole, payload=replace(whole.payload, cut=True)) if is_cut(said) else whole
            )

        # The program may have cut such a text before the model got it, or the tracer afterwards.
        if any("truncated" in s.value[-_MARK_CHARS:] for s in request if type(s.value) is str):
            unseen.add("content")
        keys = ([said.key for said in side] for side in (request, reply))
        # Log records cite only each other: assembly joins them to their spans first.
        plan = histories.plan((wire.trace_id, measurer, bool(wire.logged)), wire.span_id, *keys)
        new = (message(request[e]) if isinstance(e, int) else e for e in plan)
        foreign.request = tuple(new) or None
        foreign.reply = tuple(map(message, reply))
        foreign.unseen = tuple(sorted(unseen))


def _length_limit(wire: WireSpan) -> int | None:
    """Returns the length at which an SDK truncated the span's attributes, or None.

    The SDK leaves no mark, but cut JSON gives it away.
    """
    texts = [value for value in wire.attributes.values() if type(value) is str]
    limit = max(map(len, texts), default=0)
    longest = [text for text in texts if len(text) == limit]
    is_cut = len(longest) > 1 and any(opens_json(text) and parsed(text) is text for text in longest)
    return limit if is_cut else None


def _source(wire: WireSpan) -> str | None:
    path = accessors.name(first_of(wire.attributes, "code.file.path", "code.filepath"))
    line = accessors.count(first_of(wire.attributes, "code.line.number", "code.lineno"))
    return f"{path}:{line}" if path and line else path or None


def _note_failure(foreign: ForeignSpan, wire: WireSpan, measurer: PayloadMeasurer) -> None:
    kind = wire.attributes.get("error.type")
    if not (foreign.failed or wire.failed or kind):
        return
    raised = [{}, *(event.attributes for event in wire.events if event.name == "exception")][-1]
    kind = accessors.name(kind or raised.get("exception.type"))
    message = (
        accessors.string(raised.get("exception.message")) or wire.status_message or foreign.error
    )
    if (kind.rpartition(".")[2] or wire.status_message.partition("(")[0]) in _CONTROL_FLOW:
        foreign.failed, foreign.error = False, None
        return
    foreign.failed = True
    # Some tracers put the whole message where the type belongs.
    foreign.error_type = kind if kind and len(kind.split()) == 1 else "error"
    foreign.error = measurer.message(message) if message else None


def _note_run(foreign: ForeignSpan, wire: WireSpan, settings: Settings) -> None:
    def said(name: str) -> Any:
        return wire.attributes.get(name, wire.resource.get(name))

    if isinstance(key := said(RUN_KEY), str | int) and key != "":
        foreign.run_id = run_id_from("key", str(key))
    elif team := autogen.team_of(wire):
        foreign.run_id = run_id_from("team", team)
    foreign.run_name = accessors.name(said(RUN_NAME)) or None
    foreign.run_label = accessors.name(said(RUN_LABEL)) or settings.label
