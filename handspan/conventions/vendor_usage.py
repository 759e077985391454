"""A reply's usage, as the APIs of Anthropic and OpenAI and as LangChain write it."""

from __future__ import annotations

from typing import Any

from handspan.conventions.messages.dialects import Json, object_in, objects_in, string_in
from handspan.model.usage import Usage
from handspan.payloads import accessors

_ONE_HOUR = "ephemeral_1h_input_tokens"
_MOST_PASSES = 100


def count_in(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**53 else None


def anthropic_usage(usage: Json) -> Usage:
    """Reads the usage of a Messages reply, with the `iterations` that its own counts leave out."""
    passes = objects_in(usage.get("iterations"))[-_MOST_PASSES:]
    served_by = [each.get("model") for each in passes if each.get("type") == "fallback_message"]

    def is_extra(each: Json) -> bool:
        if each.get("type") in ("compaction", "advisor_message"):
            return True
        # A model that declined before a fallback answered is billed if it had begun to write.
        is_declined = bool(served_by) and each.get("model") not in (None, *served_by)
        return is_declined and bool(count_in(each.get("output_tokens")))

    extra = (
        (accessors.name(string_in(each.get("model"))), _anthropic_pass(each))
        for each in filter(is_extra, passes)
    )
    return _anthropic_pass(usage)._replace(extra=tuple(extra))


def _anthropic_pass(usage: Json) -> Usage:
    fresh = count_in(usage.get("input_tokens"))
    cached = count_in(usage.get("cache_read_input_tokens"))
    written = count_in(usage.get("cache_creation_input_tokens"))
    return Usage(
        None if fresh is None else fresh + (cached or 0) + (written or 0),
        count_in(usage.get("output_tokens")),
        cached,
        written,
        count_in(object_in(usage.get("cache_creation")).get(_ONE_HOUR)),
    )


def openai_usage(usage: Json, went_in: str, came_out: str) -> Usage:
    """Reads the usage of Chat Completions (`prompt`, `completion`) or of Responses.

    LiteLLM and OpenRouter give other vendors' cache writes in this form too.
    """
    taken = object_in(usage.get(f"{went_in}_tokens_details"))
    written = count_in(taken.get("cache_write_tokens"))
    return Usage(
        count_in(usage.get(f"{went_in}_tokens")),
        count_in(usage.get(f"{came_out}_tokens")),
        count_in(taken.get("cached_tokens")),
        count_in(taken.get("cache_creation_tokens")) if written is None else written,
        count_in(object_in(taken.get("cache_creation_token_details")).get(_ONE_HOUR)),
        count_in(taken.get("audio_tokens")),
        count_in(object_in(usage.get(f"{came_out}_tokens_details")).get("audio_tokens")),
    )


def langchain_counts(usage: Json) -> Json:
    """Returns LangChain's `usage_metadata` with its details brought up to one level."""
    written = object_in(usage.get("output_token_details"))
    return (
        usage | object_in(usage.get("input_token_details")) | {"output_audio": written.get("audio")}
    )


def langchain_usage(counts: Json) -> Usage:
    """Reads what `langchain_counts` gave."""
    names = ("input_tokens", "output_tokens", "cache_read", "cache_creation", _ONE_HOUR)
    taken, output, cached, written, for_an_hour = (count_in(counts.get(name)) for name in names)
    # Where it gives the writes by their lifetime, it sets their sum to 0.
    by_lifetime = (for_an_hour or 0) + (count_in(counts.get("ephemeral_5m_input_tokens")) or 0)
    heard, said = count_in(counts.get("audio")), count_in(counts.get("output_audio"))
    return Usage(taken, output, cached, by_lifetime or written, for_an_hour, heard, said)
