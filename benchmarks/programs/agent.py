"""The traced function of every program here."""

from collections.abc import Callable, Iterable
from typing import Any

from benchmarks.payloads import Call


def traced_by(decorate: Callable[[Any], Any]) -> Callable[[Iterable[Call]], None]:
    """A function that makes the given calls, one after another, through that decorator."""
    result = None

    def researcher(briefing: Any) -> Any:
        return result

    traced = decorate(researcher)

    def make(calls: Iterable[Call]) -> None:
        nonlocal result
        for call in calls:
            result = call.result
            traced(call.briefing)

    return make
