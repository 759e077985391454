"""The SQL of opening, reading and checking. Users' text only ever enters as a parameter."""

from collections.abc import Collection

from handspan.store.duck.loading_queries import GIVEN_TRACES
from handspan.store.faults import FINDING_COLUMNS

HAS_MIGRATIONS = """
SELECT 1 FROM duckdb_tables() WHERE schema_name = 'internal' AND table_name = 'migrations'
"""
CREATE_MIGRATIONS = """
CREATE SCHEMA IF NOT EXISTS internal;
CREATE TABLE IF NOT EXISTS internal.migrations (version INTEGER NOT NULL, name VARCHAR NOT NULL)
"""
FORMAT_VERSION = "SELECT coalesce(max(version), 0) FROM internal.migrations"
NOTE_MIGRATION = "INSERT INTO internal.migrations VALUES (?, ?)"

RUNS_OF_TRACES = f"""
SELECT trace_id, run_id, count(*) FILTER (record = 'boundary'),
    count(*) FILTER (record = 'model_call')
FROM internal.spans WHERE {GIVEN_TRACES} GROUP BY ALL
"""

STATE = "SELECT value FROM internal.state WHERE name = ?"
FORGET_STATE = "DELETE FROM internal.state WHERE name = ?"
NOTE_STATE = "INSERT INTO internal.state VALUES (?, ?)"

UNCHECK_ALL = """
DELETE FROM internal.unchecked;
INSERT INTO internal.unchecked SELECT DISTINCT run_id FROM internal.spans
"""
RESULT_TYPES = """
SELECT agent, result_types, count(*) FROM internal.spans
WHERE result_types IS NOT NULL AND status = 'ok' AND kind <> 'node' GROUP BY ALL
"""
UNCHECKED = "SELECT run_id FROM internal.unchecked"

