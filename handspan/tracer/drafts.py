"""Stand-ins for the first records of a process, which would otherwise wait for the vocabulary.

Loading it takes much of a second, so a kill then would lose them. A draft lacks only exact token
counts, and the real record replaces it in the store.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from handspan.model import spoolfile
from handspan.model.measure import Gauge, Measured
from handspan.model.settings import Settings
from handspan.model.spans import to_span
from handspan.model.spelled import spelled
from handspan.tracer.crossing import Crossing

_CHARS_PER_TOKEN = 4


class _Guessing(Gauge):
    def count(self, text: str) -> int:
        return -(-len(text) // _CHARS_PER_TOKEN)

    def measure(self, value: Any, argument: str | None = None) -> Measured:
        read = spelled(value)
        measured = self._measured(read, self.count(read.text), argument)
        return replace(measured, payload=replace(measured.payload, estimated=True))


def drafts_of(jobs: Iterable[object], settings: Settings) -> Iterator[bytes]:
    """A spool line for each finished boundary."""
    gauge = _Guessing.of(settings)
    for job in jobs:
        # Recording one of a flow moves the flow on, so it cannot be done twice.
        if isinstance(job, Crossing) and job.end_ns and not job.recorder.worker.flow:
            yield spoolfile.encode(to_span(job.record(gauge, settings)))
