"""All SQL but the migrations. Users' text only ever enters as a parameter."""

HAS_MIGRATIONS = """
SELECT 1 FROM duckdb_tables() WHERE schema_name = 'internal' AND table_name = 'migrations'
"""
CREATE_MIGRATIONS = """
CREATE SCHEMA IF NOT EXISTS internal;
CREATE TABLE IF NOT EXISTS internal.migrations (version INTEGER NOT NULL, name VARCHAR NOT NULL)
"""
FORMAT_VERSION = "SELECT coalesce(max(version), 0) FROM internal.migrations"
NOTE_MIGRATION = "INSERT INTO internal.migrations VALUES (?, ?)"

# Of several lines for one span, the `Store.add` docstring says which wins.
# The digest leaves the times out: those of a log with no clock differ from import to import.
STAGE_SPANS = """
CREATE OR REPLACE TEMP TABLE staged AS
WITH lines AS (
    SELECT *, row_number() OVER () AS line, json_extract_string(attributes, [
        '$."handspan.run.id"', '$."handspan.record"', '$."handspan.run.name"',
        '$."handspan.run.label"', '$."handspan.parent_id"', '$."handspan.kind"',
        '$."handspan.sender"', '$."gen_ai.agent.name"', '$."handspan.framework"',
        '$."handspan.status"', '$."handspan.source"', '$."handspan.untimed"',
        '$."handspan.briefing.tokens"', '$."handspan.result.tokens"',
        '$."handspan.result.shape"', '$."handspan.offered_tokens"',
        '$."handspan.delivered_tokens"', '$."handspan.result.types"',
        '$."handspan.convention"'
    ]) AS a
    FROM read_json($path, format = 'newline_delimited', ignore_errors = true,
        maximum_object_size = 33554432, hive_partitioning = false, columns = {
            trace_id: 'VARCHAR', span_id: 'VARCHAR', parent_span_id: 'VARCHAR', name: 'VARCHAR',
            start_ns: 'BIGINT', end_ns: 'BIGINT', attributes: 'JSON', content: 'JSON'
        })
)
SELECT
    coalesce(a[1], trace_id) AS run_id, span_id, trace_id, parent_span_id, name, start_ns, end_ns,
    a[2] AS record, a[3] AS run_name, a[4] AS label, a[5] AS parent_id, a[6] AS kind,
    a[7] AS sender, a[8] AS agent, a[9] AS framework, a[10] AS status, a[11] AS source,
    a[12] IS NOT NULL AS untimed, a[19] IS NOT NULL AS assembled,
    TRY_CAST(a[13] AS BIGINT) AS briefing_tokens, TRY_CAST(a[14] AS BIGINT) AS result_tokens,
    a[15] AS result_shape, a[18] AS result_types,
    TRY_CAST(a[16] AS BIGINT) AS offered_tokens, TRY_CAST(a[17] AS BIGINT) AS delivered_tokens,
    attributes, content, md5_number(attributes::VARCHAR || content::VARCHAR) AS digest, line
FROM lines
WHERE trace_id IS NOT NULL AND span_id IS NOT NULL AND start_ns IS NOT NULL
    AND a[2] IS NOT NULL AND content IS NOT NULL
"""
COUNT_STAGED = "SELECT count(*) FROM staged"
_DROP_DOUBLES = """
DELETE FROM staged WHERE line NOT IN (
    SELECT arg_max(line, (end_ns IS NOT NULL, content <> '{}', line)) FROM staged
    GROUP BY run_id, span_id, record = 'sighting'
)"""
# An assembled record follows its sightings, in its times too, whatever it was before.
DROP_UNCHANGED = f"""{_DROP_DOUBLES};
DELETE FROM staged USING internal.spans AS kept
WHERE kept.run_id = staged.run_id AND kept.span_id = staged.span_id AND kept.digest = staged.digest
AND kept.start_ns = staged.start_ns AND kept.end_ns IS NOT DISTINCT FROM staged.end_ns
AND kept.parent_span_id IS NOT DISTINCT FROM staged.parent_span_id
"""
DROP_SUPERSEDED = f"""{_DROP_DOUBLES};
DELETE FROM staged USING internal.spans AS kept
WHERE kept.run_id = staged.run_id AND kept.span_id = staged.span_id
AND staged.record <> 'sighting' AND (
    (kept.end_ns IS NOT NULL AND staged.end_ns IS NULL)
    OR (kept.end_ns IS NOT NULL AND kept.content <> '{{}}' AND staged.content = '{{}}')
    OR (kept.digest = staged.digest AND (kept.end_ns IS NULL) = (staged.end_ns IS NULL))
)
"""
KEEP_SIGHTINGS = """
DELETE FROM staged USING internal.sightings AS kept
WHERE kept.trace_id = staged.trace_id AND kept.span_id = staged.span_id
AND staged.record = 'sighting' AND (
    (kept.end_ns IS NOT NULL AND staged.end_ns IS NULL)
    OR (kept.end_ns IS NOT NULL AND kept.content <> '{}' AND staged.content = '{}')
    OR (kept.digest = staged.digest AND (kept.end_ns IS NULL) = (staged.end_ns IS NULL))
);
DELETE FROM internal.sightings AS kept USING staged
WHERE kept.trace_id = staged.trace_id AND kept.span_id = staged.span_id
AND staged.record = 'sighting';
INSERT INTO internal.sightings
SELECT trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes, content, digest
FROM staged WHERE record = 'sighting'
"""
SIGHTED_TRACES = (
    "SELECT DISTINCT trace_id FROM staged SEMI JOIN internal.sightings USING (trace_id)"
)
_GIVEN_TRACES = """trace_id IN (SELECT unnest(from_json($traces, '["VARCHAR"]')))"""
SIGHTINGS = f"""
SELECT trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes, content
FROM internal.sightings WHERE {_GIVEN_TRACES}
"""
OWN_SPANS = f"""
SELECT trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes, '{{}}'
FROM internal.spans WHERE {_GIVEN_TRACES} AND NOT assembled
"""
FIND_UNDONE = f"""
CREATE OR REPLACE TEMP TABLE undone AS
SELECT run_id, span_id, record FROM internal.spans ANTI JOIN staged USING (run_id, span_id)
WHERE assembled AND {_GIVEN_TRACES}
"""
COUNT_UNDONE = "SELECT count(*) FROM undone WHERE record = 'boundary'"
DROP_UNDONE = """
DELETE FROM internal.spans AS kept USING undone
WHERE kept.run_id = undone.run_id AND kept.span_id = undone.span_id;
DELETE FROM internal.findings WHERE run_id IN (SELECT run_id FROM undone);
DELETE FROM internal.unchecked WHERE run_id IN (SELECT run_id FROM undone);
INSERT INTO internal.unchecked
SELECT DISTINCT run_id FROM internal.spans SEMI JOIN undone USING (run_id);
DROP TABLE undone
"""
RUNS_OF_TRACES = f"""
SELECT trace_id, run_id, count(*) FILTER (record = 'boundary'),
    count(*) FILTER (record = 'model_call')
FROM internal.spans WHERE {_GIVEN_TRACES} GROUP BY ALL
"""
COUNT_ADDED = """
SELECT count(*) FILTER (kept.span_id IS NULL), count(kept.span_id)
FROM staged LEFT JOIN internal.spans AS kept USING (run_id, span_id)
WHERE staged.record = 'boundary'
"""
KEEP_STAGED = """
DELETE FROM staged WHERE record = 'sighting';
DELETE FROM internal.spans AS kept USING staged
WHERE kept.run_id = staged.run_id AND kept.span_id = staged.span_id;
INSERT INTO internal.spans BY NAME SELECT * EXCLUDE (line) FROM staged;
INSERT INTO internal.unchecked SELECT run_id FROM staged EXCEPT FROM internal.unchecked;
DROP TABLE staged
"""