# A list of ids is passed as one JSON string: binding a long Python list is slow.
_GIVEN_RUNS = """run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))"""
_SIZE = """run_id, sum(
    200 + coalesce(briefing_tokens, 0)
    + coalesce(result_tokens, message_tokens, tool_result_tokens, 0)
), min(start_ns), max(start_ns)"""
_BY_RUN = "GROUP BY run_id ORDER BY min(start_ns), run_id"
RUN_SIZES = f"SELECT {_SIZE} FROM internal.spans WHERE {_GIVEN_RUNS} {_BY_RUN}"
# A span is only ever replaced by one with another digest, or closed.
_REVISION = "count(*), count(end_ns), bit_xor(hash(digest))"
UNCHECKED_SIZES = f"""
SELECT {_SIZE}, concat_ws('-', {_REVISION}) FROM internal.spans
WHERE run_id IN (SELECT run_id FROM internal.unchecked WHERE {_GIVEN_RUNS}) {_BY_RUN}
"""
# Ids are random, so it is the times by which DuckDB can skip most of a large store.
SPANS = f"""
SELECT run_id, trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes, content
FROM internal.spans WHERE rowid IN (
    SELECT rowid FROM internal.spans WHERE {_GIVEN_RUNS} AND start_ns BETWEEN $first AND $last
) AND start_ns BETWEEN $first AND $last
ORDER BY start_ns, end_ns DESC NULLS FIRST, span_id
"""
CACHE_LIMIT = "SELECT current_setting('memory_limit')"
SET_CACHE_LIMIT = "SET memory_limit = ?"
COUNT_EVERYTHING = """
SELECT (SELECT count(*) FROM internal.spans) + (SELECT count(*) FROM internal.sightings)
"""
_WHOLE = "SELECT trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes, content"
END_OF_ROWS = "SELECT coalesce(max(rowid) + 1, 0) FROM internal.{}"
ROWS_BETWEEN = _WHOLE + " FROM internal.{} WHERE rowid >= ? AND rowid < ?"
EVERY_SPAN = f"{_WHOLE} FROM internal.spans"
_CHOSEN = f"($runs IS NULL OR {_GIVEN_RUNS})"
_KEYS = """(SELECT unnest(from_json($keys, '["VARCHAR"]')))"""
UNCHECK_AGENTS = f"""
INSERT INTO internal.unchecked
SELECT run_id FROM internal.spans WHERE agent IN {_KEYS} AND {_CHOSEN}
EXCEPT FROM internal.unchecked
"""
UNCHECK_UNMET = f"""
INSERT INTO internal.unchecked
SELECT run_id FROM internal.observations WHERE NOT is_met AND subject IN {_KEYS} AND {_CHOSEN}
EXCEPT FROM internal.unchecked
"""
_FINDING = ", ".join(FINDING_COLUMNS)
FINDINGS = f"""
SELECT {_FINDING} FROM internal.findings WHERE {_CHOSEN}
ORDER BY start_ns, boundary_id, rule, field, run_id, turn, fault
"""
GROUPS = f"""
WITH faults AS MATERIALIZED (
    SELECT count(*) AS times, count(*) FILTER (turn = 0) AS runs,
        arg_max(run_id, (start_ns, boundary_id, run_id)) FILTER (turn = 0) AS last_run_id,
        coalesce(sum(tokens), 0) AS at_stake, min((start_ns, boundary_id)) AS first_seen,
        arg_max(rowid, (coalesce(tokens, 0), start_ns, boundary_id, run_id, turn)) AS worst
    FROM internal.findings WHERE {_CHOSEN} GROUP BY fault
)
SELECT times, runs, last_run_id, at_stake, {_FINDING}
FROM internal.findings JOIN faults ON internal.findings.rowid = worst
ORDER BY first_seen, rule, field, fault
"""
SCOPE = f"""
SELECT (
    SELECT count(*) FROM (
        SELECT run_id FROM internal.spans WHERE record = 'boundary' AND {_CHOSEN}
        UNION SELECT run_id FROM internal.findings WHERE turn = 0 AND {_CHOSEN}
    )
), count(*), count(*) FILTER (assembled AND status = 'unfinished' AND end_ns IS NOT NULL)
FROM internal.spans WHERE record = 'boundary' AND {_CHOSEN}
"""
COVERAGE = f"""
SELECT coalesce(sum(boundaries), 0), coalesce(sum(with_content), 0),
    count(*) FILTER (boundaries = 1 AND entries = 1), coalesce(sum(calls), 0), (
    SELECT count(DISTINCT trace_id) FROM internal.sightings
    ANTI JOIN internal.spans USING (trace_id) WHERE $runs IS NULL
) FROM (
    SELECT count(*) FILTER (record = 'boundary') AS boundaries,
        count(*) FILTER (kind = 'entry') AS entries,
        count(coalesce(briefing_tokens, result_tokens)) AS with_content,
        count(*) FILTER (record = 'model_call') AS calls
    FROM internal.spans WHERE {_CHOSEN} GROUP BY run_id
)
"""
FORGET_FINDINGS = f"DELETE FROM internal.findings WHERE {_GIVEN_RUNS}"
FORGET_OBSERVATIONS = f"DELETE FROM internal.observations WHERE {_GIVEN_RUNS}"
KEEP_OBSERVATIONS = """
INSERT INTO internal.observations BY NAME SELECT unnest(from_json(
    ?, '[{"run_id": "VARCHAR", "subject": "VARCHAR", "is_met": "BOOLEAN"}]'
), recursive := true)
"""
COUNT_OBSERVATIONS = f"""
SELECT subject, count(*), count(*) FILTER (is_met) FROM internal.observations
WHERE subject ^@ $prefix AND {_CHOSEN} GROUP BY subject ORDER BY subject
"""
MARK_CHECKED = f"DELETE FROM internal.unchecked WHERE {_GIVEN_RUNS}"
KEEP_FINDINGS = """
INSERT INTO internal.findings BY NAME
SELECT unnest(from_json($findings, '[{
    "rule": "VARCHAR", "severity": "VARCHAR", "run_id": "VARCHAR", "boundary_id": "VARCHAR",
    "sender": "VARCHAR", "agent": "VARCHAR", "field": "VARCHAR", "message": "VARCHAR",
    "fix": "VARCHAR", "source": "VARCHAR", "tokens": "BIGINT", "value": "VARCHAR",
    "related_id": "VARCHAR", "evidence": "VARCHAR", "reader": "VARCHAR",
    "start_ns": "BIGINT", "fault": "BIGINT", "turn": "INTEGER"
}]'), recursive := true)
"""

