"""Export with content, then import into an empty store, gives the same rows and findings."""

import json
import random
from dataclasses import replace

import pytest

from handspan.analyzers.engine.checking import check_runs
from handspan.config.settings import Settings, load_settings
from handspan.conventions.outgoing import outgoing
from handspan.conventions.own_spans import own_span
from handspan.conventions.wire import WireSpan
from handspan.model import attributes as attr
from handspan.model.records import Boundary, ModelCall
from handspan.otlp import as_json, as_protobuf
from handspan.otlp.from_json import spans_of_json
from handspan.otlp.from_protobuf import spans_of_protobuf
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.payloads.privacy.to_span import to_span
from handspan.spool import spoolfile
from handspan.store import RunRecords, open_store
from handspan.store.protocol import VIEWS
from tests.exporters.records import records


def views(cli, folder):
    assert cli("check", "--store", folder).code in (0, 1)
    with open_store(load_settings(store=folder)) as store:
        return {
            view: sorted(store.select(f"SELECT * FROM {view}").rows, key=repr) for view in VIEWS
        }


def round_trip(cli, folder, file):
    assert cli("export", "--store", folder, "--content", "-o", file).code == 0
    imported = cli("import", file, "--store", "again")
    assert (imported.code, imported.err) == (0, "")
    return views(cli, folder), views(cli, "again")


@pytest.mark.parametrize("file", ["out.json", "out.pb.gz"])
def test_every_kind_of_record_comes_back_the_same(cli, varied, file):
    before, after = round_trip(cli, varied, file)
    assert len(before["runs"]) == 40
    assert len({row[0] for row in before["findings"]}) >= 8
    assert after == before


def test_imported_logs_and_other_tracers_spans_come_back_the_same(cli, shared_data):
    assert (
        cli("import", shared_data / "otlp-instrumentors", shared_data / "claude-cli-runs").code == 0
    )
    before, after = round_trip(cli, ".handspan", "out.jsonl")
    assert all(before.values())
    assert after == before


def read_back(span, encoding, measurer=None, capture="full"):
    body = encoding.request([("shop", outgoing(span, [], content=True))])
    [wire] = spans_of_json(json.loads(body)) if encoding is as_json else spans_of_protobuf(body)
    return own_span(wire, measurer or PayloadMeasurer(), Settings(capture=capture))


@pytest.mark.parametrize("encoding", [as_json, as_protobuf])
def test_any_span_comes_back_byte_for_byte(encoding):
    for span in map(to_span, records(seed=7, runs=40)):
        assert spoolfile.encode(read_back(span, encoding)) == spoolfile.encode(span)


def test_a_store_that_captures_structure_keeps_no_text_of_what_it_is_sent():
    spans = [to_span(record) for record in records(seed=8, runs=30)]
    kept = [
        read_back(span, as_protobuf, PayloadMeasurer(key=b"other"), "structure") for span in spans
    ]
    sent, stored = (b"".join(map(spoolfile.encode, each)) for each in (spans, kept))
    for text in (b"parcel", b"Diagnosis", b"A-10432"):
        assert (text in sent, text in stored) == (True, False)
    assert b'"handspan.result.outline":"{\\"order_id\\":\\"#' in stored


def wire_of(span, changes):
    attributes = {**span.attributes, **span.content, **changes}
    given = {name: value for name, value in attributes.items() if value is not ...}
    return WireSpan(span.trace_id, span.span_id, None, span.name, span.start_ns, span.end_ns, given)


def a_boundary():
    boundary = next(r for r in records(seed=1, runs=1) if isinstance(r, Boundary))
    result = PayloadMeasurer().payload({"order_id": "A-1"})
    return to_span(replace(boundary, status="ok", result=result, extras={}, discards=()))


