"""Spans that are read in groups come out as they would one by one."""

import pytest

from handspan.config.settings import Settings
from handspan.conventions import convert
from handspan.conventions.history import HistoryWriters
from handspan.conventions.wire import Rejected, WireSpan
from handspan.payloads.measure.measurer import PayloadMeasurer

ANSWERS = ["Done.", '{"order_id": "A-1"}', "Done.", '{"order_id": "A-', "null", "pwd=hunter22"]


def agent(number, answer):
    attributes = {"openinference.span.kind": "AGENT", "input.value": "Go.", "output.value": answer}
    return WireSpan("a" * 32, f"{number:016x}", None, "clerk", 1, 2, attributes, failed=number == 9)


def test_each_span_keeps_its_place_and_those_before_damage_are_read(monkeypatch):
    monkeypatch.setattr(convert, "_GROUP_SPANS", 5)
    wires = [agent(number, answer) for number, answer in enumerate(ANSWERS * 2, start=1)]
    malformed = WireSpan("a" * 32, "b" * 16, None, "", 1, 2, {"handspan.record": "nothing"})
    how = PayloadMeasurer(), Settings()

    def arriving():
        yield from (malformed, Rejected("no id"), *wires)
        raise EOFError

    outcomes = []
    with pytest.raises(EOFError):
        outcomes.extend(convert.read_spans(arriving(), *how, HistoryWriters()))
    assert isinstance(outcomes[0], ValueError)
    assert outcomes[1:] == [Rejected("no id"), *(convert.read_span(wire, *how) for wire in wires)]
    results = [span.content.get("handspan.result") for span in outcomes[2:5]]
    assert results == ["Done.", '{"order_id":"A-1"}', "Done."]