FORGET_FIGURES = f"DELETE FROM internal.figures WHERE {_GIVEN_RUNS}"
FIGURE_TYPES = "DESCRIBE internal.figures"
KEEP_FIGURES = """
INSERT INTO internal.figures BY NAME FROM read_json(
    $path, format = 'newline_delimited', hive_partitioning = false,
    maximum_object_size = {longest}, columns = {{{types}}}
)
"""
LISTED = r"""(SELECT unnest(from_json($\1, '["VARCHAR"]')) AS member)"""

UNINDEXED = "SELECT run_id FROM internal.unindexed ORDER BY rowid"
MARK_UNINDEXED = """
INSERT INTO internal.unindexed
FROM (SELECT unnest(from_json($runs, '["VARCHAR"]')) AS run_id)
ANTI JOIN internal.unindexed USING (run_id)
"""
MARK_INDEXED = f"DELETE FROM internal.unindexed WHERE {_GIVEN_RUNS}"
FORGET_ENTRIES = f"DELETE FROM internal.entries WHERE {_GIVEN_RUNS}"
KEEP_ENTRIES = """
INSERT INTO internal.entries BY NAME FROM read_json(
    $path, format = 'newline_delimited', hive_partitioning = false,
    maximum_object_size = 134217728, columns = {
        run_id: 'VARCHAR', number: 'BIGINT', start_ns: 'BIGINT', start_us: 'BIGINT',
        name: 'VARCHAR', first_agent: 'VARCHAR', label: 'VARCHAR', opening: 'VARCHAR',
        folded_name: 'VARCHAR', folded_label: 'VARCHAR', names: 'VARCHAR', agents: 'VARCHAR[]',
        boundaries: 'BIGINT', result_tokens: 'BIGINT', model_calls: 'BIGINT', failed: 'BIGINT',
        unfinished: 'BIGINT', errors: 'BIGINT', warnings: 'BIGINT', notes: 'BIGINT'
    }
)
"""
KEEP_TERMS = """
INSERT INTO internal.terms FROM read_json(
    $path, format = 'newline_delimited', hive_partitioning = false,
    columns = {batch: 'BIGINT', term: 'BIGINT', numbers: 'BIGINT[]'}
) ORDER BY term
"""
BATCHES_BEFORE = "SELECT DISTINCT batch FROM internal.terms WHERE batch < ? ORDER BY batch DESC"
MERGE_TERMS = (
    """
    CREATE OR REPLACE TEMP TABLE merged AS SELECT term, list(number ORDER BY number) AS numbers
    FROM (SELECT term, unnest(numbers) AS number FROM internal.terms WHERE batch >= {batch})
    SEMI JOIN internal.entries USING (number) GROUP BY term
    """,
    "DELETE FROM internal.terms WHERE batch >= {batch}",
    "INSERT INTO internal.terms SELECT {batch}, term, numbers FROM merged ORDER BY term",
    "DROP TABLE merged",
)
HAS_TERMS = """number IN (
    SELECT holder
    FROM (SELECT unnest(numbers) AS holder FROM internal.terms WHERE term IN ({terms}))
    GROUP BY holder HAVING count(*) = {count}
)"""

