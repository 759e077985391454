"""The parts of JSON Schema that each vendor's strict mode refuses.

Only what a vendor documents as refused, or what its API is known to answer with a 400, is here.
What is merely undocumented passes. A schema is judged as it was sent, after an SDK's rewriting.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

Vendor = Literal["openai", "anthropic"]
Schema = dict[str, Any]

VENDOR_NAMES: dict[Vendor, str] = {"openai": "OpenAI", "anthropic": "Anthropic"}
OPENAI_LEVELS, OPENAI_PROPERTIES, OPENAI_CHOICES = 10, 5000, 1000
OPENAI_CHARACTERS, OPENAI_LONG_ENUM, OPENAI_LONG_ENUM_CHARACTERS = 120_000, 250, 15_000
ANTHROPIC_OPTIONAL, ANTHROPIC_UNIONS, ANTHROPIC_TOOLS = 24, 16, 20

_REFUSED_BY_BOTH = (
    *("oneOf", "not", "if", "uniqueItems", "contains"),
    *("propertyNames", "minProperties", "maxProperties"),
)
_REFUSED: dict[Vendor, tuple[str, ...]] = {
    "openai": (*_REFUSED_BY_BOTH, "then", "else", "dependentRequired", "dependentSchemas"),
    "anthropic": (
        *_REFUSED_BY_BOTH,
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
        *("minLength", "maxLength", "maxItems", "prefixItems"),
    ),
}
_TUPLE_FIX = "give the array one schema in items; in Pydantic, make a tuple a list or a model."
_KEYWORD_FIXES = {
    "oneOf": "use anyOf; in Pydantic, a union with no discriminator.",
    "uniqueItems": "drop uniqueItems, and check it in code; in Pydantic, make a set a list.",
    "prefixItems": _TUPLE_FIX,
}
_FORMATS_OF_BOTH = (
    *("date-time", "time", "date", "duration"),
    *("email", "hostname", "ipv4", "ipv6", "uuid"),
)
_FORMATS: dict[Vendor, tuple[str, ...]] = {
    "openai": _FORMATS_OF_BOTH,
    "anthropic": (*_FORMATS_OF_BOTH, "uri"),
}
# The unnamed branches pass over escapes and character classes, in which these marks are plain text.
_PATTERN_PART = re.compile(
    r"(?P<lookaround>\(\?<?[=!])|(?P<word_boundary>\\[bB])|(?P<backreference>\\[1-9]|\\k<|\(\?P=)"
    r"|\\.|\[(?:\\.|[^\]\\])*+",
    re.DOTALL,
)
_REFUSED_IN_PATTERNS: dict[Vendor, tuple[str, ...]] = {
    "openai": ("lookaround",),
    "anthropic": ("lookaround", "word_boundary", "backreference"),
}
_GIVES_A_TYPE = ("type", "$ref", "anyOf", "oneOf", "allOf", "not", "enum", "const", "properties")


class Refusal(NamedTuple):
    what: str
    """A clause, such as "the root leaves note out of required"."""
    fix: str


class _Part(NamedTuple):
    path: str
    schema: Schema
    level: int
    """How many objects enclose it."""


def breaches(vendor: Vendor, schema: Any) -> list[Refusal]:
    """What the vendor refuses in one strict schema."""
    if not isinstance(schema, dict):
        return []
    parts = list(_parts(schema))
    own = _openai(schema, parts) if vendor == "openai" else _anthropic(schema, parts)
    return [*(breach for part in parts for breach in _either(vendor, part)), *own]


def request_breaches(
    vendor: Vendor, schemas: Iterable[Any], strict_tools: int = 0
) -> list[Refusal]:
    """The limits that hold for all the strict schemas of one request together."""
    if vendor != "anthropic":
        return []
    objects = [part.schema for s in schemas if isinstance(s, dict) for part in _parts(s)]
    optional = sum(len(optional_in(schema)) for schema in objects)
    unions = sum(_is_union(field) for s in objects for field in properties_of(s).values())
    return [
        *_over(optional, ANTHROPIC_OPTIONAL, "optional fields", "make more fields required."),
        *_over(unions, ANTHROPIC_UNIONS, "fields with a union type", "give more fields one type."),
        *_over(strict_tools, ANTHROPIC_TOOLS, "strict tools", "offer fewer strict tools at once."),
    ]


def properties_of(schema: Schema) -> Schema:
    properties = schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def optional_in(schema: Schema) -> list[str]:
    required = {name for name in _list(schema, "required") if isinstance(name, str)}
    return [name for name in properties_of(schema) if name not in required]


def has_type(schema: Schema, name: str) -> bool:
    return schema.get("type") == name or name in _list(schema, "type")


def referred_to(schema: Schema, root: Schema) -> Schema | None:
    """What its `$ref` names, if that is inside `root`."""
    reference = schema.get("$ref")
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    target: Any = root
    for step in reference.split("/")[1:]:
        name = step.replace("~1", "/").replace("~0", "~")
        target = target.get(name) if isinstance(target, dict) else None
    return target if isinstance(target, dict) else None


def _list(schema: Schema, keyword: str) -> list[Any]:
    value = schema.get(keyword)
    return value if isinstance(value, list) else []


def _is_union(schema: Any) -> bool:
    return isinstance(schema, dict) and ("anyOf" in schema or len(_list(schema, "type")) > 1)


def _inner(part: _Part, root: Schema) -> Iterator[_Part]:
    path, schema, level = part
    inner = [
        (f"{path}.{name}" if path else name, field, level + 1)
        for name, field in properties_of(schema).items()
    ]
    inner += [(f"{path}[]", schema.get("items"), level), (path, referred_to(schema, root), level)]
    inner += [(path, s, level) for word in ("anyOf", "allOf", "oneOf") for s in _list(schema, word)]
    return (_Part(*each) for each in inner if isinstance(each[1], dict))


def _parts(root: Schema) -> Iterator[_Part]:
    """Each schema that the root reaches, once, the outermost first."""
    pending, seen = [_Part("", root, 0)], {id(root)}
    for part in pending:
        yield part
        for inner in _inner(part, root):
            if id(inner.schema) not in seen:
                seen.add(id(inner.schema))
                pending.append(inner)


def _is_recursive(root: Schema, parts: list[_Part]) -> bool:
    """Whether the references have a cycle, by Kahn's topological sort."""
    inner = {id(p.schema): [id(each.schema) for each in _inner(p, root)] for p in parts}
    pointers = dict.fromkeys(inner, 0)
    for target in (target for targets in inner.values() for target in targets):
        pointers[target] += 1
    free = [key for key, count in pointers.items() if not count]
    for key in free:
        for target in inner[key]:
            pointers[target] -= 1
            if not pointers[target]:
                free.append(target)
    return len(free) < len(inner)


