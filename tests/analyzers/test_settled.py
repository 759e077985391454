"""A run that is checked again as it grows gets the findings of a check from scratch."""

import itertools
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic_core import to_json

from benchmarks.accuracy import labelled
from benchmarks.chats import CHATS, chat
from handspan.analyzers.engine import settled
from handspan.analyzers.engine.checking import Profiles
from handspan.analyzers.engine.worker import Task, verdicts_of
from handspan.analyzers.lineage.feeds import Feeds
from handspan.config import folder
from handspan.config.settings import Settings
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.payloads.privacy.to_span import to_span


@pytest.fixture(autouse=True)
def every_run_is_long(monkeypatch):
    monkeypatch.setattr(settled, "_SPANS", 0)
    monkeypatch.setattr(settled, "_TOKENS", 0)


def rows_of(records):
    spans = sorted(map(to_span, records), key=lambda span: span.start_ns)
    return [
        (
            *(s.trace_id, s.span_id, s.parent_span_id, s.name, s.start_ns, s.end_ns),
            to_json(s.attributes).decode(),
            to_json(s.content).decode(),
        )
        for s in spans
    ]


def verdict(records, store):
    Path(store).mkdir(exist_ok=True)
    runs = [(records[0].run.run_id, rows_of(records))]
    [found] = verdicts_of(Task(runs, Path(store), Settings(), Profiles(), True, True))
    assert not found.failures
    return found


def agrees(records):
    shutil.rmtree("fresh", ignore_errors=True)
    again = verdict(records, "kept")
    assert again == verdict(records, "fresh")
    return {dated.finding.rule for dated in again.findings}


@pytest.mark.parametrize("shape", CHATS)
def test_a_chat_is_judged_the_same_when_hops_are_added_changed_or_taken_away(shape):
    hops = list(itertools.islice(chat(shape), 40))
    for length in (1, 2, 20, 39, 40):
        rules = agrees(hops[:length])
    assert "growing-context" in rules
    hops[5] = replace(hops[5], result=PayloadMeasurer().payload("As discussed, it is B-20417."))
    agrees(hops)
    agrees(hops[:8] + hops[9:])


@pytest.mark.slow
def test_runs_in_prose_are_judged_the_same_in_whatever_order_their_spans_arrive():
    chance, rules = random.Random(1), set()
    for run in labelled.read(min((labelled.RUNS / "fitted").iterdir()))[:12]:
        stored = labelled.records_of(run)
        records = [*stored.boundaries, *stored.model_calls, *stored.tool_calls]
        by_end = sorted(records, key=lambda record: record.end_ns)
        by_start = sorted(records, key=lambda record: record.start_ns)
        for order in (by_end, by_start, chance.sample(records, len(records))):
            agrees(order[: len(order) * 2 // 3])
            rules |= agrees(order)
    assert rules & set(labelled.RULES)


def test_only_the_new_hop_is_worked_out_and_no_text_is_kept(monkeypatch):
    hops = list(itertools.islice(chat("messages"), 30))
    verdict(hops[:-1], "kept")
    asked, find = [], Feeds._find_feeders
    monkeypatch.setattr(Feeds, "_find_feeders", lambda s, b: asked.append(b.span_id) or find(s, b))
    expected = verdict(hops, "kept")
    assert asked == [hops[-1].span_id]
    [file] = Path("kept", folder.CACHE).glob("[!.]*")
    words = {word for word in hops[-1].briefing.text.split() if len(word) > 7}
    assert words
    assert not any(word in file.read_text() for word in words)
    for damaged in (file.read_bytes()[:-9], b"", b"[1, 2]", b"{}"):
        file.write_bytes(damaged)
        assert verdict(hops, "kept") == expected