FOLDED = "SELECT file, bytes FROM internal.folded"
FORGET_FOLDED = "DELETE FROM internal.folded WHERE file IN (SELECT unnest(?::VARCHAR[]))"
NOTE_FOLDED = "INSERT INTO internal.folded SELECT unnest(?::VARCHAR[]), unnest(?::BIGINT[])"

STATE = "SELECT value FROM internal.state WHERE name = ?"
FORGET_STATE = "DELETE FROM internal.state WHERE name = ?"
NOTE_STATE = "INSERT INTO internal.state VALUES (?, ?)"

UNCHECK_ALL = """
DELETE FROM internal.unchecked;
INSERT INTO internal.unchecked SELECT DISTINCT run_id FROM internal.spans
"""
UNCHECK_AGENTS = """
INSERT INTO internal.unchecked
SELECT run_id FROM internal.spans WHERE agent IN (SELECT unnest(from_json(?, '["VARCHAR"]')))
EXCEPT FROM internal.unchecked
"""
RESULT_TYPES = """
SELECT agent, result_types, count(*) FROM internal.spans
WHERE result_types IS NOT NULL AND status = 'ok' AND kind <> 'node' GROUP BY ALL
"""
UNCHECKED = "SELECT run_id FROM internal.unchecked"

# A list of ids is passed as one JSON string: binding a long Python list is slow.
_GIVEN_RUNS = """run_id IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))"""
# A span's own attributes weigh about as much as 200 tokens of text.
RUN_SIZES = f"""
SELECT run_id, sum(200 + coalesce(briefing_tokens, 0) + coalesce(result_tokens, 0))
FROM internal.spans WHERE {_GIVEN_RUNS}
GROUP BY run_id ORDER BY min(start_ns), run_id
"""
SPANS = f"""
SELECT run_id, trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes, content
FROM internal.spans WHERE {_GIVEN_RUNS} ORDER BY start_ns, end_ns DESC NULLS FIRST, span_id
"""
COUNT_EVERYTHING = """
SELECT (SELECT count(*) FROM internal.spans) + (SELECT count(*) FROM internal.sightings)
"""
_WHOLE = "SELECT trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes, content"
# A trace's sightings come together, so that it is seldom assembled twice.
EVERYTHING = (
    f"{_WHOLE} FROM internal.spans",
    f"{_WHOLE} FROM internal.sightings ORDER BY trace_id",
)
FINDINGS = f"""
SELECT findings.* FROM findings LEFT JOIN internal.spans AS spans
    ON spans.run_id = findings.run_id AND spans.span_id = findings.boundary_id
WHERE findings.{_GIVEN_RUNS} ORDER BY start_ns, boundary_id, rule, field
"""
FORGET_FINDINGS = f"DELETE FROM internal.findings WHERE {_GIVEN_RUNS}"
MARK_CHECKED = f"DELETE FROM internal.unchecked WHERE {_GIVEN_RUNS}"
KEEP_FINDINGS = """
INSERT INTO internal.findings BY NAME
SELECT unnest(from_json($findings, '[{
    "rule": "VARCHAR", "severity": "VARCHAR", "run_id": "VARCHAR", "boundary_id": "VARCHAR",
    "sender": "VARCHAR", "agent": "VARCHAR", "field": "VARCHAR", "message": "VARCHAR",
    "fix": "VARCHAR", "source": "VARCHAR", "tokens": "BIGINT", "value": "VARCHAR",
    "related_id": "VARCHAR"
}]'), recursive := true)
"""

