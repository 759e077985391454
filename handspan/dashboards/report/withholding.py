"""`--no-content`: records and findings without captured text, before any view can show it."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pydantic_core

from handspan.analyzers.economics.figures import Economics
from handspan.analyzers.textless import textless_finding
from handspan.model.contents import Contents
from handspan.model.outline import outline
from handspan.model.records import Boundary, Payload
from handspan.model.shape import embedded_json
from handspan.model.textless import without_data
from handspan.store import RunRecords
from handspan.store.faults import Group


def textless_runs(runs: Iterable[RunRecords]) -> Iterator[RunRecords]:
    """The records as `capture="structure"` would have kept them."""
    key = secrets.token_bytes(32)
    for run in runs:
        boundaries = [_boundary(boundary, key) for boundary in run.boundaries]
        calls = [replace(call, run=replace(call.run, name=None)) for call in run.model_calls]
        yield RunRecords(run.run_id, boundaries, calls)


def _boundary(boundary: Boundary, key: bytes) -> Boundary:
    return replace(
        boundary,
        # An imported run may be named after its first prompt.
        run=replace(boundary.run, name=None),
        briefing=boundary.briefing and _payload(boundary.briefing, key),
        result=boundary.result and _payload(boundary.result, key),
        extras={name: _payload(extra, key) for name, extra in boundary.extras.items()},
        error=None,
    )


def _payload(payload: Payload, key: bytes) -> Payload:
    if payload.text is not None and (contents := Contents.of(payload)):
        hashed = pydantic_core.to_json(outline(_named(contents.data), key)).decode()
        payload = replace(payload, text=None, outline=hashed)
    # The headings of a text are part of that text.
    if payload.shape != "structured":
        return replace(payload, fields=(), heaviest=())
    names = tuple(dict.fromkeys(map(without_data, payload.fields)))
    heaviest = tuple((without_data(name), tokens) for name, tokens in payload.heaviest)
    return replace(payload, fields=names, heaviest=heaviest)


def _named(data: Any) -> Any:
    """Without the keys that read as values, such as an address or a sentence."""
    if isinstance(data, str):
        data = embedded_json(data) or data
    if isinstance(data, dict):
        return {without_data(name): _named(value) for name, value in data.items()}
    return [_named(item) for item in data] if isinstance(data, list) else data


def unnamed(economics: Economics) -> Economics:
    return replace(economics, runs=tuple(replace(run, name=None) for run in economics.runs))


def textless(group: Group) -> Group:
    return replace(group, worst=textless_finding(group.worst))
