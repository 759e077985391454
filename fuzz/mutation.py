"""Mutations that keep a file's syntax whole, so that they reach what lies behind the parser.

Each gives None where it leaves the input to libFuzzer's own mutation of bytes.
"""

import ast
import copy
import functools
import gzip
import json
import random
import re
from contextlib import suppress
from pathlib import Path

from google.protobuf import json_format
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

import handspan

_DEEP = "<deep>"
_ODD = [None, True, False, 0, -1, 1.5, 2**31, 2**63, 9 * 10**18 - 1, 10**400, 1e308, 1e-320]
_ODD += [float("nan"), float("inf"), [], {}, [None], [[]], [{}], {"": None}, [1, 2], _DEEP]
_ODD += ["", " ", "\0", "\ud800", "²", "٣", "İß", "../..", "x" * 300, "9" * 5000, "-0", "1e999"]
_ODD += ["null", "[]", "{}", '"', "[" * 2000, '"\\ud800"', "NaN", '{"$ref": "#"}', "[1e999]"]
_ODD += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1970-01-01", "2255-03-01"]
_ODD_TOML = ["0", "-1", "9" * 30, "9" * 5000, "0x" + "f" * 5000, "nan", "inf", "true", "[]", "{}"]
_ODD_TOML += ['""', '"\\u0000"', '"~nobody"', "1979-05-27", "07:32:00", "[[1]]", "{a = {b = 1}}"]
_ODD_TOML += ["[" * 900 + "]" * 900, '"clickhouse://["', '"clickhouse://h/d?ca_cert=%00"']
_OPENING = re.compile(r"^[\[{]", re.MULTILINE)


@functools.cache
def _words():
    """Every short string in the readers' source, since those are the names that they look for."""
    package = Path(handspan.__file__).parent
    files = (file for layer in ("importers", "model") for file in (package / layer).rglob("*.py"))
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_bytes())))
    texts = (node.value for node in nodes if isinstance(node, ast.Constant))
    return sorted({t for t in texts if isinstance(t, str) and len(t) < 60 and " " not in t})


def of_log(data, seed):
    chance = random.Random(seed)
    if data.startswith(b"\x1f\x8b") or chance.random() < 0.08:
        return None
    if chance.random() < 0.01:
        return gzip.compress(data, mtime=0)
    return _of_protobuf(data, chance) if data.startswith(b"\n") else of_json(data, seed)


def of_json(data, seed):
    """Changes one of the JSON values that start a line, and leaves the rest as it is."""
    chance = random.Random(seed + 1)
    with suppress(ValueError, IndexError, RecursionError):
        text = data.decode()
        start = chance.choice([opening.start() for opening in _OPENING.finditer(text)])
        value, end = json.JSONDecoder().raw_decode(text, start)
        for _ in range(chance.choice([1, 1, 2, 4])):
            _change(value, chance)
        written = _written(value, chance, indent=1 if "\n" in text[start:end] else None)
        kept = chance.choice([""] * 9 + [text[start:end] + "\n"])
        return (text[:start] + kept + written + text[end:]).encode()
    return None


def of_toml(data, seed):
    chance = random.Random(seed)
    lines = data.decode(errors="replace").split("\n")
    at, word = chance.randrange(len(lines)), json.dumps(chance.choice(_words()))
    key, _, value = lines[at].partition(" = ")
    other = chance.choice([*_ODD_TOML, word, chance.choice(lines).partition(" = ")[2]])
    deep = ".a" * chance.choice([1, 200, 2000])
    changed = (f"{key} = {other}", f"{word} = {value}", f"{key}{deep} = {value}", "", None)
    if (line := chance.choice(changed)) is None:
        return None
    return "\n".join([*lines[:at], line, *lines[at + 1 :]]).encode()


def _of_protobuf(data, chance):
    for _ in range(5):
        with suppress(Exception):  # Most changes do not fit the schema.
            request = json_format.MessageToDict(TracesData.FromString(data))
            _change(request, chance)
            return json_format.ParseDict(request, TracesData()).SerializeToString()
    return None


def _written(value, chance, indent=None):
    """Nested around the depths at which measuring, pydantic and Python give up."""
    levels = chance.choice([99, 130, 199, 260, 500, chance.randrange(930, 1000)])
    opening, closing = chance.choice([("[", "]"), ('{"a":', "}")])
    deep = opening * levels + "1" + closing * levels
    return json.dumps(value, indent=indent).replace(f'"{_DEEP}"', deep)


def _places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from _places(item)


def _change(value, chance):
    places = list(_places(value))
    (holder, key), (source, source_key) = chance.choice(places), chance.choice(places)
    held, word = holder[key], chance.choice(_words())
    other = copy.deepcopy(chance.choice([*chance.sample(_ODD, 3), word, source[source_key]]))
    if isinstance(held, str) and held.startswith(("{", "[")) and chance.random() < 0.8:
        # Tracers put JSON inside text, and the readers parse that in its turn.
        with suppress(ValueError, IndexError):
            _change(inner := json.loads(held), chance)
            holder[key] = _written(inner, chance)
            return
    match chance.randrange(10):
        case 0:
            del holder[key]
        case 1 | 2 if isinstance(holder, dict):
            holder[word] = other
        case 1 | 2:
            holder.insert(key, copy.deepcopy(held))
        case 3:
            holder[key] = chance.choice([[held], {word: held}, _written(held, chance)])
        case 4 if isinstance(held, str):
            cut = chance.randrange(len(held) + 1)
            holder[key] = held[:cut] + chance.choice(["", word, f"{other}"[:50] + held[cut:]])
        case 5:
            # A value that stands elsewhere under the same name: ids that repeat, and cycles.
            holder[key] = copy.deepcopy(chance.choice([h[k] for h, k in places if k == key]))
        case _:
            holder[key] = other
