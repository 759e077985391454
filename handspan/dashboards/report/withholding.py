"""`--no-content`: records and findings without captured text, before any view can show it."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pydantic_core

from handspan.analyzers.baseline import fields_without_data, without_data
from handspan.analyzers.catalog import all_rules
from handspan.analyzers.economics.figures import Economics
from handspan.analyzers.grouping import Group
from handspan.model.contents import Contents
from handspan.model.outline import outline
from handspan.model.records import Boundary, Finding, Payload
from handspan.model.shape import embedded_json
from handspan.store import RunRecords

# A quoted number cannot be told from a count, and another package's rule may quote anything, so
# only messages known to hold names and figures alone are shown.
_NEVER_QUOTING = frozenset(
    {"context-dump", "empty-result", "excessive-fanout", "field-drift", "flooded-parent"}
    | {"growing-context", "loose-schema", "lost-handoff", "missing-output-format"}
    | {"needless-chain", "repeated-delegation", "shadowed-agent", "supervisor-executes"}
    | {"truncated-result", "unfiltered-history"}
)
_NAMING_HEADINGS = ("oversized-return", "oversized-briefing")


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
    return Group([_finding(finding) for finding in group.findings])


def _finding(finding: Finding) -> Finding:
    finding = replace(finding, value=None)
    field = finding.field or ""
    if (name := fields_without_data(field)) != field:
        message, fix = (text.replace(field, name) for text in (finding.message, finding.fix))
        finding = replace(finding, field=name, message=message, fix=fix)
    if finding.rule in _NEVER_QUOTING:
        return finding
    if finding.rule in _NAMING_HEADINGS:
        fix = finding.fix
        if finding.field:
            fix = fix.replace(f"shorten {finding.field},", "shorten its heaviest part,")
        message = finding.message.partition(" Heaviest: ")[0]
        return replace(finding, message=message, fix=fix, field=None)
    rule = all_rules().get(finding.rule)
    summary = rule.summary if rule else "The message is left out."
    if rule and rule.check.__module__.startswith("handspan.analyzers.rules."):
        field = f" Field: {finding.field}." if finding.field else ""
        return replace(finding, message=summary + field)
    return replace(finding, message=summary, fix=f"see `handspan explain {finding.rule}`.")
