"""Each vendor's limits from both sides, and the schema rules' rarer cases."""

import json

import pytest

from handspan.analyzers.validation.strict_mode import breaches, request_breaches
from handspan.model import attributes as attr
from handspan.tracer.integrations.openai_client import Responses
from tests.analyzers.chains import text

TEXT = {"type": "string"}


def closed(fields, required=True):
    names = list(fields) if required else []
    return {
        "type": "object",
        "properties": fields,
        "required": names,
        "additionalProperties": False,
    }


def nested(levels):
    return closed({"inner": nested(levels - 1) if levels else TEXT})


def many(count, field=TEXT):
    return {f"f{number}": dict(field) for number in range(count)}


def of_characters(count):
    """They are spread over a field's name, a definition's name, a short enum and a constant."""
    choices = {"anyOf": [{"enum": ["e" * 100] * 250}, {"const": "c" * (count - 26_003)}]}
    return closed({"f" * 1000: {"$ref": "#/$defs/one"}}) | {"$defs": {"one": choices}}


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (nested, 10),
        (lambda count: closed(many(count)), 5000),
        (lambda count: closed({"kind": {"enum": list(range(count))}}), 1000),
        (of_characters, 120_000),
        (lambda count: closed({"kind": {"enum": [*"a" * 250, "b" * (count - 250)]}}), 15_000),
    ],
    ids=["levels", "fields", "choices", "characters", "long-enum"],
)
def test_openais_limits(make, limit):
    assert breaches("openai", make(limit)) == []
    [breach] = breaches("openai", make(limit + 1))
    assert breach.what.endswith(f"the limit is {limit:,}")


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda count: ([closed(many(count, TEXT), required=False)], 0), 24),
        (lambda count: ([closed(many(count, {"type": ["string", "null"]}))], 0), 16),
        (lambda count: ([], count), 20),
    ],
    ids=["optional", "unions", "tools"],
)
def test_anthropics_limits_for_one_request(make, limit):
    assert (
        request_breaches("anthropic", *make(limit)) == request_breaches("openai", *make(99)) == []
    )
    [breach] = request_breaches("anthropic", *make(limit + 1))
    assert breach.what.endswith(f"the limit is {limit}")


def test_only_anthropic_refuses_recursion_and_a_shared_definition_is_none():
    tree = closed({"children": {"type": "array", "items": {"$ref": "#"}}})
    twice = closed({side: {"$ref": "#/$defs/end"} for side in "ab"}) | {"$defs": {"end": nested(0)}}
    assert [breach.what for breach in breaches("anthropic", tree)] == ["it is recursive"]
    assert breaches("openai", tree) == breaches("anthropic", twice) == []


LIST = {"type": "array", "items": TEXT}
NAMED = {"$ref": "#/$defs/name"}
LOOKAROUND = "a has a lookaround in its pattern"
JOINED = "a has $ref, anyOf or allOf in an allOf of several schemas"


@pytest.mark.parametrize(
    ("field", "by_openai", "by_anthropic"),
    [
        ({"oneOf": [TEXT, LIST]}, "a uses oneOf", "a uses oneOf"),
        (LIST | {"uniqueItems": True}, "a uses uniqueItems", "a uses uniqueItems"),
        (closed({}) | {"propertyNames": TEXT}, "a uses propertyNames", "a uses propertyNames"),
        (TEXT | {"format": "uri"}, "a has the format uri", None),
        (TEXT | {"format": "path"}, "a has the format path", "a has the format path"),
        (TEXT | {"format": "uuid"}, None, None),
        ({"type": "integer", "format": "int32"}, None, None),
        (TEXT | {"pattern": r"^(?!x)\w+$"}, LOOKAROUND, LOOKAROUND),
        (TEXT | {"pattern": r"[a\]](?<=a)"}, LOOKAROUND, LOOKAROUND),
        (TEXT | {"pattern": r"\bA-\d+\b"}, None, "a has a word boundary in its pattern"),
        (TEXT | {"pattern": r"(a)\1"}, None, "a has a backreference in its pattern"),
        (TEXT | {"pattern": r"^(?:C:\\bin\\1|\(?!|[\b(?=])(?<name>\d{2,4})$"}, None, None),
        (
            {"type": "array", "prefixItems": [TEXT]},
            "a is an array with no items",
            "a uses prefixItems",
        ),
        ({"title": "A"}, "a has no type", None),
        ({"type": "array", "items": {}}, "a[] has no type", None),
        (NAMED | {"description": "d"}, "a has description beside $ref", None),
        (
            closed({"b": TEXT}) | {"required": ["b", "c"]},
            "a requires c, which its properties lack",
            None,
        ),
        ({"allOf": [NAMED]}, None, None),
        ({"allOf": [NAMED, TEXT]}, "a uses allOf", JOINED),
        ({"allOf": [{"anyOf": [TEXT]}, TEXT]}, "a uses allOf", JOINED),
        ({"allOf": [LIST, TEXT]}, "a uses allOf", "a has an allOf whose types conflict"),
        ({"allOf": [{"type": "integer"}, {"type": ["number", "null"]}]}, "a uses allOf", None),
        (closed({"format": TEXT, "pattern": TEXT, "oneOf": TEXT, "$ref": TEXT}), None, None),
        ({"type": "string", "format": [], "pattern": 1, "required": [{}], "allOf": 1}, None, None),
    ],
)
def test_what_each_vendor_refuses_in_a_field(field, by_openai, by_anthropic):
    schema = closed({"a": field}) | {"$defs": {"name": TEXT}}
    for vendor, what in (("openai", by_openai), ("anthropic", by_anthropic)):
        assert [breach.what for breach in breaches(vendor, schema)] == ([what] if what else [])


def ask(story, result, field, schema):
    asked = {attr.FORMAT_FIELD: field, attr.SCHEMA: json.dumps(schema), attr.STRICT: True}
    worker = story.add("worker", "Go.", result, kind="call")
    story.spend(worker, model="claude-sonnet-4-5", provider="anthropic", facts=asked)


@pytest.mark.parametrize(
    ("field", "told"), [("output_format", ["info"]), ("output_config.format", [])]
)
def test_the_legacy_field_is_a_note(story, field, told):
    ask(story, {"f0": "a", "f1": "b"}, field, closed(many(2)))
    assert [finding.severity for finding in story.findings("invalid-schema")] == told


@pytest.mark.parametrize(("words", "fires"), [(80, 1), (2, 0)])
def test_a_schema_of_one_long_string_is_loose(story, words, fires):
    ask(story, {"answer": text(1, words)}, "output_config.format", closed({"answer": TEXT}))
    expected = ["The schema that worker is asked to answer in is one long string, answer."]
    assert story.messages("loose-schema") == expected * fires


def test_a_responses_tool_is_loose_only_when_it_says_so():
    tools = [{"type": "function", "name": "a"}, {"type": "function", "name": "b", "strict": False}]
    assert [tool.name for tool in Responses.tools_of({"tools": tools})] == ["b"]
