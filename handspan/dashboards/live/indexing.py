"""Bringing the index of runs up to date: what a run's entry holds, and its text to be found by."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from handspan.dashboards.live.opening_words import opening_words
from handspan.dashboards.text import ending_of
from handspan.model.records import Finding, Message, Payload
from handspan.model.spans import AGENT, RUN_LABEL, RUN_NAME, Span
from handspan.store import RunRecords, Store
from handspan.store.run_index import Entry, RunIndex
from handspan.store.terms import folded, terms_held

_RUNS_PER_READ = 2000
_TERMS_PER_WRITE = 300_000


class StillIndexingError(Exception):
    """More runs wait for the index than one page should hold the store for."""

    def __init__(self, waiting: int) -> None:
        super().__init__(waiting)
        self.waiting = waiting


def current_index(store: Store, most_runs: int | None = None) -> RunIndex:
    """The findings must be up to date. If over `most_runs` wait, it indexes those and raises."""
    index = store.index()
    waiting = index.waiting()
    now = waiting[:most_runs]
    for start in range(0, len(now), _RUNS_PER_READ):
        _index(store, index, now[start : start + _RUNS_PER_READ])
    if len(now) < len(waiting):
        raise StillIndexingError(len(waiting) - len(now))
    return index


def _index(store: Store, index: RunIndex, run_ids: list[str]) -> None:
    found: dict[str, list[Finding]] = {run_id: [] for run_id in run_ids}
    for finding in store.findings(run_ids):
        found[finding.run_id].append(finding)
    entries: dict[str, Entry] = {}
    terms = 0
    for run_id, spans in store.spans(run_ids):
        entries[run_id] = entry = _entry(run_id, spans, found.pop(run_id))
        if (terms := terms + len(entry.terms)) >= _TERMS_PER_WRITE:
            index.keep(list(entries), list(entries.values()))
            entries, terms = {}, 0
    # What is left in `found` has no span any more.
    index.keep([*entries, *found], list(entries.values()))


def _entry(run_id: str, spans: list[Span], found: Sequence[Finding]) -> Entry:
    def first(attribute: str) -> Any:
        values = (span.attributes.get(attribute) for span in spans)
        return next((str(value) for value in values if value is not None), None)

    records = RunRecords.of(run_id, spans)
    agents = sorted({name for b in records.boundaries for name in (b.sender, b.agent)})
    names = {*agents, *(finding.rule for finding in found)}
    names.update(boundary.error_type for boundary in records.boundaries if boundary.error_type)
    endings = Counter(map(ending_of, records.boundaries))
    severities = Counter(finding.severity for finding in found)
    name, label = first(RUN_NAME), first(RUN_LABEL)
    columns = {
        "run_id": run_id,
        "start_ns": spans[0].start_ns,
        "start_us": spans[0].start_ns // 1000,
        "name": name,
        "first_agent": first(AGENT),
        "label": label,
        "opening": opening_words(records),
        "folded_name": folded(name or ""),
        "folded_label": folded(label or ""),
        "names": folded("\n".join(sorted(names))),
        "agents": agents,
        "boundaries": len(records.boundaries),
        "result_tokens": sum(b.result.tokens for b in records.boundaries if b.result),
        "model_calls": len(records.model_calls),
        "failed": endings["error"],
        "unfinished": endings["unfinished"],
        "errors": severities["error"],
        "warnings": severities["warning"],
        "notes": severities["info"],
    }
    return Entry(columns, terms_held(filter(None, {name, label, *names, *_texts(records)})))


def _texts(run: RunRecords) -> Iterator[str | None]:
    payloads: list[Payload | None] = []
    for boundary in run.boundaries:
        yield boundary.error
        payloads += (boundary.briefing, boundary.result, *boundary.extras.values())
    for tool in run.tool_calls:
        yield tool.name
        payloads += (tool.arguments, tool.result)
    for call in run.model_calls:
        yield call.facts.get("error.type")
        said = (*(call.request or ()), *call.reply)
        payloads += (message.payload for message in said if isinstance(message, Message))
    for payload in filter(None, payloads):
        yield from (payload.text, payload.outline, payload.argument, *payload.fields)
