"""What an import asks of the store. Run ids are hexadecimal, and nothing else enters the SQL."""

from __future__ import annotations

import re
from collections.abc import Iterable

from handspan.store import Store

_RUN_ID = re.compile(r"[0-9a-f]+")
# ClickHouse refuses a query of over 256 KiB.
_IDS_PER_QUERY = 6000
_LABELS = "SELECT run_id, label FROM runs WHERE run_id IN ({})"
_WITH_HANDOVER = "SELECT DISTINCT run_id FROM boundaries WHERE kind <> 'entry' AND run_id IN ({})"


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