def test_a_senders_secrets_are_redacted_and_what_a_collector_added_is_dropped():
    key = "sk-ant-" + "a1" * 12
    changes = {
        "handspan.result": json.dumps({"password": "swordfish"}),
        "handspan.briefing.outline": json.dumps({"task": key}),
        "handspan.briefing": ...,
        "handspan.error.message": f"bad key {key}",
        "handspan.source": f"{key}.py",
        "gen_ai.input.messages": "the private matter",
        "handspan.finding.prose-only": True,
        "handspan.result.fields": '["password"]',
        "handspan.result.tokens": "7",
    }
    span = own_span(wire_of(a_boundary(), changes), PayloadMeasurer(), Settings())
    assert span.content == {
        "handspan.error.message": "bad key [REDACTED]",
        "handspan.result": '{"password":"[REDACTED]"}',
    }
    assert span.attributes.items() >= {
        ("handspan.source", "[REDACTED].py"),
        ("handspan.result.redacted", True),
        ("handspan.result.fields", ("password",)),
        ("handspan.result.tokens", 7),
    }
    assert not {"gen_ai.input.messages", "handspan.finding.prose-only"} & span.attributes.keys()


def test_a_model_calls_switches_come_back_from_the_text_that_zipkin_makes_of_them():
    call = to_span(next(r for r in records(seed=1, runs=5) if isinstance(r, ModelCall)))
    as_text = {attr.SIDE_AGENT: "true", attr.TOTAL: "True"}
    span = own_span(wire_of(call, as_text), PayloadMeasurer(), Settings())
    assert [span.attributes[name] for name in as_text] == [True, True]


def test_json_that_a_collector_shortened_counts_as_cut():
    span = own_span(
        wire_of(a_boundary(), {"handspan.result": '{"order_'}), PayloadMeasurer(), Settings()
    )
    assert span.attributes["handspan.result.cut"] is True


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"handspan.record": "sighting"}, "handspan.record must be one of run, boundary"),
        ({"handspan.kind": ...}, "it lacks handspan.kind"),
        ({"handspan.result.tokens": -1}, "handspan.result.tokens must be a number from 0"),
        ({"handspan.result.shape": ...}, "it lacks handspan.result.shape"),
        ({"handspan.run.id": "../x"}, "handspan.run.id must be 32 hex digits"),
        ({"handspan.discards.field": ["a"]}, "must be of one length"),
        ({"handspan.contract.returns": "{"}, "handspan.contract.returns must be a JSON Schema"),
    ],
)
def test_a_malformed_span_is_refused_by_its_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        own_span(wire_of(a_boundary(), changes), PayloadMeasurer(), Settings())


WRONG = [..., None, "", "x", "[]", "{}", "true", -1, 2**63, 1.5, float("nan"), True, False]
WRONG += [[], ["a"], [1], [None], [[]], {"a": 1}, "\ud800", '{"anyOf":[true],"properties":3}']
WRONG += ['{"a":5,"$ref":"#"}', "[" * 300 + "]" * 300, '"quoted"', '{"type":[{}],"required":1}']
WRONG_SCHEMAS = ['{"$ref":"#"}', '{"$schema":5}', '{"$schema":[]}', '{"anyOf":[true]}']


def test_no_span_that_is_accepted_can_break_a_view_or_a_rule(cli):
    chance = random.Random(9)
    spans = [to_span(record) for record in records(seed=9, runs=120)]
    names = {name for span in spans for name in (*span.attributes, *span.content)}
    names |= {n for n in vars(attr).values() if isinstance(n, str) and n.startswith("handspan.")}
    runs, refused = {}, 0
    for span in spans:
        own = sorted({*span.attributes, *span.content})
        name = chance.choice(chance.choice([own, sorted(names)]))
        changes = {"handspan.contract.returns": chance.choice(WRONG_SCHEMAS)}
        changes = (changes if chance.random() < 0.1 else {}) | {name: chance.choice(WRONG)}
        try:
            kept = own_span(wire_of(span, changes), PayloadMeasurer(), Settings())
        except ValueError:
            kept, refused = span, refused + 1
        runs.setdefault(span.attributes["handspan.run.id"], []).append(kept)

    assert 0.3 < refused / len(spans) < 0.9
    assert check_runs((RunRecords.of(*run) for run in runs.items()), Settings()).failures == {}
    with open_store(load_settings(), create=True) as store:
        assert store.add(span for run in runs.values() for span in run).damaged == 0
        assert all(store.select(f"SELECT * FROM {view}").rows for view in VIEWS[:-1])
