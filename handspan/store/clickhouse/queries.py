"""All SQL but migrations and pruning. Users' text only enters as a parameter or in `given`.

ClickHouse reads an alias where a column of the same name is meant, so no alias here repeats one.
"""

from collections.abc import Collection

from handspan.store.faults import FINDING_COLUMNS

TABLES = """
SELECT arrayStringConcat(groupArray(name), ' ') FROM system.tables
WHERE database = {database:String}
"""
HAS_DATABASE = "SELECT count() FROM system.databases WHERE name = {database:String}"
CREATE_DATABASE = "CREATE DATABASE IF NOT EXISTS {database:Identifier}"
CREATE_MIGRATIONS = """
CREATE TABLE IF NOT EXISTS internal_migrations (version UInt32, name String)
ENGINE = ReplacingMergeTree ORDER BY version
"""
FORMAT_VERSION = "SELECT max(version) FROM internal_migrations"

_KEPT = "span_id, version, digest, has_content, start_ns, end_ns, parent_span_id"
_SPAN = "trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes"
# The runs are found first, by the index on traces, so that FINAL merges only their rows.
_OF_TRACES = """
run_id IN (SELECT run_id FROM internal_spans WHERE trace_id IN given) AND trace_id IN given
"""
KEPT_SPANS = f"""
SELECT run_id, {_KEPT}, undone, record FROM internal_spans FINAL WHERE run_id IN given
"""
KEPT_FOREIGN = f"""
SELECT trace_id, {_KEPT}, false, 'sighting' FROM internal_sightings FINAL WHERE trace_id IN given
"""
KEPT_ASSEMBLED = f"""
SELECT trace_id, run_id, {_KEPT}, undone, record FROM internal_spans FINAL
WHERE {_OF_TRACES} AND assembled
"""
FOREIGN_TRACES = "SELECT DISTINCT trace_id FROM internal_sightings WHERE trace_id IN given"
_FOREIGN_SPANS = "FROM internal_sightings FINAL WHERE trace_id IN given"
_OWN_SPANS = f"FROM internal_spans FINAL WHERE {_OF_TRACES} AND NOT assembled"
FOREIGN_SPANS = f"SELECT version, {_SPAN}, content {_FOREIGN_SPANS}"
OWN_SPANS = f"SELECT version, {_SPAN}, '{{}}' {_OWN_SPANS}"
# A span is only ever added, or replaced by a higher version, so an equal sum means no change.
INPUT_VERSIONS = f"""
SELECT trace_id, sum(toUInt128(version)) FROM (
    SELECT trace_id, version {_FOREIGN_SPANS} UNION ALL SELECT trace_id, version {_OWN_SPANS}
) GROUP BY trace_id
"""
RUNS_OF_TRACES = f"""
SELECT trace_id, run_id, countIf(record = 'boundary'), countIf(record = 'model_call')
FROM internal_live WHERE {_OF_TRACES} GROUP BY trace_id, run_id
"""

MARKS = """
SELECT id, token, early AND at > now() - {abandoned:UInt32} FROM internal_marks FINAL
WHERE kind = {kind:String} AND done = 0
"""
MARKS_OF = MARKS + "AND id IN given"
CLAIMS = """
WITH splitByChar(' ', id) AS words, toUInt64OrZero(words[-1]) AS owner
SELECT arrayStringConcat(arrayPopBack(words), ' ') AS claimed, id, token, owner IN (
    SELECT token FROM internal_marks WHERE kind = 'checker' GROUP BY token
    HAVING max(done) = 0 AND max(at) > now() - {lease:UInt32}
) FROM internal_marks FINAL
WHERE kind = 'claim' AND done = 0 AND claimed IN given AND owner != {checker:UInt64}
"""
AMONG_AGENTS = """
SELECT DISTINCT run_id FROM internal_spans
WHERE run_id IN given AND has({agents:Array(String)}, agent)
"""
MARK_ALL = """
INSERT INTO internal_marks (kind, id, token, early, done)
SELECT DISTINCT 'run', run_id, {token:UInt64}, true, 0 FROM internal_spans
"""
MARK_AGENTS = MARK_ALL + "WHERE has({agents:Array(String)}, agent)"
MARK_UNMET = """
INSERT INTO internal_marks (kind, id, token, early, done)
SELECT DISTINCT 'run', run_id, {token:UInt64}, true, 0
FROM internal_findings FINAL ARRAY JOIN observed AS o WHERE NOT o.is_met AND o.subject IN given
"""
NOW = "SELECT toUnixTimestamp64Micro(now64(6))"
JUDGED_BY = """
SELECT topic, name, value FROM internal_state FINAL WHERE topic IN ('rules', 'habits', 'hops')
"""
HASH_KEYS = "SELECT name FROM internal_state FINAL WHERE topic = 'hash_key' ORDER BY version, name"
LIVE_RUNS = "SELECT DISTINCT run_id FROM internal_live WHERE run_id IN given"
RESULT_TYPES = """
SELECT agent, result_types, count() FROM internal_live
WHERE result_types IS NOT NULL AND status = 'ok' AND kind != 'node' GROUP BY agent, result_types
"""

