"""The schemas in a request as span attributes, whole enough to be judged. Runs on the worker."""

from __future__ import annotations

import functools

from handspan.model import facts
from handspan.model.plain import Plain
from handspan.model.schema_text import schema_text
from handspan.tracer.snapshot import Snapshot, thaw


@functools.lru_cache(maxsize=32)
def schema_facts(taken: Snapshot, *, keep_text: bool) -> dict[str, str]:
    """`taken` is of the answer's schema and of the strict tools' schemas by name."""
    answer, tools = Plain(thaw(taken)).data
    known = {}
    if answer is not None:
        known[facts.SCHEMA] = schema_text(answer, keep_text=keep_text)
    if tools:
        known[facts.STRICT_TOOLS] = schema_text(tools, keep_text=keep_text, by_name=True)
    return known
