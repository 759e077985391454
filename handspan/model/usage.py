"""The tokens that a model call is billed for, of each kind that has its own price."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from handspan.model import attributes as attr
from handspan.model.records import ModelCall

_PARTS = {
    "cache_write": attr.CACHE_WRITE_TOKENS,
    "cache_write_1h": attr.CACHE_WRITE_1H_TOKENS,
    "input_audio": attr.INPUT_AUDIO_TOKENS,
    "output_audio": attr.OUTPUT_AUDIO_TOKENS,
}
_OF_EXTRAS = {
    kind: f"{attr.EXTRA_USAGE}.{kind}_tokens"
    for kind in ("input", "output", "cached", "cache_write", "cache_write_1h")
}
_EXTRA_MODELS = f"{attr.EXTRA_USAGE}.models"
_LARGEST_COUNT = 2**53


class Usage(NamedTuple):
    """The counts of one pass of a model over a request. None is unknown."""

    input: int | None = None
    """All input: what was read from a cache, what was written to one, and audio."""
    output: int | None = None
    cached: int | None = None
    cache_write: int | None = None
    cache_write_1h: int | None = None
    """The part of `cache_write` that is kept for an hour."""
    input_audio: int | None = None
    output_audio: int | None = None
    extra: tuple[tuple[str, Usage], ...] = ()
    """Further passes that the server made and bills, such as a compaction, each after its model.

    The model is "" where it is the call's own. The counts above leave these passes out.
    """

    @classmethod
    def of(cls, call: ModelCall) -> Usage:
        """Returns a call's usage, undoing `totals` and `facts`."""
        usage = cls(call.input_tokens, call.output_tokens, call.cached_tokens)
        return usage.with_facts(call.facts)._with_extra(-1)

    def with_facts(self, facts: Mapping[str, Any]) -> Usage:
        """Returns it with the other counts that `facts` has. Anyone may have written those."""
        parts: dict[str, Any] = {
            kind: _count(facts[name]) for kind, name in _PARTS.items() if name in facts
        }
        if _EXTRA_MODELS in facts:
            lists = [facts.get(name) for name in (_EXTRA_MODELS, *_OF_EXTRAS.values())]
            rows = zip(*(v if isinstance(v, list | tuple) else () for v in lists), strict=False)
            parts["extra"] = tuple(
                (str(model), Usage._make((*map(_count, counts), None, None, ())))
                for model, *counts in rows
            )
        return self._replace(**parts) if parts else self

    def totals(self) -> dict[str, Any]:
        """Returns the counts of a `ModelCall`, which are those of all passes together."""
        whole = self._with_extra(1)
        return {
            "input_tokens": whole.input,
            "output_tokens": whole.output,
            "cached_tokens": whole.cached,
        }

    def facts(self) -> dict[str, Any]:
        """Returns the attributes that hold the other counts."""
        facts: dict[str, Any] = {
            name: count for kind, name in _PARTS.items() if (count := getattr(self, kind))
        }
        if self.cache_write is not None:
            facts[attr.CACHE_WRITE_TOKENS] = self.cache_write
        if self.extra:
            facts[_EXTRA_MODELS] = tuple(model for model, _ in self.extra)
            for kind, name in _OF_EXTRAS.items():
                facts[name] = tuple(getattr(usage, kind) or 0 for _, usage in self.extra)
        return facts

    def _with_extra(self, sign: int) -> Usage:
        if not self.extra:
            return self
        summed: dict[str, Any] = {}
        for kind in ("input", "output", "cached"):
            more = sum(getattr(usage, kind) or 0 for _, usage in self.extra)
            if (own := getattr(self, kind)) is not None:
                summed[kind] = own + sign * more
            elif kind == "cached" and more and sign > 0:
                summed[kind] = more
        return self._replace(**summed)


def _count(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and 0 <= value < _LARGEST_COUNT else None
