"""The public surface, a line for each thing that a user's program may depend on."""

import dataclasses
import importlib
import inspect
import json
import re
from contextlib import suppress
from pathlib import Path

import handspan
from handspan.analyzers import Boundary, Contents, ModelCall, Payload
from handspan.analyzers.engine.catalog import all_rules
from handspan.config import settings
from handspan.conventions import genai_messages, outgoing
from handspan.model import attributes as attr
from handspan.model import spans
from handspan.tracer.blocks import BoundaryBlock
from tests.promises.pin_store import VIEWS

MODULES = ("handspan", "handspan.api", "handspan.analyzers", "handspan.testing")
# The rest of these classes serves the built-in rules, and is not documented.
DOCUMENTED = {
    "Boundary": set(),
    "Contents": {"has", "values_of", "spelling"},
    "Feeds": {"feeders", "fed_by"},
    "RunView": {"parent", "children", "calls_of", "briefing", "result", "derived"},
}
# What a rule may read of the records that it is handed.
READABLE = {
    Boundary: "boundary_id parent_id kind sender agent status source briefing result error_type "
    "error duration_ms facts",
    Contents: "data whole hashed",
    ModelCall: "boundary_id model provider input_tokens output_tokens cached_tokens cost_usd "
    "stop_reason facts",
    Payload: "tokens shape text fields cut redacted estimated",
}
PRINTING_JSON = (
    ("check",),
    ("runs",),
    ("show", "last"),
    ("follow", "order_id"),
    ("diff", "faulty", "spooled"),
    ("cost",),
    ("doctor",),
)


def python():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield from _member(f"{module.__name__}.{name}", getattr(module, name))
    yield from _member("handspan.boundary().result", BoundaryBlock.result)


def _member(name, thing):
    yield name
    if inspect.isfunction(thing):
        yield from _parameters(name, thing)
    elif inspect.isclass(thing):
        if thing in READABLE:
            present = dir(Contents({}) if thing is Contents else thing)
            yield from (f"{name}.{inner}" for inner in READABLE[thing].split() if inner in present)
        elif dataclasses.is_dataclass(thing):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))
        if thing.__name__ == "Rule":
            yield from _parameters(name, thing)
        yield from (f"{name}[{key}]" for key in getattr(thing, "__optional_keys__", ()))
        for inner, method in inspect.getmembers(thing, inspect.isfunction):
            inherited = any(hasattr(base, inner) for base in thing.__bases__)
            if inner in DOCUMENTED.get(thing.__name__, () if inherited else [inner]):
                yield from () if inner.startswith("_") else _member(f"{name}.{inner}", method)


def _parameters(name, function):
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(given):
        bare = parameter.replace(annotation=parameter.empty)
        by_position = parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        yield f"{name}({bare})" + (f" at {position}" if by_position else "")


def commands(cli):
    for name in re.findall(r"^  ([a-z]+)  ", cli("--help").out, re.M):
        page = cli(name, "--help").out
        yield from (f"{name} {word}" for word in re.findall(r"^  ([A-Z]+)\b", page, re.M))
        yield name
        for spellings, value in re.findall(r"^  (-[-\w]+(?:, -[-\w]+)*)(?: (\S+))?", page, re.M):
            values = value.strip("<>").split("|") if "|" in value else ["VALUE" * bool(value)]
            for spelling in spellings.split(", "):
                yield from (f"{name} {spelling} {value}".rstrip() for value in values)


def printed_json(cli):
    for command in PRINTING_JSON:
        yield from _keys(f"{command[0]} ", cli(*command, "--format", "json").json)


def _keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from () if key == "attributes" else _keys(f"{path}.{key}", inner)


def views(cli):
    for view in VIEWS:
        query = f"SELECT column_name, column_type FROM (DESCRIBE {view})"
        for position, row in enumerate(cli("sql", query, "--format", "json").json):
            yield f"{view}.{row['column_name']} {row['column_type']} at {position}"


def configuration():
    yield from settings._CHECKS
    yield from settings._VARIABLES


def rules():
    return (f"{rule.name} {rule.severity}" for rule in all_rules().values())


def served(server, run_id):
    for path in ("/", "/runs", "/runs/{}", "/compare", "/metrics"):
        yield f"GET {path} {server.get(path.format(run_id)).status}"
    metrics = server.get("/metrics").text
    for name, kind in re.findall(r"^# TYPE (handspan_\S+) (\w+)", metrics, re.M):
        yield f"{kind} {name}"
    for name, labels in re.findall(r"^(handspan_\w+)\{(.*)\}", metrics, re.M):
        yield from (f"label {name} {label}" for label in re.findall(r'(\w+)="', labels))


def attributes(cli):
    """Those of real spans, with their OTLP types, and the names that only some adapters set."""

    @handspan.agent(budget=5, requires=["order_id"], keeps=["id"], role="supervisor")
    def triage(ticket) -> dict[str, str]:
        return {"queue": "billing", "note": "Charged twice, it seems.", "password": "hidden"}

    @handspan.agent(final=True, ignore=["prose-only"])
    def billing(case):
        raise KeyError(case)

    with handspan.run("refund", label="today"), handspan.boundary("desk", briefing="Refund it."):
        triage({"id": "A-10432"})
        with suppress(KeyError):
            billing("A-10432")
    assert handspan.flush(timeout=60)
    assert cli("export", "--content", "--label", "today", "-o", "spans.json").code == 0
    for resource in json.loads(Path("spans.json").read_text())["resourceSpans"]:
        for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
            yield f"name {span['name']}"
            for holder in (span, *span.get("events", ())):
                yield from (f"{a['key']} {next(iter(a['value']))}" for a in holder["attributes"])

    for module in (attr, genai_messages, outgoing, spans):
        for constant, value in vars(module).items():
            if constant.lstrip("_").isupper():
                for name in value.values() if isinstance(value, dict) else [value]:
                    if isinstance(name, str) and re.fullmatch(r"\w+(\.\w+)+", name):
                        yield name
