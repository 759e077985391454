"""Pruning a ClickHouse store, with mutations: a plain DELETE only hides rows until a merge.

Each names its ids, a few thousand at a time, since a replicated table refuses a subquery.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from handspan.model.errors import HandspanError
from handspan.store.batches import trace_batches
from handspan.store.clickhouse.connection import Connection, QueryRefusedError
from handspan.store.clickhouse.queries import FOREIGN_SPANS, OWN_SPANS
from handspan.store.protocol import Holding
from handspan.store.pruning import foreign_spans_of, scrub_ingested

_MARGIN = 1.05
_WEIGHT = "sum(length(attributes) + length(content))"
_LATEST = "max(greatest(start_ns, coalesce(end_ns, 0)))"
_HOLDINGS = f"""
SELECT coalesce(r.run_id, r.trace_id, s.trace_id) AS id, r.run_id IS NOT NULL AS is_run,
    max(greatest(coalesce(r.latest, 0), coalesce(s.latest, 0))) AS moment,
    sum(coalesce(r.boundaries, 0)), sum(coalesce(r.weight, 0) + coalesce(s.weight, 0))
FROM (
    SELECT run_id, trace_id, {_LATEST} AS latest, {_WEIGHT} AS weight,
        countIf(record = 'boundary') AS boundaries
    FROM internal_live GROUP BY run_id, trace_id
) AS r FULL JOIN (
    SELECT trace_id, {_LATEST} AS latest, {_WEIGHT} AS weight
    FROM internal_sightings FINAL GROUP BY trace_id
) AS s ON r.trace_id = s.trace_id
GROUP BY id, is_run ORDER BY moment, id
"""
_SIZE = """
SELECT coalesce(sum(total_bytes), 0) FROM system.tables WHERE database = currentDatabase()
AND name IN (
    'internal_spans', 'internal_sightings', 'internal_findings', 'internal_entries',
    'internal_terms'
)
"""
_TRACES_OF_RUNS = "SELECT DISTINCT trace_id FROM internal_spans WHERE run_id IN given"
_SHARED_TRACES = f"""
SELECT DISTINCT trace_id FROM internal_live
WHERE trace_id IN ({_TRACES_OF_RUNS}) AND run_id NOT IN given
    AND trace_id IN (SELECT trace_id FROM internal_sightings)
"""
_DERIVED = ("internal_findings", "internal_entries", "internal_terms")
_RUNS = "run_id IN {ids:Array(String)}"
_TRACES = "trace_id IN {ids:Array(String)}"
_SPANS = "concat(trace_id, span_id) IN {ids:Array(String)}"
_ORPHANS = "SELECT DISTINCT run_id FROM {} WHERE run_id NOT IN (SELECT run_id FROM internal_spans)"
_IDS_PER_MUTATION = 2000
"""A server takes 128 KiB for a parameter."""
_PENDING_MUTATIONS = 200
"""It refuses new ones once a table has 1,000."""


class ServerPruner:
    def __init__(
        self, connection: Connection, spool: Path, offsets: Callable[[], Mapping[str, int]]
    ) -> None:
        self._connection = connection
        self._spool = spool
        self._offsets = offsets
        self._weight = 0

    def holdings(self) -> list[Holding]:
        rows = self._connection.rows(_HOLDINGS)
        held = [Holding(id_, bool(is_run), *rest) for id_, is_run, *rest in rows]
        self._weight = sum(each.weight for each in held)
        return held

    def size(self) -> int:
        return int(self._connection.rows(_SIZE)[0][0])

    def size_without(self, gone: Sequence[Holding]) -> int:
        """An estimate by weight, on the high side: not all of a part shrinks with its rows."""
        left = self._weight - sum(each.weight for each in gone)
        return round(self.size() * min(left * _MARGIN / max(self._weight, 1), 1))

    def remove(self, gone: Sequence[Holding]) -> None:
        scrub_ingested(self._spool, self._offsets())
        runs = [each.id for each in gone if each.is_run]
        traces = {each.id for each in gone if not each.is_run}
        traces.update(id_ for (id_,) in self._connection.rows(_TRACES_OF_RUNS, runs))
        shared = [id_ for (id_,) in self._connection.rows(_SHARED_TRACES, runs)]
        traces.difference_update(shared)
        spans = list(self._spans(runs, shared))
        # All are handed over before any is waited for: the server finishes them if we are killed.
        # Foreign spans go first, or their trace would be assembled again. An undone record may
        # belong to a run that is no longer listed, so it is found by its trace.
        for table, also in (("internal_sightings", ""), ("internal_spans", " AND undone")):
            self._delete(table, _TRACES + also, sorted(traces))
            self._delete(table, _SPANS + also, spans)
        for table in ("internal_spans", *_DERIVED):
            self._delete(table, _RUNS, runs)
        for table in ("internal_sightings", "internal_spans", *_DERIVED):
            self._wait(table)
        # Readers may have written about those runs meanwhile.
        for table in _DERIVED:
            if orphans := [id_ for (id_,) in self._connection.rows(_ORPHANS.format(table))]:
                self._delete(table, _RUNS, orphans)
                self._wait(table)

    def _spans(self, runs: list[str], shared: list[str]) -> Iterator[str]:
        gone = set(runs)
        for batch in trace_batches(shared):
            sides = (self._connection.rows(query, batch) for query in (FOREIGN_SPANS, OWN_SPANS))
            yield from foreign_spans_of(gone, *([row[1:] for row in rows] for rows in sides))

    def _delete(self, table: str, condition: str, ids: list[str]) -> None:
        for number, at in enumerate(range(0, len(ids), _IDS_PER_MUTATION), start=1):
            self._mutate(table, condition, 0, ids=ids[at : at + _IDS_PER_MUTATION])
            if number % _PENDING_MUTATIONS == 0:
                self._wait(table)

    def _wait(self, table: str) -> None:
        """A mutation ends after those before it."""
        self._mutate(table, "0", 2)

    def _mutate(self, table: str, condition: str, sync: int, **parameters: list[str]) -> None:
        mutation = f"ALTER TABLE {table} DELETE WHERE {condition} SETTINGS mutations_sync = {sync}"
        try:
            self._connection.run(mutation, None, **parameters)
        except QueryRefusedError as error:
            if "ACCESS_DENIED" in error.reason:
                raise HandspanError(str(error), "To prune, the user needs ALTER DELETE.") from None
            raise HandspanError(str(error), "Some runs may be gone; prune again.") from None
