"""A command that is killed while it ingests or migrates, and many processes at one store."""

import itertools
import os
import signal
from contextlib import ExitStack
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection

from handspan.config import folder
from handspan.store import Loaded, ingest, open_store
from handspan.store.duck import migrate
from tests.failures.programs import SPOOL, STORE, app, ending, started, tasks
from tests.promises.stores import ARCHIVES, unpack
from tests.store import samples
from tests.store.samples import line, spool


def kill_an_ingest(when, owner, step, nth=1):
    """Ingests in a child, which gets SIGKILL just before or after its nth call of that function."""
    if not (child := os.fork()):
        real, calls = getattr(owner, step), itertools.count(1)

        def fatal(*arguments, **options):
            if next(calls) < nth:
                return real(*arguments, **options)
            if when == "after":
                real(*arguments, **options)
            return os.kill(os.getpid(), signal.SIGKILL)

        try:
            setattr(owner, step, fatal)
            samples.ingest(STORE)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def test_an_ingest_may_be_killed_at_any_step_again_and_again(monkeypatch):
    for first in (1, 11, 21):
        spool(STORE, b"".join(map(line, range(first, first + 10))) + b"torn")
    monkeypatch.setattr(ingest, "BATCH_BYTES", len(line(1)) * 12)

    kill_an_ingest("after", duckdb, "connect")  # The database is half made.
    kill_an_ingest("after", Connection, "commit", len(migrate.MIGRATIONS))
    kill_an_ingest("after", Connection, "register")  # A batch is half staged.
    kill_an_ingest("before", Connection, "commit")
    kill_an_ingest("after", Connection, "commit")
    kill_an_ingest("before", Connection, "commit", 2)
    kill_an_ingest("after", Connection, "commit")
    assert len(list(SPOOL.glob("*.jsonl"))) == 3  # All is kept, and no file is deleted yet.
    kill_an_ingest("after", Path, "unlink", 2)
    kill_an_ingest("before", Connection, "close")

    with open_store(STORE) as store:
        rows = store.select("SELECT boundary_id FROM boundaries ORDER BY 1").rows
        assert (store.ingested, store.counts()["damaged_lines"]) == (Loaded(), 3)
    assert rows == [(f"{number:016x}",) for number in range(1, 31)]
    assert sorted(path.name for path in STORE.rglob("*")) == [
        ".gitignore",
        folder.DATABASE,
        "spool",
    ]


def test_a_store_of_the_first_format_outlives_a_kill_in_each_migration():
    pinned = unpack(ARCHIVES[0])["boundaries"]
    for _ in migrate.MIGRATIONS[1:]:
        kill_an_ingest("before", Connection, "commit")  # All of it has run, and none is committed.
        kill_an_ingest("after", Connection, "commit")  # It is committed, but only to the log.
    with open_store(STORE) as store:
        versions = store.select("SELECT version FROM internal.migrations ORDER BY 1").rows
        rows = store.select("SELECT boundary_id, briefing, result FROM boundaries").rows
    assert versions == [(number + 1,) for number in range(len(migrate.MIGRATIONS))]
    assert sorted(rows) == sorted((r["boundary_id"], r["briefing"], r["result"]) for r in pinned)


WRITERS = """
import toktok; toktok.batch_count([""], "cl100k_base")
from handspan.tracer.pipeline import sinks, spool_writer  # Loaded once, for all eight.
spool_writer._ROTATE_BYTES = 20_000
spool_writer.IngestProcess.start = lambda self: None  # The readers are what is tested.
for writer in range(8):
    if not os.fork():
        for n in range(100):
            worker(writer * 100 + n); time.sleep(0.01)
        break
else:
    sys.exit(any(os.wait()[1] for _ in range(8)))
"""
READER = """
import select, sys
from pathlib import Path
from handspan.store import open_store
while True:
    with open_store(Path(".handspan"), wait=120) as store:
        print(*store.select("SELECT count(*), count(DISTINCT briefing) FROM boundaries").rows[0])
    sys.stdout.flush()
    if select.select([sys.stdin], [], [], 0.15)[0]:
        break
"""


def test_eight_writers_and_two_readers_work_at_once(sql):
    folder.prepare(STORE)
    with ExitStack() as stack:
        readers = [stack.enter_context(started(READER)) for _ in range(2)]
        assert [reader.stdout.readline() for reader in readers] == ["0 0\n"] * 2
        assert ending(stack.enter_context(started(app(WRITERS)))) == (0, "", "")
        endings = [ending(reader) for reader in readers]
    for code, out, err in endings:
        seen = [tuple(map(int, row.split())) for row in out.splitlines()]
        assert (code, err, seen) == (0, "", sorted(seen))
        assert all(rows == distinct for rows, distinct in seen)
    assert tasks(sql) == list(range(800))
    assert list(SPOOL.iterdir()) == []