_RUNS_WITH = "run_id IN (SELECT run_id FROM internal.spans WHERE {})".format
_STARTED = "min(start_ns) // 1000"
# Each filter first finds the runs that may pass, so that no others are added up.
_MAY_PASS = {
    "label": _RUNS_WITH("label = $label"),
    "since": _RUNS_WITH("start_ns // 1000 >= $since"),
    "agent": _RUNS_WITH("agent = $agent OR sender = $agent"),
    "invocation": _RUNS_WITH("""(attributes ->> '$."handspan.invocation"') = $invocation"""),
    "name": _RUNS_WITH("$name IN (run_name, agent) OR run_id ^@ $prefix OR run_id = $keyed"),
}
_FAILED = "count(*) FILTER (record = 'boundary' AND status = 'error')"
_UNFINISHED = """count(*) FILTER (
    record = 'boundary' AND status = 'unfinished' AND (NOT assembled OR end_ns IS NULL)
)"""
_PASSES = {
    "label": "arg_min(label, start_ns) = $label",
    "since": f"{_STARTED} >= $since",
    "until": f"{_STARTED} < $until",
    "status": f"""CASE $status WHEN 'failed' THEN {_FAILED} > 0
        WHEN 'unfinished' THEN {_UNFINISHED} > 0 ELSE {_FAILED} + {_UNFINISHED} = 0 END""",
}


def runs(filters: Collection[str]) -> str:
    """The rows of the `runs` view that pass those of `Selection.filters`."""
    where, having = (
        " AND ".join(["true", *(known[name] for name in filters if name in known)])
        for known in (_MAY_PASS, _PASSES)
    )
    if "rule" in filters:
        covered = _OF_AGENT if "agent" in filters else "true"
        where += f" AND run_id IN (SELECT run_id FROM findings WHERE rule = $rule AND {covered})"
    if "newest" in filters:
        where = f"""run_id IN (
            SELECT run_id FROM internal.spans WHERE {where} GROUP BY run_id HAVING {having}
            ORDER BY {_STARTED} DESC, run_id DESC LIMIT $newest
        )"""
    return f"""
    SELECT run_id, coalesce(arg_min(run_name, start_ns), arg_min(agent, start_ns)),
        arg_min(label, start_ns), make_timestamp({_STARTED}) AS started_at,
        count(*) FILTER (record = 'boundary'), coalesce(sum(result_tokens), 0)::BIGINT,
        count(*) FILTER (record = 'model_call')
    FROM internal.spans WHERE {where} GROUP BY run_id HAVING {having} ORDER BY started_at, run_id
    """


COUNTS = """
SELECT
    count(DISTINCT run_id) AS runs,
    count(*) FILTER (record = 'boundary') AS boundaries,
    count(*) FILTER (status = 'unfinished' AND record <> 'tool_call') AS unfinished,
    count(*) FILTER (record = 'model_call') AS model_calls,
    (
        SELECT coalesce(sum(value::BIGINT), 0) FROM internal.state WHERE name = 'damaged_lines'
    ) AS damaged_lines,
    (SELECT count(*) FROM internal.sightings) AS other_spans
FROM internal.spans
"""

RUN_IDS_FROM = "SELECT DISTINCT run_id FROM internal.spans WHERE starts_with(run_id, ?) LIMIT 2"
REVISION = f"""
SELECT concat_ws('-', {_REVISION}, (
    SELECT count(*) FROM internal.findings WHERE $run IS NULL OR run_id = $run
), (
    SELECT count(*) > 0 FROM internal.unchecked WHERE $run IS NULL OR run_id = $run
)) FROM internal.spans WHERE $run IS NULL OR run_id = $run HAVING count(*) > 0
"""

_OF_AGENT = "(agent = $agent OR sender = $agent)"
VIEW_ROWS = {
    "boundaries": f"""
        SELECT * FROM boundaries WHERE {_GIVEN_RUNS} AND ($agent IS NULL OR {_OF_AGENT})
        ORDER BY started_at, duration_ms DESC NULLS FIRST, boundary_id
    """,
    "model_calls": f"""
        SELECT * FROM model_calls WHERE {_GIVEN_RUNS} AND (
            $agent IS NULL OR (boundary_id IS NULL AND $agent = 'main')
            OR run_id || boundary_id IN (
                SELECT run_id || boundary_id FROM boundaries WHERE {_OF_AGENT}
            )
        )
        ORDER BY started_at, run_id, boundary_id
    """,
}
