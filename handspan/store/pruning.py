"""Choosing what `handspan prune` removes, from a store of any kind."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple, Protocol

from handspan.model.errors import HandspanError

_TRIALS = 4
_FULL_ENOUGH = 0.9


class Holding(NamedTuple):
    """A run, or a trace of another tracer's spans that has not added up to one."""

    id: str
    is_run: bool
    latest_ns: int
    boundaries: int
    weight: int
    """Its bytes before compression."""


class Pruner(Protocol):
    def holdings(self) -> list[Holding]:
        """By their latest record, oldest first."""

    def size(self) -> int:
        """The database's bytes on disk."""

    def size_without(self, gone: Sequence[Holding]) -> int:
        """What `size` would be. It may take as long as removing them does."""

    def remove(self, gone: Sequence[Holding]) -> None:
        """With their findings and sightings. Of the store, only `size` may be used afterwards."""


@dataclass(frozen=True, slots=True)
class Pruned:
    gone: list[Holding]
    runs_left: int
    bytes_before: int
    bytes_after: int | None
    """Unknown after a dry run."""


def prune(
    pruner: Pruner,
    *,
    among: Collection[str] | None,
    before: datetime | None,
    most_bytes: int | None,
    dry_run: bool,
) -> Pruned:
    """Of the runs `among`, or of all, removes what is past either limit; with neither, all."""
    held, size = pruner.holdings(), pruner.size()
    chosen = [each for each in held if among is None or (each.is_run and each.id in among)]
    if before is not None:
        count = sum(each.latest_ns < before.timestamp() * 1e9 for each in chosen)
    else:
        count = len(chosen) if most_bytes is None else 0
    is_too_large = most_bytes is not None and size > most_bytes
    if most_bytes is not None and is_too_large:
        count = _fewest_to_fit(held, chosen, count, most_bytes, pruner.size_without)
    gone = chosen[:count]
    # With nothing to remove, a file that is too large still sheds its unused room.
    if not dry_run and (gone or is_too_large):
        pruner.remove(gone)
    left = sum(each.is_run for each in held) - sum(each.is_run for each in gone)
    return Pruned(gone, left, size, None if dry_run else pruner.size())


def _fewest_to_fit(
    held: list[Holding],
    chosen: list[Holding],
    least: int,
    most_bytes: int,
    size_without: Callable[[Sequence[Holding]], int],
) -> int:
    """How many of `chosen` must go. Compression varies, so guesses by weight are tried out."""
    few, too_large = least, size_without(chosen[:least])
    if too_large <= most_bytes:
        return least
    enough, fitting = len(chosen), size_without(chosen)
    if fitting > most_bytes:
        what = "an empty store takes" if len(chosen) == len(held) else "the other runs take"
        raise HandspanError(
            f"the store cannot shrink to {size_text(most_bytes)}: {what} {size_text(fitting)}.",
            "Nothing was removed. Give a larger --max-size.",
        )
    weights = [0, *accumulate(each.weight for each in chosen)]
    trials = 0
    while enough - few > 1 and fitting < most_bytes * _FULL_ENOUGH:
        aim = most_bytes * (1 + _FULL_ENOUGH) / 2
        share = (too_large - aim) / (too_large - fitting) if trials < _TRIALS else 0.5
        shed = weights[few] + share * (weights[enough] - weights[few])
        guess = next((n for n in range(few + 1, enough) if weights[n] >= shed), enough - 1)
        if (size := size_without(chosen[:guess])) <= most_bytes:
            enough, fitting = guess, size
        else:
            few, too_large = guess, size
        trials += 1
    return enough


def size_text(size: int) -> str:
    """`512 B`, `1.5 MB`."""
    for unit, worth in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= worth:
            return f"{size / worth:,.1f} {unit}"
    return f"{size} B"