def _over(count: int, limit: int, things: str, fix: str) -> Iterator[Refusal]:
    if count > limit:
        yield Refusal(f"it has {count:,} {things}, and the limit is {limit:,}", fix)


def _either(vendor: Vendor, part: _Part) -> Iterator[Refusal]:
    schema, where = part.schema, part.path or "the root"
    if has_type(schema, "object") and schema.get("additionalProperties") is not False:
        yield Refusal(
            f"{where} does not set additionalProperties to false",
            'set "additionalProperties": false on every object; make a map a list of entries.',
        )
    for keyword in _REFUSED[vendor]:
        if keyword in schema:
            fix = _KEYWORD_FIXES.get(keyword, f"drop {keyword}, and check it in code.")
            yield Refusal(f"{where} uses {keyword}", fix)
    if str(schema.get("$ref")).startswith(("http://", "https://")):
        yield Refusal(f"{where} refers to another document", "copy that schema into $defs.")
    if has_type(schema, "string"):
        yield from _string(vendor, schema, where)


def _string(vendor: Vendor, schema: Schema, where: str) -> Iterator[Refusal]:
    named, pattern = schema.get("format"), schema.get("pattern")
    if isinstance(named, str) and named not in _FORMATS[vendor]:
        yield Refusal(
            f"{where} has the format {named[:40]}",
            "drop the format, and check it in code; in Pydantic, make the field a str.",
        )
    if isinstance(pattern, str):
        used = {found.lastgroup for found in _PATTERN_PART.finditer(pattern)}
        for feature in _REFUSED_IN_PATTERNS[vendor]:
            if feature in used:
                yield Refusal(
                    f"{where} has a {feature.replace('_', ' ')} in its pattern",
                    "write the pattern without it, or check it in code.",
                )


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (" and more" if names[3:] else "")


def _characters(values: Iterable[Any]) -> int:
    return sum(len(value) for value in values if isinstance(value, str))


