"""A spool line that is JSON and no span is counted as damage, and costs only itself."""

import json
import random

from handspan.model import attributes as attr
from handspan.payloads.privacy.to_span import to_span
from handspan.spool import spoolfile
from handspan.spool.validation import span_in
from tests.conventions.traces import agent, chat, span, stored
from tests.exporters.records import records
from tests.store.samples import line, spool

SOUND = [spoolfile.encode(to_span(record)) for record in records(seed=11, runs=60)]
# Each is a kind of line that broke `check`, `report` or `export` when the spool was fuzzed.
CHANGES = [
    {"name": None},
    {"trace_id": "g" * 32},
    {"span_id": "abc"},
    {"parent_span_id": "None"},
    {"start_ns": -1},
    {"content": "text"},
    {"content": {"handspan.result": 5}},
    {"handspan.record": ["boundary"]},
    {"handspan.sender": ...},
    {"handspan.status": {}},
    {"handspan.kind": "calm"},
    {"handspan.run.id": 5},
    {"handspan.contract.returns": '{"type": '},
    {"gen_ai.usage.input_tokens": "many"},
    {"handspan.result.tokens": 1, "handspan.result.shape": ...},
    {"handspan.result.types": "order_id:string"},
    {"handspan.result.heaviest.names": 3},
    {"handspan.result.heaviest.names": ["a"], "handspan.result.heaviest.tokens": [1, 2]},
    {attr.OVERWRITTEN_KEYS: ["notes"]},
    {"handspan.other": {"a": 1}},
    {"handspan.other": json.loads("[" * 300 + "]" * 300)},
]


def changed(change):
    span = json.loads(line(1))
    for name, value in change.items():
        holder = span if name in span else span["attributes"]
        holder[name] = value
        if value is ...:
            del holder[name]
    return json.dumps(span).encode() + b"\n"


def test_every_kind_of_sound_line_passes():
    seen = [stored(span("aa", None, (0, 1), each)) for each in (agent("a", "Go."), chat(), {})]
    lines = [*SOUND, changed({"gen_ai.usage.added_tokens": "7"}), *map(spoolfile.encode, seen)]
    read = [spoolfile.encode(span_in(each)) for each in lines]
    assert list(map(json.loads, read)) == list(map(json.loads, lines))


def test_bad_lines_are_counted_and_the_store_stays_readable(cli, tmp_path):
    spool(tmp_path / ".handspan", b"".join([line(2), b"\r\n", *map(changed, CHANGES), line(3)]))
    ran = cli("export", "--content", "-o", "out.jsonl")
    assert (ran.code, f"skipped {len(CHANGES)} damaged lines" in ran.err) == (0, True)
    assert len(cli("sql", "SELECT * FROM boundaries", "--format", "json").json) == 2


def test_damage_inside_a_payloads_json_fails_no_rule(cli, tmp_path):
    damaged = [each.replace(b'":"{\\"', b'":"{') for each in SOUND]
    assert sum(map(bytes.__ne__, damaged, SOUND)) > 30
    spool(tmp_path / ".handspan", b"".join(damaged))
    checked = cli("check")
    assert (checked.code, "failed" in checked.err) == (1, False)


def test_no_changed_byte_breaks_a_command(cli, tmp_path):
    chance = random.Random(3)
    lines = [bytearray(each) for each in SOUND]
    for each in lines:
        each[chance.randrange(len(each) - 1)] ^= 1 << chance.randrange(7)
    spool(tmp_path / ".handspan", b"".join(lines))
    checked = cli("check")
    assert (checked.code, "damaged lines" in checked.err) == (1, True)
    assert cli("export", "--content", "-o", "out.pb").code == 0
