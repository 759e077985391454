"""What the worker does with a job: measure it, and give its span to the spool and the exporters."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from handspan.config.settings import Settings
from handspan.conventions.delivered import DeliveredSizes
from handspan.conventions.outgoing import outgoing
from handspan.conventions.surroundings import RecentSpans
from handspan.conventions.tool_calls import ToolCalls
from handspan.model.records import Boundary, ModelCall, Record, ToolCall
from handspan.model.spans import SERVICE, Span
from handspan.otlp.endpoint import service_name
from handspan.payloads.measure.measurer import Measured, PayloadMeasurer
from handspan.payloads.measure.serialized import serialize
from handspan.payloads.privacy.to_span import to_span
from handspan.spool import spoolfile
from handspan.tracer import background_threads, patches
from handspan.tracer.context import provider
from handspan.tracer.guard import is_interruption, pass_on_interruption, swallow
from handspan.tracer.pipeline import doctor_notes
from handspan.tracer.pipeline.job import Captured
from handspan.tracer.pipeline.live_checks import LiveChecker
from handspan.tracer.pipeline.measuring import enclosing_briefings, measure_ahead
from handspan.tracer.pipeline.spool_writer import Spool

if TYPE_CHECKING:
    from handspan.tracer.pipeline.job import Job
    from handspan.tracer.pipeline.otlp_sender import OtlpSender

_CHARS_PER_TOKEN = 4


class _Estimating(PayloadMeasurer):
    def count(self, text: str) -> int:
        return -(-len(text) // _CHARS_PER_TOKEN)

    def measure(self, value: Any, argument: str | None = None) -> Measured:
        read = serialize(value)
        measured = self._counted(self._uncounted(read, argument), self.count(read.text))
        return replace(measured, payload=replace(measured.payload, estimated=True))


def _provisional_lines(jobs: Iterable[Job], settings: Settings) -> Iterator[bytes]:
    """A provisional spool line for each finished boundary, with estimated token counts.

    The vocabulary takes much of a second to load, and a kill meanwhile would lose the first
    records. The store replaces each of these with the real one.
    """
    measurer = _Estimating.of(settings)
    for job in jobs:
        if isinstance(job, Captured) and job.end_ns:
            yield spoolfile.encode(to_span(job.record(measurer, settings)))


class Sinks:
    def __init__(self, settings: Settings, otlp: OtlpSender | None) -> None:
        self._settings = settings
        self._otlp = otlp
        self._measurer: PayloadMeasurer | None = None
        self._checker = LiveChecker(settings)
        self._tools = ToolCalls()
        self._delivered = DeliveredSizes()
        self._recent = RecentSpans(content=settings.export_content)
        self._service = service_name()
        self._lines: list[bytes] = []
        self._noted_patches = -1
        self.spool = Spool(settings.store, settings.server)

    def write_provisional(self, jobs: Iterable[Job]) -> None:
        with suppress(Exception):  # `take` meets the error again, and counts it.
            self.spool.write(list(_provisional_lines(jobs, self._settings)), is_provisional=True)

    def prepare(self, jobs: Iterable[object]) -> None:
        """Measures the next jobs' payloads in one batch, which is cheaper than one at a time."""
        try:
            self._measurer = self._measurer or PayloadMeasurer.of(self._settings)
            ended = [job for job in jobs if isinstance(job, Captured)]
            measure_ahead(ended, self._measurer, self._settings)
        except BaseException as error:  # `take` meets the error again, and loses only that job.
            pass_on_interruption(error)

    def take(self, job: Job, *, last: bool) -> None:
        """Turns a job into a span and spools it. Only with `last` is it exported too."""
        try:
            self._measurer = self._measurer or PayloadMeasurer.of(self._settings)
            record = job.record(self._measurer, self._settings)
            if isinstance(record, Boundary):
                record = self._delivered.follow(record)
            elif isinstance(record, ModelCall):
                for revised in self._delivered.settled_by(record):
                    self._spooled(revised, job)
            tools = self._tools_of(job, record) if last else []
            if isinstance(record, ToolCall) and tools:
                record = tools.pop()
            span = self._spooled(record, job)
            tool_spans = [self._spooled(tool, job) for tool in tools]
        except BaseException as error:  # A panic in a Rust extension is no Exception.
            swallow("record a boundary", error)
            self.spool.lose(1, "unwritable" if isinstance(error, OSError) else "fault")
            return
        if last and (job.live or (self._otlp and job.is_sampled)):
            try:
                self._export(job, record, span, self._measurer)
                for tool_span in tool_spans if job.is_sampled else ():
                    self._send(tool_span)
            except BaseException as error:
                swallow("export a span", error)

    def _tools_of(self, job: Job, record: Record) -> list[ToolCall]:
        for call_id in getattr(job, "calls_of_no_tool", ()):
            self._tools.pass_over(record.run.run_id, call_id)
        tools = self._tools.follow(record)
        if isinstance(record, Boundary) and record.parent_id is None:
            tools += self._tools.unanswered(record.run.run_id)
        return tools

    def _spooled(self, record: Record, job: Job) -> Span:
        span = to_span(record)
        if service := (job.live and provider.service_name()) or self._service:
            span = replace(span, attributes={**span.attributes, SERVICE: service})
        # Encode before looking up `_lines`: a traced call in a signal handler may replace that
        # list.
        line = spoolfile.encode(span)
        self._lines.append(line)
        return span

    def _send(self, span: Span) -> None:
        if self._otlp:
            self._otlp.send(outgoing(span, [], content=self._settings.export_content))

    def write(self) -> None:
        lines, self._lines = self._lines, []
        try:
            self.spool.write(lines)
        except BaseException as error:
            if is_interruption(error):
                # Put the lines back to retry. The store ignores any that arrive twice.
                self._lines[:0] = lines
            raise
        if lines and not self.spool.dropped:
            doctor_notes.tell(self._settings.store)
            if self._noted_patches != patches.changes:
                self._noted_patches = patches.changes
                doctor_notes.note_patches(self._settings.store)

    @property
    def unwritten(self) -> int:
        return len(self._lines)

    def _export(self, job: Job, record: Record, span: Span, measurer: PayloadMeasurer) -> None:
        findings = []
        if isinstance(job, Captured) and isinstance(record, Boundary) and job.is_sampled:
            findings = self._checker.findings(record, enclosing_briefings(job, measurer))
        around = self._recent.around(span)
        leaving = outgoing(span, findings, around, content=self._settings.export_content)
        if job.live:
            with background_threads.listed():
                provider.end_span(job.live, leaving)
        if (otlp := self._otlp) and job.is_sampled:
            is_sent_already = job.live and otlp.endpoint and provider.exports_to(otlp.endpoint)
            if not is_sent_already:
                otlp.send(leaving)
