"""Measuring a briefing or result: tokens, shape and fields, and what of it may be kept."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from handspan.config import limits
from handspan.config.charset import well_formed
from handspan.config.folder import hash_key
from handspan.config.settings import DEFAULT_ENCODING, Settings
from handspan.model.records import Payload, Shape
from handspan.payloads.measure.plain import Items, Members
from handspan.payloads.measure.serialized import (
    NAME_CHARS,
    Serialized,
    Weights,
    compact_json,
    serialize,
)
from handspan.payloads.measure.shape import embedded_json, sections, shape_of, text_shape
from handspan.payloads.measure.tokens import BATCH_CHARS, count_each, count_tokens, is_estimated
from handspan.payloads.privacy.hashed_structure import outline, with_hashed_keys
from handspan.payloads.privacy.redaction import REDACTED, redact, redact_data
from handspan.payloads.search.contents import Contents

_WEIGHED_FROM_TOKENS = 100
_ERROR_CHARS = 2000
_SECTIONED_LINES = 100_000
_JSON_TYPES = {
    dict: "object",
    Members: "object",
    list: "array",
    Items: "array",
    str: "string",
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
}


@dataclass
class Measured:
    payload: Payload
    data: Any
    """The full value, before any cut or redaction. It must never be written anywhere or changed."""
    unseen: Collection[str]
    has_data: bool = True
    """False when `data` was freed, since nothing was going to read it."""

    @cached_property
    def contents(self) -> Contents:
        return Contents(self.data)


class _Uncounted(NamedTuple):
    """A value measured in all but its tokens."""

    read: Serialized
    argument: str | None
    is_json: bool
    is_none: bool
    shape: Shape
    stored: str
    cut: bool
    redacted: bool
    chars: int
    fields: tuple[str, ...]
    types: tuple[str, ...]
    heaviest: Sequence[tuple[str, int]]
    """With their share of `chars`."""


@dataclass(frozen=True, slots=True)
class PayloadMeasurer:
    """Measures payloads under one set of settings."""

    encoding: str = DEFAULT_ENCODING
    key: bytes | None = None
    """When set, no text is kept: only an outline, hashed with this key."""

    @classmethod
    def of(cls, settings: Settings) -> PayloadMeasurer:
        key = hash_key(settings.store) if settings.capture == "structure" else None
        return cls(settings.encoding, key)

    def count(self, text: str) -> int:
        return count_tokens(well_formed(text), self.encoding)

    def payload(self, value: Any) -> Payload:
        return self.measure(value).payload

    def message(self, text: str) -> str | None:
        """Returns an error's message redacted and cut, or None if no text is kept."""
        return None if self.key else redact(well_formed(text))[:_ERROR_CHARS]

    def measure(self, value: Any, argument: str | None = None) -> Measured:
        """Measures one value. A string is counted as it is, and anything else as compact JSON."""
        read = serialize(value)
        return self._counted(
            self._uncounted(read, argument), count_tokens(read.text, self.encoding)
        )

    def measure_some(
        self, values: Iterable[tuple[Any, str | None]], *, keep_data: bool = True
    ) -> list[Measured]:
        """As `measure` for each value and its argument's name, at less cost.

        To bound the memory, it stops after the value that takes the text past `BATCH_CHARS`.
        Without `keep_data`, each value is freed before the next is made, which spares the
        processor's cache and the garbage collector.
        """
        waiting, chars = [], 0
        for value, argument in values:
            waiting.append(self._uncounted(read := serialize(value), argument, keep_data))
            if (chars := chars + len(read.text)) > BATCH_CHARS:
                break
        counts = count_each([each.read.text for each in waiting], self.encoding)
        return list(map(self._counted, waiting, counts, repeat(keep_data)))

    def _uncounted(
        self, read: Serialized, argument: str | None, keep_data: bool = True
    ) -> _Uncounted:
        data, text, unseen, weights, partial, left_out = read
        is_json = not isinstance(data, str)
        if is_json:
            safe = opened = redact_data(data, text)
            kept = text if safe is data else compact_json(safe)
            shape = shape_of(data)
        else:
            safe = kept = redact(text)
            opened = embedded_json(safe)
            shape = "structured" if partial else _shape_of_text(text, safe, opened)
        if self.key:
            opened = with_hashed_keys(opened, self.key)
        if opened is not None:
            sizes = (weights if opened is data and weights else Weights.of(opened)).sizes
        else:
            sizes = _sections(safe) if shape == "sectioned" and not self.key else {}
        if self.key:
            named = {argument: safe} if argument else safe
            stored = compact_json(outline(named, self.key))
            cut = len(stored) > limits.KEPT_TEXT_BYTES
        else:
            stored, cut = _within_limit(kept)
        return _Uncounted(
            read if keep_data else Serialized(None, text, unseen, None, partial, left_out),
            argument,
            is_json,
            data is None,
            shape,
            stored,
            cut,
            kept != text,
            len(kept),
            tuple(islice(sizes, limits.LISTED_FIELDS)),
            _types(opened),
            _heaviest(sizes, len(kept)) if sizes else (),
        )

    def _counted(self, known: _Uncounted, count: int, has_data: bool = True) -> Measured:
        data, text, unseen, _, partial, left_out = known.read
        tokens = 0 if known.is_none else count + round(count * left_out)
        # A placeholder's count is never flagged as an estimate: `Payload.is_marker` relies on it.
        is_rough = is_estimated(self.encoding) and (known.is_json or not partial)
        payload = Payload(
            tokens=tokens,
            shape=known.shape,
            text=None if self.key else known.stored,
            outline=known.stored if self.key and not known.cut else None,
            is_json=known.is_json,
            argument=known.argument,
            fields=known.fields,
            types=known.types,
            heaviest=_shares(known.heaviest, tokens, known.chars),
            cut=known.cut,
            redacted=known.redacted,
            estimated=is_rough or left_out > 0 or len(text) > limits.MEASURED_CHARS,
            partial=partial,
        )
        whole = {known.argument: data} if known.argument and has_data else data
        return Measured(payload, whole, unseen, has_data)


