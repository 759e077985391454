"""Writing what an import reads, a batch at a time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from handspan.cli.import_resumed import ResumedRuns
from handspan.config.settings import Settings
from handspan.conventions.foreign_span import foreign_span_in, stored
from handspan.importers.branches import Branches, Conversation
from handspan.importers.importer import Imported
from handspan.model.records import Boundary, Message, ModelCall, Payload, Record, ToolCall
from handspan.model.spans import FOREIGN, RECORD, RUN_ID, RUN_LABEL, Span
from handspan.store import BATCH_BYTES, Loaded, Store, open_store
from handspan.store.batches import weight_of

_RUN_ID = re.compile(r"[0-9a-f]+")
# ClickHouse refuses a query of over 256 KiB.
_IDS_PER_QUERY = 6000
_LABELS = "SELECT run_id, label FROM runs WHERE run_id IN ({})"
_WITH_HANDOVER = "SELECT DISTINCT run_id FROM boundaries WHERE kind <> 'entry' AND run_id IN ({})"
_BYTES_BESIDES_TEXT = 1000


def labels_of(store: Store, run_ids: Iterable[str]) -> dict[str, str]:
    rows = (row for ids in _lists(run_ids) for row in store.select(_LABELS.format(ids)).rows)
    return {run_id: label for run_id, label in rows if label}


def with_handover(store: Store, run_ids: Iterable[str]) -> set[str]:
    """Those of the runs that have a boundary other than an entry."""
    return {
        row[0] for ids in _lists(run_ids) for row in store.select(_WITH_HANDOVER.format(ids)).rows
    }


def _lists(run_ids: Iterable[str]) -> list[str]:
    quoted = [f"'{run_id}'" for run_id in set(run_ids) if _RUN_ID.fullmatch(run_id)]
    return [
        ",".join(quoted[at : at + _IDS_PER_QUERY]) for at in range(0, len(quoted), _IDS_PER_QUERY)
    ]


@dataclass(slots=True)
class Batches:
    """Gathers records and spans, and holds the store only while it writes them.

    `runs`, `boundaries` and `model_calls` count the records; spans are counted by `Outcome`.
    """

    settings: Settings
    loaded: Loaded = field(default_factory=Loaded)
    runs: set[str] = field(default_factory=set)
    boundaries: int = 0
    model_calls: int = 0
    limit: int | None = None
    _resumed: ResumedRuns = field(default_factory=ResumedRuns)
    _pending: list[Record | Conversation] = field(default_factory=list)
    _spans: list[Span] = field(default_factory=list)
    _bytes: int = 0

    def add(self, imported: Imported) -> None:
        if isinstance(imported, Span):
            self._spans.append(imported)
            self._bytes += weight_of(imported)
        else:
            self._pending.append(imported)
            records = imported.records if isinstance(imported, Conversation) else [imported]
            self._bytes += sum(map(_weight, records))
        if self._bytes >= (self.limit or BATCH_BYTES):
            self.write()

    def write(self) -> None:
        with open_store(self.settings, create=True) as store:
            records = self._labelled(self._resumed.placed(self._placed(store), store), store)
            self.loaded += store.add([*records, *self._labelled_spans(store)])
        boundaries = sum(isinstance(record, Boundary) for record in records)
        self.boundaries += boundaries
        self.model_calls += sum(isinstance(record, ModelCall) for record in records)
        self.runs.update(record.run.run_id for record in records)
        self._pending, self._spans, self._bytes = [], [], 0

    def _placed(self, store: Store) -> list[Record]:
        branches = Branches(lambda ids: {run.run_id: run.boundaries for run in store.records(ids)})
        branches.look_up([each.run_id for each in self._pending if isinstance(each, Conversation)])
        return [
            record
            for each in self._pending
            for record in (branches.place(each) if isinstance(each, Conversation) else [each])
        ]

    def _labelled(self, records: list[Record], store: Store) -> list[Record]:
        """Without a new label, a run that is imported again keeps the one that it has."""
        kept = {} if self.settings.label else labels_of(store, (r.run.run_id for r in records))
        return [
            replace(record, run=replace(record.run, label=label))
            if (label := self.settings.label or kept.get(record.run.run_id))
            else record
            for record in records
        ]

    def _labelled_spans(self, store: Store) -> list[Span]:
        kept = {} if self.settings.label or not self._spans else self._kept_labels(store)
        return [
            _with_label(span, label)
            if (label := self.settings.label or kept.get(_group(span)))
            else span
            for span in self._spans
        ]

    def _kept_labels(self, store: Store) -> dict[str, str]:
        """By `_group`, the stored label, unless the spans bring that label themselves."""
        known = store.runs_of_traces(list({span.trace_id for span in self._spans}))
        run_ids = {trace_id: min(runs)[0] for trace_id, runs in known.items()}
        named = {span.attributes.get(RUN_ID) for span in self._spans if span.trace_id in known}
        run_ids |= {run_id: run_id for run_id in named if run_id}
        labels = labels_of(store, run_ids.values())
        kept = {group: labels[run_id] for group, run_id in run_ids.items() if run_id in labels}
        for span in self._spans:
            if (group := _group(span)) in kept and _label(span) == kept[group]:
                del kept[group]
        return kept


def _group(span: Span) -> str:
    """Its run where the span names one. Otherwise only the store knows the run of its trace."""
    return str(span.attributes.get(RUN_ID) or span.trace_id)


def _label(span: Span) -> str | None:
    if span.attributes[RECORD] == FOREIGN:
        return foreign_span_in(span).run_label
    return span.attributes.get(RUN_LABEL)


def _with_label(span: Span, label: str) -> Span:
    if span.attributes[RECORD] != FOREIGN:
        return replace(span, attributes={**span.attributes, RUN_LABEL: label})
    attributes, _ = stored(replace(foreign_span_in(span), run_label=label))
    return replace(span, attributes=attributes)


def _weight(record: Record) -> int:
    payloads: Sequence[Payload | None] = ()
    if isinstance(record, Boundary):
        payloads = record.briefing, record.result
    elif isinstance(record, ToolCall):
        payloads = record.arguments, record.result
    elif isinstance(record, ModelCall):
        said = (*(record.request or ()), *record.reply)
        payloads = [entry.payload for entry in said if isinstance(entry, Message)]
    return _BYTES_BESIDES_TEXT + sum(len(p.text or p.outline or "") for p in payloads if p)
