"""What a release stored in ClickHouse opens whole in every later one."""

import json
import tarfile
from pathlib import Path

import pytest

from handspan.store.clickhouse import migrate
from handspan.store.clickhouse.connection import connect
from tests.promises.test_stores import FINDING, comparable
from tests.requirements import ROOT

# The first format is tested in `test_clickhouse.py`.
FORMATS = range(2, len(migrate.MIGRATIONS) + 1)


@pytest.mark.parametrize("number", FORMATS)
def test_it_shows_the_rows_that_it_showed_and_adds_them_up(number, fleet, cli, monkeypatch):
    with tarfile.open(ROOT / f"tests/promises/server-{number}.tar.xz") as packed:
        packed.extractall(filter="tar")
    connection = connect(fleet.server)
    with monkeypatch.context() as released:
        released.setattr(migrate, "MIGRATIONS", migrate.MIGRATIONS[:number])
        migrate.migrate(connection, create=True)
    for table in Path("tables").iterdir():
        connection.insert(table.stem, map(json.loads, table.read_bytes().splitlines()))

    pinned = json.loads(Path("rows.json").read_text())
    for view, rows in pinned.items():
        columns = FINDING if view == "findings" else list(rows[0])
        today = cli("sql", f"SELECT * FROM {view}", "--format", "json").json
        assert comparable(today, columns) == comparable(rows, columns), view
    total = cli("cost", "--format", "json").json["total"]
    assert total["boundaries"] == len(pinned["boundaries"])
    assert total["spent"]["calls"] == len(pinned["model_calls"])
