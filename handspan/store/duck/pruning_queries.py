"""The SQL of pruning. Names and paths cannot be parameters, so they are quoted here."""

from handspan.store.duck.connection import STORAGE_VERSION
from handspan.store.duck.merging import LOADED_STATE
from handspan.store.protocol import BATCH_BYTES

CHECKPOINT = "CHECKPOINT"
OFFSETS = "SELECT file, bytes FROM internal.folded"
DATABASE_NAME = "SELECT current_database()"

_WEIGHT = "sum(strlen(attributes) + strlen(content))"
_LATEST = "max(greatest(start_ns, end_ns))"
HOLDINGS = f"""
WITH recorded AS (
    SELECT run_id, trace_id, {_LATEST} AS latest, {_WEIGHT} AS weight,
        count(*) FILTER (record = 'boundary') AS boundaries
    FROM internal.spans GROUP BY ALL
), foreign_spans AS (
    SELECT trace_id, {_LATEST} AS latest, {_WEIGHT} AS weight FROM internal.sightings GROUP BY ALL
)
SELECT coalesce(run_id, trace_id) AS id, run_id IS NOT NULL AS is_run,
    max(greatest(recorded.latest, foreign_spans.latest)) AS latest,
    sum(coalesce(boundaries, 0)),
    sum(coalesce(recorded.weight, 0) + coalesce(foreign_spans.weight, 0))
FROM recorded FULL JOIN foreign_spans USING (trace_id) GROUP BY id, is_run ORDER BY 3, id
"""
MEMORY_LIMITS = ("320MiB", "600MiB")
# Each thread would unpack a row group. By default the allocator keeps hundreds of MiB once freed.
SPARE_MEMORY = """
SET threads = 1;
SET allocator_flush_threshold = '16MiB';
SET allocator_bulk_deallocation_flush_threshold = '16MiB'
"""

NOTHING_GONE = """
CREATE OR REPLACE TEMP TABLE gone_runs (id VARCHAR);
CREATE OR REPLACE TEMP TABLE gone_traces (id VARCHAR);
CREATE OR REPLACE TEMP TABLE gone_foreign (id VARCHAR)
"""
NOTE_GONE = """INSERT INTO gone_{what} SELECT unnest(from_json(?, '["VARCHAR"]'))"""
_FOREIGN_WITH_GONE_RUNS = """
SELECT trace_id FROM internal.spans
SEMI JOIN internal.sightings USING (trace_id) LEFT JOIN gone_runs ON run_id = id
GROUP BY trace_id HAVING count(id) > 0
"""
NOTE_WHOLE_TRACES = f"INSERT INTO gone_traces {_FOREIGN_WITH_GONE_RUNS} AND count(id) = count(*)"
SHARED_TRACES = f"{_FOREIGN_WITH_GONE_RUNS} AND count(id) < count(*)"
FOREIGN_SPANS = """
SELECT trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes, '{}'
FROM internal.sightings WHERE rowid IN (
    SELECT rowid FROM internal.sightings
    WHERE trace_id IN (SELECT unnest(from_json($traces, '["VARCHAR"]')))
)
"""
_OF_KEPT_RUNS = "WHERE run_id NOT IN (FROM gone_runs)"
_KEPT_FOREIGN = """
WHERE trace_id NOT IN (FROM gone_traces) AND trace_id || span_id NOT IN (FROM gone_foreign)
"""
_COPY_TERMS = f"""
INSERT INTO draft.internal.terms SELECT batch, term, list(number ORDER BY number)
FROM (SELECT batch, term, unnest(numbers) AS number FROM internal.terms)
WHERE number IN (SELECT number FROM internal.entries {_OF_KEPT_RUNS})
GROUP BY batch, term ORDER BY batch, term
"""
TABLES = """
SELECT schema_name, table_name, list(column_name)
FROM duckdb_tables() JOIN duckdb_columns() USING (database_name, schema_name, table_name)
WHERE database_name = current_database() GROUP BY ALL
"""
WITH_TEXT = ("spans", "sightings")
NOTE_WEIGHT = f"UPDATE draft.internal.state SET value = ? WHERE name = '{LOADED_STATE}'"
FINISH_DRAFT = "CHECKPOINT draft; DETACH draft"
DETACH_DRAFT = "DETACH DATABASE IF EXISTS draft"


def attach_draft(path: str) -> str:
    text = path.replace("'", "''")
    # Each row group is held in memory whole.
    return f"ATTACH '{text}' AS draft (ROW_GROUP_SIZE 2048, STORAGE_VERSION '{STORAGE_VERSION}')"


def copy_schema(database: str) -> str:
    return f"COPY FROM DATABASE {_quoted(database)} TO draft (SCHEMA)"


def copy_rows(schema: str, table: str, columns: list[str]) -> str:
    name = f"{_quoted(schema)}.{_quoted(table)}"
    if (schema, table) == ("internal", "terms"):
        return _COPY_TERMS
    kept = _kept(table, columns) if schema == "internal" else ""
    return f"INSERT INTO draft.{name} SELECT * FROM {name} {kept}"


def steps_of(table: str, columns: list[str]) -> str:
    """The first and last `rowid` of each step in which the table is copied, and the bytes kept.

    Rows are weighed before any join, which would gather 2,048 of them with their text. For that
    reason too, the rows that go count toward a step.
    """
    ids = "run_id" if "run_id" in columns else "trace_id, span_id"
    return f"""
    WITH weighed AS MATERIALIZED (
        SELECT rowid AS place, {ids}, strlen(attributes) + strlen(content) AS weight
        FROM internal.{table}
    ), steps AS MATERIALIZED (
        SELECT *, sum(weight) OVER (ORDER BY place) // {BATCH_BYTES} AS step FROM weighed
    )
    SELECT min(place), max(place), sum(weight) FROM steps {_kept(table, columns)}
    GROUP BY step ORDER BY step
    """


def copy_step(table: str, columns: list[str], first: int, last: int) -> str:
    copy = copy_rows("internal", table, columns)
    return f"{copy} AND rowid BETWEEN {first:d} AND {last:d}; CHECKPOINT draft"


def _kept(table: str, columns: list[str]) -> str:
    return _OF_KEPT_RUNS if "run_id" in columns else _KEPT_FOREIGN * (table == "sightings")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