def _shape_of_text(text: str, safe: str, opened: Any) -> Shape:
    if safe != text:
        return shape_of(text)
    return text_shape(text) if opened is None else shape_of(opened)


def _within_limit(text: str) -> tuple[str, bool]:
    if len(text) * 4 <= limits.KEPT_TEXT_BYTES:
        return text, False
    encoded = text.encode()
    if len(encoded) <= limits.KEPT_TEXT_BYTES:
        return text, False
    half = limits.KEPT_TEXT_BYTES // 2 - 40
    head, tail = (part.decode(errors="ignore") for part in (encoded[:half], encoded[-half:]))
    return f"{head}\n[... {len(encoded) - 2 * half:,} bytes cut ...]\n{tail}", True


def _types(data: Any) -> tuple[str, ...]:
    if not isinstance(data, dict) or len(data) > limits.LISTED_FIELDS:
        return ()
    typed = [
        f"{name[:NAME_CHARS]}:{'null' if value == REDACTED else _JSON_TYPES[type(value)]}"
        for name, value in data.items()
    ]
    return tuple(sorted(typed))


def _sections(text: str) -> dict[str, int]:
    """Each section's label, in order, with the characters that it holds."""
    sizes: dict[str, int] = {}
    if len(text) > _SECTIONED_LINES:
        text = "\n".join(text.split("\n", _SECTIONED_LINES)[:_SECTIONED_LINES])
    for label, body in sections(text):
        sizes[label[:NAME_CHARS]] = sizes.get(label[:NAME_CHARS], 0) + len(body)
    return sizes


def _heaviest(sizes: dict[str, int], chars: int) -> list[tuple[str, int]]:
    """Up to three parts, none inside another, with their characters."""
    heavy = [part for part in sizes.items() if part[1] * 10 >= chars]
    heavy.sort(key=itemgetter(1), reverse=True)
    del heavy[30:]
    chosen: list[tuple[str, int]] = []
    outer: tuple[str, ...] = ()
    for name, size in heavy:
        if name.startswith(outer):
            continue
        inside = f"{name}."
        # A wrapper whose weight is mostly one inner field is named by that field.
        for other, part in heavy:
            if part * 3 >= size * 2 and other.startswith(inside):
                break
        else:
            chosen.append((name, size))
            outer += (inside,)
    return chosen[:3]


def _shares(
    parts: Sequence[tuple[str, int]], tokens: int, chars: int
) -> tuple[tuple[str, int], ...]:
    """Tokens are shared out by length, not recounted."""
    if tokens < _WEIGHED_FROM_TOKENS or not parts:
        return ()
    return tuple([(name, min(round(tokens * size / chars), tokens)) for name, size in parts])
