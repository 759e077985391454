"""What one export takes from the store, a few runs at a time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from handspan.analyzers.engine.strip_content import strip_finding
from handspan.conventions.outgoing import Outgoing, outgoing
from handspan.conventions.surroundings import StoredRun
from handspan.model.records import TOP_SENDER, Finding
from handspan.model.spans import (
    AGENT,
    CONVENTION,
    PARENT_ID,
    RECORD,
    REVIEW,
    RUN_NAME,
    SENDER,
    Span,
)
from handspan.payloads.privacy.strip_content import strip_attributes, without_folders
from handspan.store import RunSummary, Selection, Store

_RECORDS_PER_READ = 1000
_TOKENS_PER_READ = 2_000_000
_TEXT_COLUMNS = ("briefing", "result", "error")

Findings = dict[tuple[str, str], list[Finding]]


@dataclass(slots=True)
class Chosen:
    store: Store
    runs: Sequence[RunSummary]
    selection: Selection
    content: bool
    advance: Callable[[int, int], None]
    """Is told how many runs are done, and of how many."""
    taken: Counter[str] = field(default_factory=Counter)
    """So far: each `span` or `boundary`, each `finding`, and those with no row, as `unplaced`."""

    def spans(self) -> Iterator[Outgoing]:
        for run_ids, findings in self._reads():
            for run_id, spans in self.store.spans(run_ids):
                taken = self._narrowed(run_id, spans, findings)
                # Only of the spans taken, so that no text of one that was left out goes along.
                run = StoredRun(taken, content=self.content)
                for span in taken:
                    found = findings.get((run_id, span.span_id), [])
                    self.taken.update(span=1, finding=len(found))
                    yield outgoing(span, found, run.around(span), content=self.content)

    def boundaries(self) -> Iterator[tuple[dict[str, Any], list[Finding]]]:
        """Rows of the `boundaries` view, each with its findings."""
        for run_ids, findings in self._reads():
            for row in self.store.rows("boundaries", run_ids, self.selection.agent):
                if not self.content:
                    attributes = _unnamed(strip_attributes(row["attributes"]))
                    source = row["source"] and without_folders(row["source"])
                    row = row | dict.fromkeys(_TEXT_COLUMNS)
                    row |= {"attributes": attributes, "source": source}
                found = findings.pop((row["run_id"], row["boundary_id"]), [])
                self.taken.update(boundary=1, finding=len(found))
                yield row, found
            self.taken.update(unplaced=sum(map(len, findings.values())))

    def _reads(self) -> Iterator[tuple[list[str], Findings]]:
        run_ids: list[str] = []
        records = tokens = 0
        for done, run in enumerate(self.runs, start=1):
            run_ids.append(run.run_id)
            records += run.boundaries + run.model_calls
            tokens += run.result_tokens
            if records >= _RECORDS_PER_READ or tokens >= _TOKENS_PER_READ or done == len(self.runs):
                yield run_ids, self._findings(run_ids)
                self.advance(done, len(self.runs))
                run_ids, records, tokens = [], 0, 0

    def _findings(self, run_ids: list[str]) -> Findings:
        findings: Findings = defaultdict(list)
        for finding in filter(self.selection.covers, self.store.findings(run_ids)):
            shown = finding if self.content else strip_finding(finding, strict=False)
            findings[finding.run_id, finding.boundary_id].append(shown)
        return findings

    def _narrowed(self, run_id: str, spans: list[Span], findings: Findings) -> list[Span]:
        spans = [span for span in spans if span.attributes[RECORD] != REVIEW]
        # Only a name that a `handspan.run` block gave is known not to come from a prompt.
        if not self.content and not any(map(_is_a_run_block, spans)):
            spans = [_without_run_name(span) for span in spans]
        if (agent := self.selection.agent) is None:
            return spans
        ends = (AGENT, SENDER)
        owners: set[str | None] = {s.span_id for s in spans if agent in map(s.attributes.get, ends)}
        owners |= {None} if agent == TOP_SENDER else set()
        calls = (s for s in spans if s.attributes[RECORD] == "model_call")
        askers = {call.span_id for call in calls if call.attributes.get(PARENT_ID) in owners}
        return [
            span
            for span in spans
            if span.span_id in owners
            or span.parent_span_id in askers
            or (run_id, span.span_id) in findings
            or (record := span.attributes[RECORD]) == "run"
            or (record != "boundary" and span.attributes.get(PARENT_ID) in owners)
        ]


def _is_a_run_block(span: Span) -> bool:
    return span.attributes[RECORD] == "run" and CONVENTION not in span.attributes


def _unnamed(attributes: Any) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if name != RUN_NAME}


def _without_run_name(span: Span) -> Span:
    name = "invoke_workflow" if span.attributes[RECORD] == "run" else span.name
    return replace(span, name=name, attributes=_unnamed(span.attributes))
