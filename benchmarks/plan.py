"""What one run of the benchmark was asked for."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Plan:
    folder: Path
    """For stores, files and each program's home."""
    quick: bool = False
    only: tuple[str, ...] = ()
    """The contenders to run, or none for all of them."""
    asked_size: int | None = None
    asked_rounds: int | None = None

    def size(self, *, full: int, quick: int) -> int:
        return self.asked_size or (quick if self.quick else full)

    def rounds(self, *, full: int, quick: int = 1) -> int:
        return self.asked_rounds or (quick if self.quick else full)

    def includes(self, contender: str) -> bool:
        return not self.only or contender in self.only


class UnsoundError(Exception):
    """A contender did not do the whole job, so its figure would mean nothing."""


def verify(holds: object, otherwise: str) -> None:
    if not holds:
        raise UnsoundError(otherwise)