RUNS = """
SELECT run_id, name, label, started_at, boundaries, result_tokens, model_calls FROM runs
WHERE ($label IS NULL OR label = $label)
    AND ($since IS NULL OR started_at >= $since::TIMESTAMP)
    AND ($agent IS NULL OR run_id IN (
        SELECT run_id FROM internal.spans WHERE agent = $agent OR sender = $agent
    ))
    AND ($invocation IS NULL OR run_id IN (
        SELECT run_id FROM internal.spans
        WHERE (attributes ->> '$."handspan.invocation"') = $invocation
    ))
ORDER BY started_at, run_id
"""
COUNTS = """
SELECT
    count(DISTINCT run_id) AS runs,
    count(*) FILTER (record = 'boundary') AS boundaries,
    count(*) FILTER (status = 'unfinished') AS unfinished,
    count(*) FILTER (record = 'model_call') AS model_calls,
    (
        SELECT coalesce(sum(value::BIGINT), 0) FROM internal.state WHERE name = 'damaged_lines'
    ) AS damaged_lines
FROM internal.spans
"""
NOTE_DAMAGED = "INSERT INTO internal.state VALUES ('damaged_lines', ?)"

_BY_SEVERITY = """
count(*) FILTER (severity = 'error') AS errors, count(*) FILTER (severity = 'warning') AS warnings,
count(*) FILTER (severity = 'info') AS notes
"""
STORE_TOTALS = f"""
FROM (
    SELECT count(DISTINCT run_id), count(*) FILTER (record = 'boundary'),
        count(DISTINCT agent) FILTER (record = 'boundary'),
        count(*) FILTER (record = 'boundary' AND status = 'error'),
        coalesce(sum(result_tokens), 0)::BIGINT
    FROM internal.spans
), (SELECT {_BY_SEVERITY} FROM internal.findings)
"""
_NAME = "CASE WHEN $named THEN run_name END"
# Only the order is worked out for every run; the other figures are for those near the page.
RUN_PAGE = f"""
WITH ordered AS MATERIALIZED (
    SELECT run_id, row_number() OVER (ORDER BY min(start_ns) DESC, run_id DESC) AS place
    FROM internal.spans
    WHERE $search = '' OR run_id IN (
        SELECT run_id FROM internal.spans
        WHERE starts_with(run_id, lower($search)) OR run_id = $keyed
            OR contains(lower(concat_ws(chr(10), {_NAME}, label, sender, agent)), lower($search))
        UNION ALL SELECT run_id FROM internal.findings WHERE contains(rule, lower($search))
    )
    GROUP BY run_id
), near AS MATERIALIZED (
    SELECT * FROM ordered, (
        SELECT min(place) FILTER ($start IS NULL OR run_id = $start) AS first, count(*) AS matching
        FROM ordered
    ) WHERE place BETWEEN first - $size AND first + $size
)
SELECT first, matching, place, run_id, name, label, started_at, boundaries, result_tokens,
    model_calls, failed, unfinished, coalesce(errors, 0), coalesce(warnings, 0), coalesce(notes, 0)
FROM near JOIN (
    SELECT run_id, coalesce(arg_min({_NAME}, start_ns), arg_min(agent, start_ns)) AS name,
        arg_min(label, start_ns) AS label, make_timestamp(min(start_ns) // 1000) AS started_at,
        count(*) FILTER (record = 'boundary') AS boundaries,
        coalesce(sum(result_tokens), 0)::BIGINT AS result_tokens,
        count(*) FILTER (record = 'model_call') AS model_calls,
        count(*) FILTER (record = 'boundary' AND status = 'error') AS failed,
        count(*) FILTER (record = 'boundary' AND status = 'unfinished') AS unfinished
    FROM internal.spans SEMI JOIN near USING (run_id) GROUP BY run_id
) USING (run_id) LEFT JOIN (
    SELECT run_id, {_BY_SEVERITY}
    FROM internal.findings SEMI JOIN near USING (run_id) GROUP BY run_id
) USING (run_id)
ORDER BY place
"""
RUN_IDS_FROM = "SELECT DISTINCT run_id FROM internal.spans WHERE starts_with(run_id, ?) LIMIT 2"
# A span is only ever replaced by one with another digest, or closed.
REVISION = """
SELECT concat_ws('-', count(*), count(end_ns), bit_xor(hash(digest)), (
    SELECT count(*) FROM internal.findings WHERE $run IS NULL OR run_id = $run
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
