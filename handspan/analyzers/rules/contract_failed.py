"""A result does not meet its schema.

## What it finds

- A result that breaks the schema of `returns`, or of the return annotation. Text that is JSON is
  checked as that JSON. An instance of the declared class is taken at its word.
- A framework's structured output that was invalid, or whose retries ran out.
- A run that had a schema and ended in success with no value.

## Why it hurts

The next agent, or the code after it, expects fields that are not there. Where the run still
counts as a success, the failure shows up later, as a `None`.

## The fix

| Where | Fix |
|---|---|
| A decorated agent | Validate the model's text into the declared type. |
| `openai`, `anthropic` | Send the schema: use `parse`, or a strict `json_schema` format. |
| OpenAI Agents SDK | Keep `output_type` strict and small; the SDK does not retry. |
| Claude Agent SDK | Treat `structured_output is None` as a failure, and simplify the schema. |
"""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from handspan.analyzers.asked import place_of, source_of
from handspan.analyzers.rule import Rule, quoted
from handspan.analyzers.run import RunView
from handspan.model import facts
from handspan.model.records import TOP_SENDER, Boundary, Finding
from handspan.model.shape import embedded_json

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

_FAILURES = {
    "invalid": (
        "{agent}'s output did not meet its schema",
        "make the schema strict and small, and name its fields in {agent}'s instructions.",
    ),
    "retries-exhausted": (
        "{agent}'s structured output was invalid at every try, and the retries ran out",
        "simplify the schema, or make sure that {agent} can know each required field.",
    ),
    "no-value": (
        "{agent} had a schema and ended in success with no structured output",
        "treat a missing structured output as a failure, and ask {agent} for it by name.",
    ),
}
_ERRORS_READ, _FIELDS_TOLD = 50, 3
# JSON has no way to write these numbers, so they are recorded as text.
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def check(run: RunView) -> Iterator[Finding]:
    yield from _of_sessions(run)
    for boundary in run.boundaries:
        if (failure := boundary.facts.get(facts.CONTRACT_FAILURE)) in _FAILURES:
            message, fix = (text.format(agent=boundary.agent) for text in _FAILURES[failure])
            field, how = (failure != "no-value" and _breach(run, boundary)) or (None, "")
            yield RULE.finding(boundary, f"{message}{how and ': '}{how}.", fix, field=field)
        elif boundary.status == "ok" and (breach := _breach(run, boundary)):
            yield RULE.finding(
                boundary,
                f"{boundary.agent}'s result breaks its schema: {breach[1]}.",
                f"have {boundary.agent} validate its result against the schema, and retry or fail.",
                field=breach[0],
            )


def _of_sessions(run: RunView) -> Iterator[Finding]:
    """An imported session is no boundary, so its own failure stands on its last model call."""
    for call in run.model_calls:
        if (failure := call.facts.get(facts.CONTRACT_FAILURE)) in _FAILURES:
            message, fix = (text.format(agent=TOP_SENDER) for text in _FAILURES[failure])
            place = place_of(call, run)
            yield RULE.finding(
                place, f"{message}.", fix, agent=TOP_SENDER, source=source_of(call, place)
            )


def _breach(run: RunView, boundary: Boundary) -> tuple[str | None, str] | None:
    """The fields at fault, and a clause that says how."""
    schema, result = run.contract(boundary).returns, boundary.result
    if not schema or result is None or result.text is None or boundary.facts.get(facts.TYPED):
        return None
    if result.cut or result.partial or result.redacted or not (validator := _validator(schema)):
        return None
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    value: Any = json.loads(result.text) if result.is_json else result.text
    try:
        if validator.is_valid(value):
            return None
        if isinstance(value, str) and (opened := embedded_json(value)) is not None:
            value = opened
        found = (e for e in validator.iter_errors(value) if e.instance not in _NOT_FINITE)
        errors = [best_match([error]) or error for error in islice(found, _ERRORS_READ)]
    except (Unresolvable, RecursionError):
        return None  # It refers to nothing but itself, or elsewhere, and nothing is fetched.
    broken = dict(pair for error in errors for pair in _described(error))
    if not broken:
        return None
    # Every broken field is named, so that a baseline notices when one more breaks.
    names = sorted(broken)
    more = f"; and {len(names) - _FIELDS_TOLD:,} more" if names[_FIELDS_TOLD:] else ""
    clause = "; ".join(broken[name] for name in names[:_FIELDS_TOLD]) + more
    return ", ".join(filter(None, names)) or None, clause


@functools.lru_cache(maxsize=256)
def _validator(schema: str) -> Validator | None:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry

    parsed = json.loads(schema)
    if not isinstance(parsed.get("$schema", ""), str):
        return None
    kind = validator_for(parsed, default=Draft202012Validator)
    try:
        kind.check_schema(parsed)
    except SchemaError:
        return None
    return kind(parsed, registry=Registry())


def _described(error: ValidationError) -> list[tuple[str, str]]:
    path = [part for part in error.absolute_path if isinstance(part, str)]
    expected: Any = error.validator_value
    if str(error.validator) == "required":
        found: Any = error.instance
        missing = (".".join([*path, name]) for name in expected if name not in found)
        return [(name, f"{name} is missing") for name in missing]
    name = ".".join(path)
    wanted = (
        f"of type {expected}" if str(error.validator) == "type" else f"allowed by {error.validator}"
    )
    return [(name, f"{name or 'it'} is {quoted(error.instance)}, which is not {wanted}")]


RULE = Rule("contract-failed", "error", check, yields_to=("dropped-field", "truncated-result"))
