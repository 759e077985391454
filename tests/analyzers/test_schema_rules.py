"""invalid-schema and loose-schema, through the real clients."""

from pathlib import Path
from typing import Annotated, Any

import anthropic
import openai
import pytest
from pydantic import BaseModel, Field, HttpUrl

import handspan
from scripted import Reply, serve

HELLO = [{"role": "user", "content": "Hello"}]
FIELDS = {"n": {"type": "integer"}, "note": {"type": "string"}}
SOME = {"type": "object", "properties": FIELDS, "required": ["n"], "additionalProperties": False}


def ask_openai(api, schema, model="gpt-4o", **more):
    asked = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema, "strict": True}}
    with openai.OpenAI(base_url=api.openai_url, api_key="scripted") as client:
        client.chat.completions.create(model=model, messages=HELLO, response_format=asked, **more)


@pytest.mark.slow
def test_a_lone_refused_call_is_named_by_its_line(found, cli):
    handspan.instrument()
    with serve(lambda _: Reply(status=400)) as api, pytest.raises(openai.BadRequestError):
        ask_openai(api, SOME)
    [finding] = found()
    assert (finding["rule"], finding["severity"]) == ("invalid-schema", "error")
    assert "leaves note out of required" in finding["message"]
    assert "test_schema_rules.py:" in finding["source"]
    assert "invalid-schema" in cli("show").out
    assert cli("report", "-o", "report.html").code == 0
    assert "1 error in 0 boundaries of 1 run." in Path("report.html").read_text("utf-8")


@pytest.mark.slow
def test_each_vendor_is_held_to_its_own_subset(found):
    handspan.instrument()
    bounded = SOME | {"properties": {"n": {"type": "integer", "minimum": 1}}}
    with serve(lambda _: Reply('{"n": 1}')) as api:
        ask_openai(api, bounded)
        ask_openai(api, SOME, model="llama3.1")
        with anthropic.Anthropic(base_url=api.url, api_key="scripted") as client:
            for schema in (SOME, bounded):
                config = {"format": {"type": "json_schema", "schema": schema}}
                client.messages.create(
                    model="claude-haiku-4-5", max_tokens=9, messages=HELLO, output_config=config
                )
    assert [finding["message"] for finding in found("--select", "invalid-schema")] == [
        "Anthropic's strict mode refuses the answer's schema: n uses minimum."
    ]


class Cited(BaseModel):
    source: HttpUrl
    tags: set[str]
    span: tuple[int, int]


class Order(BaseModel):
    order_id: Annotated[str, Field(pattern=r"\bA-\d+\b")]


class AsAdvised(BaseModel):
    source: str
    tags: list[str]
    span: list[int]
    order: Annotated[Order | None, Field(description="The order.")] = None
    first: Annotated[Order, Field(description="The SDK writes this out in place of its $ref.")]


@pytest.mark.slow
def test_parse_is_judged_by_what_it_sends_and_the_advice_holds(found):
    handspan.instrument()
    with (
        serve(lambda _: Reply(status=400)) as api,
        openai.OpenAI(base_url=api.openai_url, api_key="scripted") as gpt,
        anthropic.Anthropic(base_url=api.url, api_key="scripted") as claude,
    ):
        for model in (Cited, AsAdvised):
            with pytest.raises(openai.BadRequestError):
                gpt.responses.parse(model="gpt-4o", input="Hello", text_format=model)
            config = {
                "format": {"type": "json_schema", "schema": anthropic.transform_schema(model)}
            }
            with pytest.raises(anthropic.BadRequestError):
                claude.messages.create(
                    model="claude-haiku-4-5", max_tokens=9, messages=HELLO, output_config=config
                )
    [finding] = found("--select", "invalid-schema")
    assert finding["message"] == (
        "OpenAI's strict mode refuses the answer's schema: source has the format uri. "
        "Also: tags uses uniqueItems; span is an array with no items."
    )
    assert finding["fix"].endswith("make the field a str.")


def test_a_loose_tool_counts_only_if_it_delegates(found):
    handspan.instrument()
    tools = [{"type": "function", "function": {"name": n}} for n in ("delegate_task", "weather")]
    with serve(lambda _: Reply('{"n": 1}')) as api:
        ask_openai(api, SOME | {"required": list(FIELDS)}, tools=tools)
    assert [(f["rule"], f["field"]) for f in found()] == [("loose-schema", "delegate_task")]


def test_a_declared_schema_is_judged_and_an_annotation_is_not(found):
    def work() -> dict[str, Any]:
        return {"n": 1}

    declared = {"optional": SOME | {"required": []}, "open": {"type": "object"}, "fine": SOME}
    for name, returns in (declared | {"annotated": None}).items():
        handspan.agent(name=name, returns=returns)(work)()
    assert [f["agent"] for f in found("--select", "loose-schema")] == ["optional", "open"]
