"""The servers that take OTLP spans and answer queries about them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.kept import finished_boundaries, kept
from benchmarks.processes import handspan_serving


class Server(NamedTuple):
    title: str
    port: int
    pid: int
    count: Callable[[], int]
    """How many spans a query finds now."""
    holds_whole: Callable[[int], bool]
    """Whether it has that many, with their content."""


@contextmanager
def handspan(home: Path) -> Iterator[Server]:
    with handspan_serving(home) as (port, pid):
        yield Server(
            "handspan",
            port,
            pid,
            lambda: finished_boundaries(home),
            lambda count: kept(home).is_all_of(count),
        )


SERVERS = {"handspan": handspan}
