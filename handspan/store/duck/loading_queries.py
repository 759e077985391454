"""The SQL of loading. Users' text only ever enters as a parameter, or in the table `arrived`.

Wide columns of the store are only read by `rowid`, which lets DuckDB skip the other row groups.
"""

from handspan.store.rows import CLOSED, COLUMNS, HAS_CONTENT

GIVEN_TRACES = """trace_id IN (SELECT unnest(from_json($traces, '["VARCHAR"]')))"""
_SAME_SPAN = "met.run_id = staged.run_id AND met.span_id = staged.span_id"

_COPIED = {name: column for name, column in COLUMNS.items() if not column.clickhouse_only}
_CASTS = {
    "text": "{}",
    "count": "TRY_CAST({} AS BIGINT)",
    "number": "TRY_CAST({} AS DOUBLE)",
    "flag": "{} IS NOT NULL",
}
# One call extracts all attributes as a list, so that each span's JSON is parsed once.
_PATHS = ", ".join(f"""'$."{column.attribute}"'""" for column in _COPIED.values())
_VALUES = {
    name: _CASTS[column.type].format(f"extracted[{at}]")
    for at, (name, column) in enumerate(_COPIED.items(), start=1)
}
_VALUES["run_id"] = f"coalesce({_VALUES['run_id']}, trace_id)"

_HAS_CONTENT = "strlen(content) > 2"
_RANK_WITHOUT_CONTENT = f"{CLOSED} * (end_ns IS NOT NULL)::INT"

# Stored JSON is hashed in DuckDB's spelling, which differs from ours in numbers and escapes.
_CONTENT = "CASE WHEN contains(content, '\\u') THEN json(content) ELSE content END"

# The content itself is left out, to be copied only once.
STAGE = f"""
CREATE OR REPLACE TEMP TABLE staged AS
WITH lines AS (
    SELECT * REPLACE (json(attributes) AS attributes),
        json_extract_string(attributes, [{_PATHS}]) AS extracted
    FROM arrived
)
SELECT
    * EXCLUDE (extracted, content),
    {", ".join(f"{value} AS {name}" for name, value in _VALUES.items())},
    md5_number(attributes::VARCHAR || ({_CONTENT})::VARCHAR) AS digest,
    {_RANK_WITHOUT_CONTENT} + {HAS_CONTENT} * ({_HAS_CONTENT})::INT AS row_rank
FROM lines
"""

DROP_DOUBLES = """
DELETE FROM staged WHERE line NOT IN (
    SELECT arg_max(line, (row_rank, line)) FROM staged GROUP BY run_id, span_id
)
"""

# The stored rows that have a staged one's id.
MEET = f"""
CREATE OR REPLACE TEMP TABLE met AS
SELECT rowid AS place, run_id, span_id, parent_span_id, start_ns, end_ns, digest, assembled,
    {_RANK_WITHOUT_CONTENT} AS least_rank
FROM internal.spans WHERE rowid IN (
    SELECT kept.rowid FROM internal.spans AS kept SEMI JOIN staged USING (run_id, span_id)
)
"""

# `rows.wins` in SQL. Stored content is slow to read, so the last statement reads it only where it
# decides. The second keeps a re-imported export from replacing a record built from foreign spans.
DROP_SUPERSEDED = f"""
DELETE FROM staged USING met WHERE {_SAME_SPAN} AND (
    least_rank > row_rank
    OR (met.digest = staged.digest AND (met.end_ns IS NULL) = (staged.end_ns IS NULL))
);
DELETE FROM staged USING internal.sightings AS foreign_span, met
WHERE {_SAME_SPAN} AND met.assembled AND staged.assembled
    AND foreign_span.trace_id = staged.trace_id AND foreign_span.span_id = staged.span_id;
DELETE FROM staged WHERE (run_id, span_id) IN (
    SELECT (run_id, span_id) FROM internal.spans WHERE {_HAS_CONTENT} AND rowid IN (
        SELECT place FROM met, staged WHERE {_SAME_SPAN} AND least_rank + {HAS_CONTENT} > row_rank
    )
)
"""

# A newly assembled record replaces the stored one whatever their ranks, even if only times differ.
DROP_UNCHANGED = f"""
DELETE FROM staged USING met WHERE {_SAME_SPAN} AND met.digest = staged.digest
    AND met.start_ns = staged.start_ns AND met.end_ns IS NOT DISTINCT FROM staged.end_ns
    AND met.parent_span_id IS NOT DISTINCT FROM staged.parent_span_id
"""
COUNT_ADDED = """
SELECT count(*) FILTER (place IS NULL), count(place)
FROM staged LEFT JOIN met USING (run_id, span_id) WHERE record = 'boundary'
"""
DROP_REPLACED = f"""
DELETE FROM internal.spans WHERE rowid IN (SELECT place FROM met, staged WHERE {_SAME_SPAN})
"""
STAGED_LINES = "SELECT line FROM staged ORDER BY rowid"
KEEP_STAGED = """
INSERT INTO internal.spans BY NAME
SELECT * EXCLUDE (line, row_rank) FROM staged POSITIONAL JOIN arrived
"""
FINISH_STAGED = """
INSERT INTO internal.unchecked
SELECT run_id FROM (SELECT DISTINCT run_id FROM staged) ANTI JOIN internal.unchecked USING (run_id);
DROP TABLE staged
"""

