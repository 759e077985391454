"""A model call's figures, under whichever names a convention gives them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

from handspan.conventions.content.values import first_of, parsed
from handspan.conventions.foreign_span import ForeignSpan
from handspan.conventions.prices import amount
from handspan.conventions.servers import server_facts
from handspan.model import attributes as attr
from handspan.model.usage import Usage
from handspan.payloads import accessors

_LONGEST_REASON = 40
_REASON = re.compile(r'"(?:finish_reason|stop_reason|incomplete_details": ?\{"reason)": ?"(\w+)"')
_ONE_HOUR = re.compile(r'"ephemeral_1h_input_tokens": ?(\d{1,12})')


class UsageNames(NamedTuple):
    """For each figure, the names to try in turn."""

    model: tuple[str, ...] = ()
    provider: tuple[str, ...] = ()
    input: tuple[str, ...] = ()
    output: tuple[str, ...] = ()
    cached: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    reason: tuple[str, ...] = ()
    asked: tuple[str, ...] = ()
    """The model in the request, where `model` is the one in the reply."""
    written_5m: tuple[str, ...] = ()
    written_1h: tuple[str, ...] = ()
    input_audio: tuple[str, ...] = ()
    output_audio: tuple[str, ...] = ()
    server: tuple[str, ...] = ()
    """A host or a URL."""
    cost: tuple[str, ...] = ()

    def read(
        self, given: Mapping[str, Any], foreign: ForeignSpan, response: Any = None
    ) -> ForeignSpan:
        """Fills in what `foreign` lacks. `response` is the JSON text of the provider's reply."""
        if foreign.role == "agent" and given.keys().isdisjoint(chain(*self)):
            return foreign
        foreign.model = foreign.model or accessors.name(first_of(given, *self.model)) or None
        foreign.provider = (
            foreign.provider or accessors.name(first_of(given, *self.provider)) or None
        )
        foreign.stop_reason = foreign.stop_reason or stop_reason(first_of(given, *self.reason))
        if foreign.input_tokens is None and foreign.output_tokens is None:
            self._read_counts(given, foreign, response)
        if (asked := first_of(given, *self.asked)) and asked != foreign.model:
            foreign.facts[attr.ASKED_MODEL] = accessors.name(asked)
        if foreign.role == "model" and (server := first_of(given, *self.server)):
            foreign.facts |= server_facts(server, given.get(attr.SERVER_PORT))
        if cost := amount(parsed(first_of(given, *self.cost))):
            foreign.facts[attr.REPORTED_COST] = cost
        return foreign

    def _read_counts(self, given: Mapping[str, Any], foreign: ForeignSpan, response: Any) -> None:
        def count(names: tuple[str, ...]) -> int | None:
            return accessors.count(first_of(given, *names)) if names else None

        taken, written, for_an_hour = count(self.input), count(self.written), count(self.written_1h)
        # Some give the writes only by their lifetime.
        if (by_lifetime := (for_an_hour or 0) + (count(self.written_5m) or 0)) > (written or 0):
            written = by_lifetime
        if (
            for_an_hour is None
            and written
            and (hit := _ONE_HOUR.search(accessors.string(response)))
        ):
            for_an_hour = int(hit[1])
        foreign.output_tokens, foreign.cached_tokens = count(self.output), count(self.cached)
        foreign.cache_write_tokens = written
        # Input should include the cached part. One that is smaller than it plainly does not.
        cached = (foreign.cached_tokens or 0) + (written or 0)
        foreign.input_tokens = taken + cached if taken is not None and taken < cached else taken
        heard, said = count(self.input_audio), count(self.output_audio)
        if for_an_hour or heard or said:
            parts = Usage(cache_write_1h=for_an_hour, input_audio=heard, output_audio=said)
            foreign.facts |= parts.facts()


def stop_reason(value: Any) -> str | None:
    """Returns a stop reason as one lower-case word.

    It reads forms such as `["length"]`, its JSON text, and `FinishReason.MAX_TOKENS`.
    """
    reason = next(iter(accessors.texts(parsed(value))), "").rpartition(".")[2].lower()
    return (
        accessors.name(reason) if 0 < len(reason) <= _LONGEST_REASON and " " not in reason else None
    )


def reason_in(response: Any) -> str | None:
    """The stop reason in the JSON text of a provider's whole response, found without parsing it."""
    found = _REASON.search(accessors.string(response))
    return stop_reason(found[1]) if found else None
