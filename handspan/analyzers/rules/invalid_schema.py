"""A strict schema breaks its vendor's subset of JSON Schema.

## What it finds

A request through the `openai` or `anthropic` client whose strict answer format or strict tool has
something that the vendor documents as refused, or that its API is known to refuse. The schema is
judged as it was sent, after the SDK has rewritten it. The request counts whether or not it failed.

| Vendor | Refuses |
|---|---|
| Both | An object without `"additionalProperties": false`; a `$ref` to a URL; `oneOf`, `not`, `if`, `uniqueItems`, `contains`, `propertyNames`, `minProperties`, `maxProperties`; a lookaround in a `pattern`; a string's `format` other than `date-time`, `time`, `date`, `duration`, `email`, `hostname`, `ipv4`, `ipv6`, `uuid` and, for Anthropic only, `uri`. |
| OpenAI | A field that is not in `required`, or the reverse; a root that is no object, or is `anyOf`; a field with no type; an array with no `items`; a keyword beside `$ref`; `allOf` of several schemas, `then`, `else`, `dependentRequired`, `dependentSchemas`; over 10 levels, 5,000 fields or 1,000 enum values; over 120,000 characters of names and choices, or 15,000 in one enum of over 250 values. |
| Anthropic | Recursion; bounds on numbers and lengths; `maxItems`, `prefixItems`, and `minItems` above 1; a word boundary or backreference in a `pattern`; objects or lists in an enum; `anyOf` beside `type`; an `allOf` of several schemas whose types conflict, or one of which has `$ref`, `anyOf` or `allOf`; in one request, over 24 optional fields, 16 fields with a union type or 20 strict tools. |

Another maker's model behind one of these clients is not judged. Nor is a request that the
vendor's own host accepted. Anthropic's legacy `output_format` request field gives a note.
With `capture = "structure"` choices are blank, so their characters are not counted.

## Why it hurts

The API answers 400. A mock in the tests accepts the request, so it first fails in production; and
code that then falls back to a plain request hands on text that no schema holds.

## The fix

| Where | Fix |
|---|---|
| `openai` | Pass a Pydantic model to `parse`, which closes each object and requires each field. It leaves the types as they are: use `str` for `HttpUrl` and `Path`, `list[...]` for a set or tuple, a list of entries for a `dict`, and a real type for `Any`. |
| `anthropic` | Pass a model to `messages.parse`, or the schema through `transform_schema`. Neither mends recursion or an `allOf`. |
| OpenAI Agents SDK | Give `output_type` no `dict` field: use a list of entries. Choose its other types as for `openai`. |
| A schema written by hand | `handspan contract AGENT --format openai`, or `anthropic`, writes a valid one. |
"""  # noqa: E501

from collections.abc import Iterator

from handspan.analyzers.engine.rule import Rule
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.validation.request_schemas import place_of, refusals, source_of, vendor_of
from handspan.analyzers.validation.strict_mode import VENDOR_NAMES
from handspan.model import attributes as attr
from handspan.model.records import Finding, ModelCall


def check(run: RunView) -> Iterator[Finding]:
    said: set[tuple[str, str]] = set()
    for call in run.model_calls:
        finding = _finding(call, run)
        # An agent sends its schemas again at each turn of its loop.
        if finding and (key := (finding.boundary_id, finding.message)) not in said:
            said.add(key)
            yield finding


def _finding(call: ModelCall, run: RunView) -> Finding | None:
    refused = refusals(call)
    is_legacy = call.facts.get(attr.FORMAT_FIELD) == "output_format"
    if not (refused or is_legacy) or (vendor := vendor_of(call)) is None:
        return None
    place = place_of(call, run)
    source = source_of(call, place)
    if not refused:
        message = "The request asks for its format in the legacy field output_format."
        fix = "send it as output_config.format."
        return RULE.finding(place, message, fix, severity="info", source=source)
    part, breach = refused[0]
    message = f"{VENDOR_NAMES[vendor]}'s strict mode refuses {part}: {breach.what}."
    if others := [b.what if p == part else f"in {p}, {b.what}" for p, b in refused[1:]]:
        more = f"; and {len(others) - 2:,} more" if others[2:] else ""
        message += f" Also: {'; '.join(others[:2])}{more}."
    return RULE.finding(place, message, breach.fix, source=source)


RULE = Rule("invalid-schema", "error", check)