RUN_SIZES = """
SELECT run_id, sum(
    200 + coalesce(briefing_tokens, 0)
    + coalesce(result_tokens, message_tokens, tool_result_tokens, 0)
), min(start_ns), max(start_ns)
FROM internal_live WHERE run_id IN given GROUP BY run_id ORDER BY min(start_ns), run_id
"""
SPANS = f"""
SELECT run_id, {_SPAN}, content FROM internal_live WHERE run_id IN given
ORDER BY start_ns, end_ns DESC NULLS FIRST, span_id
"""
_CHOSEN = "({every:Bool} OR run_id IN given)"
_FOUND = f"FROM internal_findings FINAL ARRAY JOIN found AS f WHERE {_CHOSEN}"
COUNT_OBSERVATIONS = f"""
SELECT o.subject, count(), countIf(o.is_met) FROM internal_findings FINAL ARRAY JOIN observed AS o
WHERE startsWith(o.subject, {{prefix:String}}) AND {_CHOSEN} GROUP BY o.subject ORDER BY o.subject
"""
_FINDING = ", ".join(name if name == "run_id" else f"f.{name}" for name in FINDING_COLUMNS)
FINDINGS = f"""
SELECT {_FINDING} {_FOUND}
ORDER BY f.start_ns, f.boundary_id, f.rule, f.field, run_id, f.turn, f.fault
"""
# The figures come first, so that only the runs with a worst finding have their text read.
_WEIGHT = "(coalesce(f.tokens, 0), f.start_ns, f.boundary_id, run_id, f.turn)"
FAULTS = f"""
SELECT f.fault, argMax(run_id, {_WEIGHT}), min((f.start_ns, f.boundary_id)), count(),
    countIf(f.turn = 0), argMaxIf(run_id, (f.start_ns, f.boundary_id, run_id), f.turn = 0),
    sum(coalesce(f.tokens, 0))
{_FOUND} GROUP BY f.fault
"""
WORST_FINDINGS = f"""
SELECT f.fault, {_FINDING} FROM internal_findings FINAL ARRAY JOIN found AS f WHERE run_id IN given
ORDER BY {_WEIGHT} DESC LIMIT 1 BY f.fault
"""
SCOPE = f"""
SELECT uniqExact(run_id), countIf(is_boundary), countIf(is_unjudged) FROM (
    SELECT run_id, true AS is_boundary,
        assembled AND coalesce(status, '') = 'unfinished' AND end_ns IS NOT NULL AS is_unjudged
    FROM internal_live WHERE record = 'boundary' AND {_CHOSEN}
    UNION ALL SELECT run_id, false, false FROM internal_findings FINAL
    WHERE notEmpty(found) AND {_CHOSEN}
)
"""
COVERAGE = f"""
SELECT sum(agents), sum(with_content), countIf(agents = 1 AND entries = 1), sum(calls), (
    SELECT uniqExact(trace_id) FROM internal_sightings
    WHERE {{every:Bool}} AND trace_id NOT IN (SELECT trace_id FROM internal_live)
) FROM (
    SELECT countIf(record = 'boundary') AS agents, countIf(coalesce(kind, '') = 'entry') AS entries,
        count(coalesce(briefing_tokens, result_tokens)) AS with_content,
        countIf(record = 'model_call') AS calls
    FROM internal_live WHERE {_CHOSEN} GROUP BY run_id
)
"""

UNINDEXED = """
SELECT run_id, version FROM internal_findings FINAL
WHERE (run_id, version) NOT IN (SELECT run_id, version FROM internal_entries)
"""
ENTRIES = "(SELECT * FROM internal_entries FINAL WHERE NOT gone)"
HAS_TERMS = """(run_id, version) IN (
    SELECT run_id, version FROM internal_terms WHERE term IN ({terms})
    GROUP BY run_id, version HAVING uniqExact(term) = {count}
)"""