FOREIGN_TRACES = (
    "SELECT DISTINCT trace_id FROM staged SEMI JOIN internal.sightings USING (trace_id)"
)
# Of the given traces, those that the store has a span of, with about how much text they hold.
_TOKENS = " + ".join(
    f"coalesce({part}_tokens, 0)::DOUBLE"
    for part in ("briefing", "result", "message", "tool_result")
)
STORED_TRACES = f"""
SELECT trace_id, sum(tokens) FROM (
    SELECT trace_id, {_TOKENS} AS tokens FROM internal.spans WHERE {GIVEN_TRACES}
    UNION ALL SELECT trace_id, 0 FROM internal.sightings WHERE {GIVEN_TRACES}
) GROUP BY trace_id
"""
EVERY_FOREIGN_TRACE = "SELECT trace_id FROM internal.sightings GROUP BY ALL ORDER BY min(rowid)"
_OF_TRACES = "FROM internal.{0} WHERE rowid IN (SELECT rowid FROM internal.{0} WHERE {1})"
_SPAN = "trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes"
FOREIGN_SPANS = f"SELECT rowid, {_SPAN}, content {_OF_TRACES.format('sightings', GIVEN_TRACES)}"
OWN_SPANS = (
    f"SELECT {_SPAN}, '{{}}' {_OF_TRACES.format('spans', f'NOT assembled AND {GIVEN_TRACES}')}"
)
_ASSEMBLED = _OF_TRACES.format("spans", f"assembled AND {GIVEN_TRACES}")
ASSEMBLED_SPANS = f"SELECT {_SPAN}, content {_ASSEMBLED}"
DROP_FOREIGN = """
DELETE FROM internal.sightings WHERE rowid IN (SELECT unnest(from_json(?, '["BIGINT"]')))
"""
KEEP_FOREIGN = "INSERT INTO internal.sightings BY NAME SELECT * EXCLUDE (line) FROM arrived"

FIND_UNDONE = f"""
CREATE OR REPLACE TEMP TABLE undone AS
FROM (SELECT rowid AS place, run_id, span_id, record {_ASSEMBLED})
WHERE run_id || '/' || span_id NOT IN (SELECT unnest(from_json($wanted, '["VARCHAR"]')))
"""
COUNT_UNDONE = "SELECT count(*) FROM undone WHERE record = 'boundary'"
DROP_UNDONE = """
DELETE FROM internal.spans WHERE rowid IN (SELECT place FROM undone);
DELETE FROM internal.findings WHERE run_id IN (SELECT run_id FROM undone);
DELETE FROM internal.observations WHERE run_id IN (SELECT run_id FROM undone);
DELETE FROM internal.figures WHERE run_id IN (SELECT run_id FROM undone);
DELETE FROM internal.entries WHERE run_id IN (SELECT run_id FROM undone);
DELETE FROM internal.unchecked WHERE run_id IN (SELECT run_id FROM undone);
INSERT INTO internal.unchecked
SELECT DISTINCT run_id FROM internal.spans SEMI JOIN undone USING (run_id)
"""

OFFSETS = "SELECT file, bytes FROM internal.folded"
FORGET_OFFSETS = "DELETE FROM internal.folded WHERE file IN (SELECT unnest(?::VARCHAR[]))"
NOTE_OFFSETS = "INSERT INTO internal.folded SELECT unnest(?::VARCHAR[]), unnest(?::BIGINT[])"
NOTE_DAMAGED = "INSERT INTO internal.state VALUES ('damaged_lines', ?)"
_LAST_ROW = "FROM internal.spans WHERE rowid = (SELECT max(rowid) FROM internal.spans)"
TRY_LAST_ROW = f"SELECT hash(COLUMNS(*)) {_LAST_ROW}"
# To read one row's text, DuckDB unpacks that of its whole row group.
TRY_LAST_ROW_BUT_TEXT = f"SELECT hash(COLUMNS(* EXCLUDE (attributes, content))) {_LAST_ROW}"

# Rows stay in memory until a checkpoint. By default the allocator keeps hundreds of MiB once freed.
BE_LEAN = """
SET threads = 1;
SET checkpoint_threshold = '4MiB';
SET allocator_flush_threshold = '1MiB';
SET allocator_bulk_deallocation_flush_threshold = '1MiB'
"""