def _openai(root: Schema, parts: list[_Part]) -> Iterator[Refusal]:
    if "anyOf" in root or ("type" in root and not has_type(root, "object")):
        yield Refusal("the root is not a single object", "wrap it in an object with one field.")
    for part in parts:
        yield from _openai_part(part)
    levels = max((p.level + 1 for p in parts if properties_of(p.schema)), default=0)
    # Whether the root is a level is not documented, so it is not counted.
    yield from _over(levels - 1, OPENAI_LEVELS, "levels of objects below the root", "flatten it.")
    fields = sum(len(properties_of(part.schema)) for part in parts)
    yield from _over(fields, OPENAI_PROPERTIES, "fields", "ask for less in one answer.")
    choices = sum(len(_list(part.schema, "enum")) for part in parts)
    yield from _over(choices, OPENAI_CHOICES, "enum values", "use a string, and check it in code.")
    characters = sum(_characters(_names_and_choices(part.schema)) for part in parts)
    things = "characters of names and choices"
    yield from _over(characters, OPENAI_CHARACTERS, things, "shorten them, or ask for less.")


def _openai_part(part: _Part) -> Iterator[Refusal]:
    schema, where = part.schema, part.path or "the root"
    if optional := optional_in(schema):
        yield Refusal(
            f"{where} leaves {_some(optional)} out of required",
            "list every field in required, and let an optional one be null.",
        )
    required = (name for name in _list(schema, "required") if isinstance(name, str))
    if (fields := properties_of(schema)) and (extra := [n for n in required if n not in fields]):
        yield Refusal(
            f"{where} requires {_some(extra)}, which its properties lack",
            "list the same names in required as in properties.",
        )
    if len(_list(schema, "allOf")) > 1:
        yield Refusal(f"{where} uses allOf", "merge its parts into one schema.")
    if has_type(schema, "array") and "items" not in schema:
        yield Refusal(f"{where} is an array with no items", _TUPLE_FIX)
    if part.path and not any(keyword in schema for keyword in _GIVES_A_TYPE):
        yield Refusal(f"{where} has no type", "give it one; in Pydantic, replace Any.")
    if part.path and "$ref" in schema and (beside := [word for word in schema if word != "$ref"]):
        yield Refusal(f"{where} has {_some(beside)} beside $ref", "let the $ref stand alone.")
    choices = _list(schema, "enum")
    if len(choices) > OPENAI_LONG_ENUM and _characters(choices) > OPENAI_LONG_ENUM_CHARACTERS:
        yield Refusal(
            f"{where} has {_characters(choices):,} characters in an enum of over "
            f"{OPENAI_LONG_ENUM} values, and the limit is {OPENAI_LONG_ENUM_CHARACTERS:,}",
            "shorten the values, or use a string and check it in code.",
        )


def _names_and_choices(schema: Schema) -> Iterator[Any]:
    for keyword in ("properties", "$defs", "definitions"):
        if isinstance(by_name := schema.get(keyword), dict):
            yield from by_name
    yield from _list(schema, "enum")
    yield schema.get("const")


def _anthropic(root: Schema, parts: list[_Part]) -> Iterator[Refusal]:
    if _is_recursive(root, parts):
        yield Refusal("it is recursive", "use a flat list whose items name their parent.")
    for path, schema, _ in parts:
        where = path or "the root"
        if schema.get("minItems", 0) not in (0, 1):
            yield Refusal(f"{where} has a minItems above 1", "drop it, and check it in code.")
        if any(isinstance(choice, dict | list) for choice in _list(schema, "enum")):
            yield Refusal(f"{where} has an object or list in its enum", "use plain values.")
        if "anyOf" in schema and ("type" in schema or "properties" in schema):
            yield Refusal(f"{where} has anyOf beside type or properties", "move those into anyOf.")
        if len(joined := [each for each in _list(schema, "allOf") if isinstance(each, dict)]) > 1:
            if any(word in each for each in joined for word in ("$ref", "anyOf", "allOf")):
                what = f"{where} has $ref, anyOf or allOf in an allOf of several schemas"
                yield Refusal(what, "merge its parts into one schema.")
            elif _types_conflict(joined):
                yield Refusal(f"{where} has an allOf whose types conflict", "keep one type.")


def _types_conflict(schemas: list[Schema]) -> bool:
    """Whether no value has the type of them all. An integer is a number too."""
    typed = [schema for schema in schemas if "type" in schema]
    return not any(
        all(any(has_type(schema, name) for name in names.split()) for schema in typed)
        for names in ("object", "array", "string", "integer number", "boolean", "null")
    )