_FAILED = "countIf(record = 'boundary' AND coalesce(status, '') = 'error')"
_UNFINISHED = """countIf(
    record = 'boundary' AND coalesce(status, '') = 'unfinished'
    AND (NOT assembled OR end_ns IS NULL)
)"""
_RUNS_WITH = "run_id IN (SELECT run_id FROM internal_live WHERE {})".format
_RUN_FILTERS = {
    "label": "label = {label:String}",
    "since": _RUNS_WITH("start_ns >= toInt128({since:Int64}) * 1000")
    + " AND toUnixTimestamp64Micro(started_at) >= {since:Int64}",
    "agent": _RUNS_WITH("agent = {agent:String} OR sender = {agent:String}"),
    "until": "toUnixTimestamp64Micro(started_at) < {until:Int64}",
    "status": f"""run_id IN (
        SELECT run_id FROM internal_live GROUP BY run_id
        HAVING CASE {{status:String}} WHEN 'failed' THEN {_FAILED} > 0
            WHEN 'unfinished' THEN {_UNFINISHED} > 0 ELSE {_FAILED} + {_UNFINISHED} = 0 END
    )""",
    "invocation": _RUNS_WITH("invocation = {invocation:String}"),
    "name": _RUNS_WITH(
        "run_name = {name:String} OR agent = {name:String} OR run_id = {keyed:String}"
        " OR startsWith(run_id, {prefix:String})"
    ),
}


def runs(filters: Collection[str]) -> str:
    """The rows of the `runs` view that pass those of `Selection.filters`."""
    where = " AND ".join(["true", *(_RUN_FILTERS[n] for n in filters if n in _RUN_FILTERS)])
    if "rule" in filters:
        found = f"rule = {{rule:String}} AND {_OF_AGENT if 'agent' in filters else 'true'}"
        where += f" AND run_id IN (SELECT run_id FROM findings WHERE {found})"
    if "newest" in filters:
        where = f"""run_id IN (
            SELECT run_id FROM runs WHERE {where}
            ORDER BY started_at DESC, run_id DESC LIMIT {{newest:UInt32}}
        )"""
    return f"SELECT * FROM runs WHERE {where} ORDER BY started_at, run_id"


COUNTS = """
SELECT
    uniqExact(run_id) AS runs, countIf(record = 'boundary') AS boundaries,
    countIf(coalesce(status, '') = 'unfinished' AND record != 'tool_call') AS unfinished,
    countIf(record = 'model_call') AS model_calls,
    (
        SELECT sum(toUInt64OrZero(value)) FROM internal_state FINAL WHERE topic = 'damaged_lines'
    ) AS damaged_lines,
    (SELECT count() FROM internal_sightings FINAL) AS other_spans
FROM internal_live
"""
RUN_IDS_FROM = """
SELECT DISTINCT run_id FROM internal_live WHERE startsWith(run_id, {prefix:String}) LIMIT 2
"""
_REVISION = """
SELECT count(), sum(version), (SELECT count() FROM findings {0}), (
    SELECT count() > 0 FROM (
        SELECT id AS run_id FROM internal_marks FINAL WHERE kind = 'run' AND done = 0
    ) {0}
) FROM internal_live {0}
""".format
REVISION = _REVISION("")
REVISION_OF_RUN = _REVISION("WHERE run_id = {run:String}")

_OF_AGENT = "(agent = {agent:String} OR sender = {agent:String})"
VIEW_ROWS = {
    "boundaries": f"""
        SELECT * FROM boundaries WHERE run_id IN given AND ({{anyone:Bool}} OR {_OF_AGENT})
        ORDER BY started_at, duration_ms DESC NULLS FIRST, boundary_id
    """,
    "model_calls": f"""
        SELECT * FROM model_calls WHERE run_id IN given AND (
            {{anyone:Bool}} OR (boundary_id IS NULL AND {{agent:String}} = 'main')
            OR (run_id, coalesce(boundary_id, '')) IN (
                SELECT run_id, boundary_id FROM boundaries WHERE run_id IN given AND {_OF_AGENT}
            )
        )
        ORDER BY started_at, run_id, boundary_id
    """,
}

CANONICAL = "SELECT formatQuerySingleLine({text:String})"
OFF_LIMITS = """
SELECT 'database', name FROM system.databases WHERE name != currentDatabase()
UNION ALL SELECT 'table', name FROM system.tables WHERE database = currentDatabase()
UNION ALL SELECT 'function', name FROM system.table_functions
UNION ALL SELECT 'function', name FROM system.functions WHERE origin != 'System'
"""
