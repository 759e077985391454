"""The SQL of pruning. Names and paths cannot be parameters, so they are quoted here."""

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
), sighted AS (
    SELECT trace_id, {_LATEST} AS latest, {_WEIGHT} AS weight FROM internal.sightings GROUP BY ALL
)
SELECT coalesce(run_id, trace_id) AS id, run_id IS NOT NULL AS is_run,
    max(greatest(recorded.latest, sighted.latest)) AS latest,
    sum(coalesce(boundaries, 0)),
    sum(coalesce(recorded.weight, 0) + coalesce(sighted.weight, 0))
FROM recorded FULL JOIN sighted USING (trace_id) GROUP BY id, is_run ORDER BY 3, id
"""
NOTE_GONE = """
CREATE OR REPLACE TEMP TABLE gone AS
WITH runs AS (SELECT unnest(from_json($runs, '["VARCHAR"]')) AS run_id)
SELECT run_id, NULL::VARCHAR AS trace_id FROM runs
UNION ALL SELECT NULL, unnest(from_json($traces, '["VARCHAR"]'))
UNION ALL SELECT DISTINCT NULL, trace_id FROM internal.spans SEMI JOIN runs USING (run_id)
"""
TABLES = """
SELECT schema_name, table_name, list(column_name)
FROM duckdb_tables() JOIN duckdb_columns() USING (database_name, schema_name, table_name)
WHERE database_name = current_database() GROUP BY ALL
"""
FINISH_DRAFT = "CHECKPOINT draft; DETACH draft"


def attach_draft(path: str) -> str:
    text = path.replace("'", "''")
    return f"ATTACH '{text}' AS draft (ROW_GROUP_SIZE 2048)"  # Each is held in memory whole.


def copy_schema(database: str) -> str:
    return f"COPY FROM DATABASE {_quoted(database)} TO draft (SCHEMA)"


def copy_rows(schema: str, table: str, columns: list[str]) -> str:
    name = f"{_quoted(schema)}.{_quoted(table)}"
    owner = next((c for c in ("run_id", "trace_id") if c in columns and schema == "internal"), None)
    kept = f" WHERE {owner} NOT IN (SELECT {owner} FROM gone WHERE {owner} IS NOT NULL)"
    return f"INSERT INTO draft.{name} SELECT * FROM {name}{kept if owner else ''}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
