"""DuckDB unpacks a row group whole, so each is bounded in bytes, and yet they stay few."""

from pathlib import Path

import pytest

from handspan.model.records import Payload
from handspan.store import ingest, open_store
from handspan.store.duck import merging, pruning_queries
from tests.store import samples
from tests.store.samples import line, spool

pytestmark = pytest.mark.slowest

STORE = Path(".handspan")
STEP = 200_000
GROUPS = """
SELECT sum(count) FROM pragma_storage_info('internal.spans') WHERE column_path = '[0]'
GROUP BY row_group_id ORDER BY row_group_id
"""


def look():
    with open_store(STORE) as store:
        ids = store.select("SELECT span_id FROM internal.spans ORDER BY rowid").rows
        return [size for (size,) in store.select(GROUPS).rows], [int(id_, 16) for (id_,) in ids]


def test_large_texts_stay_apart_while_small_writes_are_merged_and_after_a_prune(monkeypatch):
    for module, name in (
        (ingest, "BATCH_BYTES"),
        (pruning_queries, "BATCH_BYTES"),
        (merging, "_SMALL_STORE_BYTES"),
        (merging, "_GROUP_BYTES"),
    ):
        monkeypatch.setattr(module, name, STEP)
    large = Payload(10, "prose", "a" * (STEP // 2))
    for first in (1, 3, 5, 7):
        spool(STORE, line(first, result=large) + line(first + 1, result=large))
        samples.ingest(STORE)
    for number in range(9, 21):
        spool(STORE, line(number))
        samples.ingest(STORE)
    assert look() == ([2, 2, 2, 2, 12], [*range(1, 21)])

    with open_store(STORE) as store, store.pruner() as pruner:
        pruner.remove([])
    groups, ids = look()
    assert (groups, ids) == ([1, 2, 2, 2, 13], [*range(1, 21)])


def test_a_small_store_keeps_one_row_group():
    for number in (1, 2, 3):
        spool(STORE, line(number))
        samples.ingest(STORE)
    assert look() == ([3], [1, 2, 3])
