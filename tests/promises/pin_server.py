"""Packs the tables of a small ClickHouse store, with the rows that it shows, like `pin_store.py`.

    python -m tests.promises.pin_server FOLDER/format-M.tar.xz FOLDER/server-N.tar.xz

FOLDER is this one. The store is a checked copy of the one in the first archive. Run it once when
the format changes.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from handspan.config.settings import load_settings
from handspan.store.clickhouse.connection import connect
from tests.promises.pin_store import VIEWS, anonymous
from tests.store import clickhouse

TABLES = """
SELECT name FROM system.tables
WHERE database = currentDatabase() AND engine != 'View' AND name != 'internal_migrations'
"""


def fill(work, url):
    def handspan(*arguments):
        command = [sys.executable, "-m", "handspan", *arguments, "--store", url]
        return subprocess.run(command, cwd=work, capture_output=True, text=True, check=True).stdout

    handspan("copy", ".handspan")
    handspan("check", "--fail-on", "never")
    ask = ("sql", "--format", "json")
    rows = {view: json.loads(handspan(*ask, f"SELECT * FROM {view}")) for view in VIEWS}
    (work / "rows.json").write_text(json.dumps(rows, indent=1))
    connection = connect(load_settings(store=url).server)
    (work / "tables").mkdir()
    for (table,) in connection.rows(TABLES):
        lines = connection.rows(f"SELECT formatRow('JSONEachRow', *) FROM {table}")
        text = "".join(line for (line,) in lines)
        (work / "tables" / f"{table}.jsonl").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work, clickhouse.running(Path(work)) as engine:
        os.environ["HANDSPAN_SPOOL"] = str(Path(work, "spools"))
        with tarfile.open(sys.argv[1]) as source:
            source.extractall(work, filter="tar")
        fill(Path(work), engine.url("pinned"))
        with tarfile.open(sys.argv[2], "x:xz") as archive:
            for name in ("tables", "rows.json"):
                archive.add(Path(work, name), name, filter=anonymous)
