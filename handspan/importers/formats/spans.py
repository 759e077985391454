"""Files of spans: OTLP, console output, flat lists, and the exports of tracing backends."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from pathlib import Path

from handspan.conventions.convert import read_spans
from handspan.conventions.wire import Rejected, WireSpan
from handspan.importers.importer import Context, Imported, NoLogError
from handspan.importers.logfile import LogFile
from handspan.importers.parse_errors import REPAIR
from handspan.importers.spans.envelopes import holds_spans, is_other_signal, spans_in
from handspan.importers.spans.langsmith import with_runs_joined
from handspan.model.errors import HandspanError


class SpanImporter:
    reads = (
        "spans (OTLP, Jaeger, Tempo, Zipkin, Langfuse, LangSmith, Phoenix, "
        "the Python SDK's console output, flat lists)"
    )

    def is_companion(self, path: Path) -> bool:
        return False

    def detect(self, log: LogFile) -> bool:
        return any(holds_spans(each.value) or is_other_signal(each.value) for each in log.head)

    def read(self, log: LogFile, context: Context) -> Iterator[Imported]:
        kept = rejected = 0
        first = ""
        only_other_signals = True
        waiting: deque[tuple[str, int, WireSpan | Rejected]] = deque()

        def arrivals() -> Iterator[WireSpan | Rejected]:
            nonlocal only_other_signals
            for document in with_runs_joined(log.documents()):
                only_other_signals = only_other_signals and is_other_signal(document.value)
                place = log.place(document, "span")
                for number, found in enumerate(spans_in(document.value, {}), 1):
                    waiting.append((place, number, found))
                    yield found

        try:
            for span in read_spans(
                arrivals(), context.measurer, context.settings, context.histories
            ):
                place, number, found = waiting.popleft()
                if isinstance(span, ValueError):
                    span = Rejected(str(span).rstrip("."))
                if isinstance(span, Exception):
                    raise span
                if isinstance(span, Rejected):
                    rejected += 1
                    first = first or f"{place} {number:,}: {span.reason}"
                else:
                    assert isinstance(found, WireSpan)
                    context.traces.note(log.path, found, span)
                    kept += 1
                    yield span
        finally:
            if rejected:
                context.report(_rejection(first, rejected - 1, kept))
        if only_other_signals and not kept and not log.damage(imported=False):
            raise NoLogError(
                f"{log.shown} holds OpenTelemetry logs or metrics, and no span.",
                "Export the traces pipeline, and import that.",
            )


def _rejection(first: str, others: int, kept: int) -> HandspanError:
    more = f" {others:,} more {'was' if others == 1 else 'were'} rejected." if others else ""
    spans = "1 span was" if kept == 1 else f"{kept:,} spans were"
    return HandspanError(f"{first}.{more}", f"{spans} imported. {REPAIR}")


IMPORTER = SpanImporter
