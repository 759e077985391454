"""What earlier checks of a long run worked out, so that one more hop does not cost them all.

Rules see the whole run each time. But much of their work concerns one boundary and what went
before it, and stays true while spans are only added after it. That is kept in a cache file for
each run, as ids, numbers and digests, and never text. Losing the file only costs time.
"""

from __future__ import annotations

import hashlib
import math
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, TypeVar

from pydantic_core import from_json, to_json

from handspan.config import folder
from handspan.model.run_records import RunRecords

T = TypeVar("T")

_SPANS, _TOKENS = 32, 50_000
"""A run with fewer of either is checked too quickly for a file to pay."""
_FILES = 200


def digest_of(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=12).hexdigest()


def is_long(run: RunRecords) -> bool:
    if len(run.boundaries) + len(run.model_calls) < _SPANS:
        return False
    sides = (side for b in run.boundaries for side in (b.briefing, b.result) if side)
    read = sum(call.input_tokens or 0 for call in run.model_calls)
    return read + sum(side.tokens for side in sides) >= _TOKENS


class Settled:
    def __init__(self, store: Path, rules: str, run: RunRecords) -> None:
        """`rules` changes whenever the same spans could give other results."""
        self._path = store / folder.CACHE / digest_of((run.run_id, rules))
        records = chain(run.boundaries, run.model_calls, run.tool_calls)
        self._spans: list[list[Any]] = sorted([r.start_ns, _digest_of_record(r)] for r in records)
        self._known: dict[str, list[Any]] = {}
        self._used: dict[str, list[Any]] = {}
        self._changed_at = -math.inf
        with suppress(OSError, ValueError, TypeError):
            spans, known = from_json(self._path.read_bytes())
            pairs = zip_longest(spans, self._spans, fillvalue=[math.inf])
            changes = (min(old[0], new[0]) for old, new in pairs if old != new)
            self._changed_at, self._known = next(changes, math.inf), dict(known)

    def get(self, key: str, until: int, work_out: Callable[[], T]) -> T:
        """`work_out` may read only spans that start no later than `until`."""
        if key not in self._used:
            entry = self._known.get(key)
            is_good = entry is not None and entry[0] == until < self._changed_at
            self._used[key] = entry if entry and is_good else [until, work_out()]
        value: T = self._used[key][1]
        return value

    def save(self) -> None:
        cache = self._path.parent
        with suppress(OSError):
            cache.mkdir(mode=0o700, exist_ok=True)
            (cache / ".gitignore").write_text("*\n")
            handle, draft = tempfile.mkstemp(dir=cache)
            with os.fdopen(handle, "wb") as file:
                file.write(to_json([self._spans, self._used]))
            Path(draft).replace(self._path)
            for old in sorted(cache.iterdir(), key=os.path.getmtime)[:-_FILES]:
                old.unlink()


def _digest_of_record(record: object) -> str:
    """SHA-1, for its speed: this tells of a change, and guards nothing."""
    return hashlib.sha1(to_json(record, fallback=repr), usedforsecurity=False).hexdigest()
