"""What is done with one input, in the working folder. Only a `HandspanError` may refuse it."""

import functools
import io
import shutil
import zlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

import typer.main
from pydantic_core import from_json

from fuzz import mutation, seeds
from handspan.analyzers.engine.catalog import all_rules, check_rule_names
from handspan.analyzers.engine.checking import check_runs
from handspan.cli import baseline_file
from handspan.cli.app import app
from handspan.config import folder
from handspan.config.settings import Settings, read_settings
from handspan.conventions.assembly import assemble
from handspan.importers.branches import Conversation
from handspan.importers.formats import all_importers
from handspan.importers.job import ImportJob
from handspan.importers.layouts import groups
from handspan.model.errors import HandspanError
from handspan.model.spans import FOREIGN, RECORD, RUN_ID, Span
from handspan.payloads.privacy.to_span import to_span
from handspan.spool import spoolfile
from handspan.spool.validation import span_in
from handspan.store import RunRecords
from handspan.store.duck import database
from tests.engine import Engine
from tests.exporters.records import records

# Loaded now, while imports are instrumented.
all_rules()
all_importers()
# So that inputs of a few kilobytes reach the reader of long requests.
groups.LONG_CHARS = 2000
_PROGRAM = typer.main.get_command(app)
_STORE = Path(".handspan")


class Target(NamedTuple):
    read: Callable
    seeds: Callable
    mutate: Callable


def logs(data):
    """Importing, assembling and checking, with no database, which would take most of the time."""
    job = ImportJob(Settings(), lambda error: None, lambda done, total: None)
    runs, traces = defaultdict(dict), defaultdict(dict)
    for imported in job.run([_saved_log(data)]):
        is_chat = isinstance(imported, Conversation)
        for record in imported.records if is_chat else [imported]:
            span = _as_stored(record)
            if span.attributes[RECORD] == FOREIGN:
                traces[span.trace_id][span.span_id] = span
            else:
                runs[span.attributes.get(RUN_ID, span.trace_id)][span.span_id] = span
    for trace in traces.values():
        for span in map(_as_stored, assemble(list(trace.values()), [])):
            runs[span.attributes[RUN_ID]][span.span_id] = span
    _judge([RunRecords.of(run_id, spans.values()) for run_id, spans in runs.items()], Settings())


def commands(data):
    """The same inputs through a real store."""
    _empty_store()
    _run("import", str(_saved_log(data)))
    _read_store()


def spool(data):
    # A line that is refused at once is not worth a database.
    if not all(map(span_in, filter(bytes.strip, data.split(b"\n")))) and zlib.crc32(data) % 20:
        return
    _empty_store()
    (_STORE / folder.SPOOL / spoolfile.new_name()).write_bytes(data)
    _read_store()


def settings(data):
    Path("handspan.toml").write_bytes(data)
    read, _ = read_settings()
    with suppress(HandspanError):
        check_rule_names(read)
        _judge(_runs(), read)


def baselines(data):
    Path("baseline.json").write_bytes(data)
    with suppress(HandspanError):
        known = baseline_file.read(Path("baseline.json"))
        sifted = baseline_file.sift(known, [], _runs(), all_rules(), None)
        "".join(sifted.lines()).encode(errors="backslashreplace")


def _saved_log(data):
    session, _, subagent = data.partition(seeds.SUBAGENT)
    Path("log/subagents").mkdir(parents=True, exist_ok=True)
    Path("log/subagents/agent-a1.jsonl").write_bytes(subagent)
    Path("log.jsonl").write_bytes(session)
    return Path("log.jsonl")


def _as_stored(record):
    line = spoolfile.encode(record if isinstance(record, Span) else to_span(record))
    assert span_in(line)
    span = Span(**from_json(line, allow_inf_nan=False))
    assert 0 <= span.start_ns <= (span.end_ns or span.start_ns) < 2**63
    return span


def _judge(runs, under):
    failures = check_runs(runs, under, {}).failures
    assert not failures, failures


@functools.cache
def _runs():
    runs = defaultdict(list)
    for record in records(seed=1, runs=3):
        runs[record.run.run_id].append(to_span(record))
    return [RunRecords.of(*run) for run in runs.items()]


def _empty_store():
    if not Path("empty").exists():
        database.connect = Engine(Path("empty").absolute()).connect
    shutil.rmtree(_STORE, ignore_errors=True)
    shutil.copytree("empty", _STORE)


def _read_store():
    _run("check")
    _run("report", "-o", "report.md")
    _run("export", "--content", "-o", "export.pb")


def _run(*arguments):
    said = io.StringIO()
    with redirect_stdout(said), redirect_stderr(said), suppress(HandspanError):
        _PROGRAM.main(arguments, standalone_mode=False)
    assert "The other rules ran." not in said.getvalue(), said.getvalue()


TARGETS = {
    "logs": Target(logs, seeds.logs, mutation.of_log),
    "commands": Target(commands, seeds.logs, mutation.of_log),
    "spool": Target(spool, seeds.spools, mutation.of_json),
    "settings": Target(settings, seeds.settings, mutation.of_toml),
    "baseline": Target(baselines, seeds.baselines, mutation.of_json),
}
