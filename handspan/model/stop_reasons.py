"""The stop reasons that say a model's reply is not a whole answer, in each vendor's words."""

from typing import Literal

from handspan.model.records import TOKEN_LIMITS

EarlyStop = Literal["token-limit", "paused", "timed-out", "invalid", "filtered"]

_REASONS: dict[EarlyStop, tuple[str, ...]] = {
    "token-limit": TOKEN_LIMITS,
    "paused": ("pause_turn", "compaction", "continuation", "too_many_tool_calls", "max_messages"),
    "timed-out": ("server_timeout", "reasoning_deadline_exceeded"),
    "invalid": (
        *("schema_enforcement_failed", "malformed_function_call", "malformed_response"),
        *("unexpected_tool_call", "malformed_model_output", "malformed_tool_use"),
    ),
    "filtered": (
        *("refusal", "content_filter", "content-filter", "content_filtered", "safety", "spii"),
        *("recitation", "blocklist", "prohibited_content", "model_armor"),
    ),
}

EARLY_STOPS: dict[str | None, EarlyStop] = {
    reason: stop for stop, reasons in _REASONS.items() for reason in reasons
}
