"""What a boundary costs in ClickHouse: `python -m benchmarks.fleet`, after `make peers`.

The text is the messages of the real multi-agent logs in ../shared/data/who-and-when. Disk is
measured with each message stored once, and CPU on several passes over them in one batch.
"""

import json
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.config.settings import load_settings
from handspan.conventions.convert import read_span
from handspan.dashboards.live.indexing import current_index
from handspan.dashboards.metrics.totals import Labels, totals_of
from handspan.model.records import run_id_from, span_id_from
from handspan.model.spans import CONVENTION
from handspan.otlp.from_protobuf import spans_of_protobuf
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.store import open_store
from handspan.store.clickhouse.connection import connect
from handspan.store.run_index import Choice
from tests.servers import get_json
from tests.store.clickhouse import running

LOGS = Path(__file__).parents[2] / "shared" / "data" / "who-and-when"
RUN_BOUNDARIES = 10
PASSES = 4
SCANNED_ROWS = 1_000_000
DISK = """
SELECT table, sum(bytes_on_disk) FROM system.parts
WHERE active AND database = currentDatabase() GROUP BY table
"""
GROW = """
INSERT INTO internal_spans
SELECT * EXCEPT (number) REPLACE (
    lower(hex(MD5(concat(run_id, toString(number))))) AS run_id, '{}' AS attributes, '{}' AS content
) FROM internal_spans AS s CROSS JOIN numbers({copies:UInt32}) AS n
"""


def messages():
    logs = (json.loads(path.read_bytes()) for path in sorted(LOGS.rglob("*.json")))
    return list(dict.fromkeys(turn["content"] for log in logs for turn in log["history"]))


def request(texts, turn):
    """Runs of a lead and nine workers, as OTLP protobuf in the GenAI conventions."""
    body = ExportTraceServiceRequest()
    spans = body.resource_spans.add().scope_spans.add().spans
    for number, pair in enumerate(zip(texts[::2], texts[1::2], strict=False)):
        run, step = divmod(number, RUN_BOUNDARIES)
        trace, start = run_id_from(str(turn), str(run)), 1_790_000_000 * 10**9 + number * 10**9
        span = spans.add(
            trace_id=bytes.fromhex(trace),
            span_id=bytes.fromhex(span_id_from(trace, str(step))),
            parent_span_id=bytes.fromhex(span_id_from(trace, "0")) if step else b"",
            start_time_unix_nano=start,
            end_time_unix_nano=start + (10**8 if step else RUN_BOUNDARIES * 10**9),
        )
        attributes = {"operation.name": "invoke_agent", "agent.name": f"agent_{step}"}
        for side, role, text in zip(("input", "output"), ("user", "assistant"), pair, strict=True):
            said = [{"role": role, "parts": [{"type": "text", "content": text}]}]
            attributes[f"{side}.messages"] = json.dumps(said)
        for key, value in attributes.items():
            span.attributes.add(key=f"gen_ai.{key}").value.string_value = value
    return body.SerializeToString()


def received(bodies, settings):
    measurer = PayloadMeasurer.of(settings)
    return [read_span(wire, measurer, settings) for b in bodies for wire in spans_of_protobuf(b)]


@contextmanager
def timed(engine, step, boundaries):
    def clocks():
        return time.process_time(), get_json(f"http://127.0.0.1:{engine.port}/")

    before = clocks()
    yield
    ours, server = ((b - a) / boundaries * 1e6 for a, b in zip(before, clocks(), strict=True))
    print(f"  {step}: {ours:,.2f} µs of CPU for a boundary here, {server:,.2f} µs in the server")


def measure(engine, settings, texts):
    first, *more = (request(texts, turn) for turn in range(1 + PASSES))
    with open_store(settings, create=True) as store:
        count = store.add(received([first], settings)).new
        refresh_findings(store, settings)
        connection = connect(settings.server)
        for table in ("spans", "sightings", "findings"):
            connection.run(f"OPTIMIZE TABLE internal_{table} FINAL")
        sizes = {table: round(size / count) for table, size in sorted(connection.rows(DISK))}
        print(f"  bytes on disk for each of {count:,} boundaries: {sizes}")
        with timed(engine, "receive", count * PASSES):
            foreign_spans = received(more, settings)
        with timed(engine, "insert and assemble", count * PASSES):
            store.add(foreign_spans)
        with timed(engine, "check", count * PASSES):
            refresh_findings(store, settings)
        own = [
            replace(span, attributes={k: v for k, v in span.attributes.items() if k != CONVENTION})
            for _, spans in store.spans([run.run_id for run in store.runs()])
            for span in spans
        ]
    server = replace(settings.server, database=f"{settings.server.database}_own")
    with (
        open_store(replace(settings, server=server), create=True) as store,
        timed(engine, "insert handspan's own spans", len(own)),
    ):
        store.add(own)
    return server, len(own)


def measure_scans(engine, settings, held):
    connection = connect(settings.server)
    connection.run(GROW, copies=SCANNED_ROWS // held)
    connection.run("OPTIMIZE TABLE internal_spans FINAL")
    with open_store(settings) as store:
        count = store.counts()["boundaries"]
        print(f"Reading all of {count:,} stored boundaries")
        for step, read in {
            "the index of runs, once": lambda: current_index(store),
            "habits, before each check": store.result_types,
            "revision, at each poll of a page": store.revision,
            "a page of runs": lambda: store.index().page(Choice(), 50),
            "/metrics": lambda: totals_of(store, Labels()),
        }.items():
            with timed(engine, step, count):
                read()


def main():
    texts = messages()
    print(f"{2 * len(''.join(texts).encode()) // len(texts):,} bytes of text for a boundary")
    with TemporaryDirectory() as scratch, running(Path(scratch)) as engine:
        for capture in ("full", "structure"):
            print(f"capture={capture}")
            settings = load_settings(store=engine.url(capture), spool=scratch, capture=capture)
            # With no workers, so that all of the CPU is counted.
            server, held = measure(engine, replace(settings, check_workers=1), texts)
        measure_scans(engine, replace(settings, server=server), held)


if __name__ == "__main__":
    main()
