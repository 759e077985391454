"""What a model call asked for, of which vendor, and where a finding about it stands."""

from __future__ import annotations

import functools
import re
from typing import Any

import pydantic_core

from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.validation.strict_mode import Refusal, Vendor, breaches, request_breaches
from handspan.model import attributes as attr
from handspan.model.records import TOP_SENDER, Boundary, ModelCall

_HOSTS: dict[Vendor, str] = {"openai": "api.openai.com", "anthropic": "api.anthropic.com"}
_MODELS: dict[Vendor, re.Pattern[str]] = {
    "openai": re.compile(r"(?:ft:)?(?:gpt-(?!oss)|chatgpt|codex|o\d)"),
    "anthropic": re.compile(r"(?:\w+\.){0,2}claude"),
}
_NAMED_MODEL = re.compile(
    r"[/:]|gpt|claude|llama|gemini|gemma|[mx]i[sx]tral|stral|qwen|deepseek|grok|phi-?\d|command"
    r"|kimi|glm|minimax|sonar|nova|granite|local"
)
_LOOPBACK = (None, "localhost", "127.0.0.1", "::1")


def vendor_of(call: ModelCall) -> Vendor | None:
    """Whose rules the call falls under. Many other servers speak to these two clients."""
    vendor = next(
        (name for name in _HOSTS if name == call.facts.get(attr.CLIENT, call.provider)), None
    )
    host, model = call.facts.get(attr.SERVER), (call.model or "").lower()
    if vendor is None or host == _HOSTS[vendor] or _MODELS[vendor].match(model):
        return vendor
    # A stand-in for the vendor in a test, unless the model is known to be someone else's.
    return vendor if host in _LOOPBACK and not _NAMED_MODEL.search(model) else None


def refusals(call: ModelCall) -> tuple[tuple[str, Refusal], ...]:
    """Each thing that the vendor refuses in the call, after the name of the part that has it."""
    answer = call.facts.get(attr.SCHEMA) if call.facts.get(attr.STRICT) else None
    tools = call.facts.get(attr.STRICT_TOOLS)
    if not (answer or tools) or (vendor := vendor_of(call)) is None:
        return ()
    if call.facts.get(attr.SERVER) == _HOSTS[vendor] and call.facts.get(attr.STATUS) == "ok":
        return ()  # The vendor accepted it, whatever its documentation says.
    return _refusals(vendor, str(answer or ""), str(tools or ""))


@functools.lru_cache(maxsize=256)
def _refusals(vendor: Vendor, answer: str, tools: str) -> tuple[tuple[str, Refusal], ...]:
    schemas = {f"the strict tool {name}": schema for name, schema in parsed(tools).items()}
    together = request_breaches(vendor, [parsed(answer), *schemas.values()], len(schemas))
    schemas = {"the answer's schema": parsed(answer)} | schemas
    found = [(part, breach) for part, s in schemas.items() for breach in breaches(vendor, s)]
    return (*found, *(("the request", breach) for breach in together))


def parsed(text: Any) -> dict[str, Any]:
    """Empty unless it is a whole JSON object: an exporter may have cut the attribute."""
    try:
        data = pydantic_core.from_json(text) if isinstance(text, str) else None
    except ValueError:
        return {}
    return data if isinstance(data, dict) else {}


def place_of(call: ModelCall, run: RunView) -> Boundary:
    """The call's boundary or, for a lone call, a stand-in that has the call's own id."""
    return run.by_id.get(call.boundary_id or "") or Boundary(
        run=call.run,
        span_id=call.span_id,
        start_ns=call.start_ns,
        kind="call",
        sender=TOP_SENDER,
        agent=call.model or "model",
        status="ok",
    )


def source_of(call: ModelCall, place: Boundary) -> str | None:
    source: str | None = call.facts.get(attr.CALLER)
    return source or place.source
