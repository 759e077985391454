-- There are no transactions, so each statement may run twice, or in two processes at once.
-- Rows are never updated or deleted: of two with one key the higher `version` stands, and every
-- read says FINAL. A semicolon at the end of a line ends a statement.

-- `attributes` and `content` are the span itself. The columns between are copies, so that an
-- aggregate reads no JSON. A run's spans lie together, and a day can be dropped as a whole.
CREATE TABLE IF NOT EXISTS internal_spans (
    run_id String,
    span_id String,
    trace_id String,
    parent_span_id Nullable(String),
    name Nullable(String),
    start_ns Int64,
    end_ns Nullable(Int64),
    record LowCardinality(String),
    run_name Nullable(String),
    label Nullable(String),
    invocation Nullable(String),
    parent_id Nullable(String),
    kind Nullable(String),
    sender Nullable(String),
    agent Nullable(String),
    framework Nullable(String),
    status Nullable(String),
    source Nullable(String),
    error_type Nullable(String),
    briefing_tokens Nullable(Int64),
    result_tokens Nullable(Int64),
    result_shape Nullable(String),
    result_types Nullable(String),
    offered_tokens Nullable(Int64),
    delivered_tokens Nullable(Int64),
    model Nullable(String),
    provider Nullable(String),
    input_tokens Nullable(Int64),
    output_tokens Nullable(Int64),
    cached_tokens Nullable(Int64),
    cost_usd Nullable(Float64),
    untimed Bool,
    assembled Bool,
    -- An assembled record that a later span took back.
    undone Bool,
    attributes String CODEC(ZSTD(3)),
    content String CODEC(ZSTD(3)),
    has_content Bool,
    digest UInt64,
    version UInt64,
    INDEX by_run run_id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(version)
PARTITION BY toYYYYMMDD(toDateTime(intDiv(start_ns, 1000000000), 'UTC'))
ORDER BY (run_id, span_id)
SETTINGS index_granularity = 1024, fsync_after_insert = 1, fsync_part_directory = 1;

-- Other tracers' spans, measured and redacted.
CREATE TABLE IF NOT EXISTS internal_sightings (
    trace_id String,
    span_id String,
    parent_span_id Nullable(String),
    name Nullable(String),
    start_ns Int64,
    end_ns Nullable(Int64),
    attributes String CODEC(ZSTD(3)),
    content String CODEC(ZSTD(3)),
    has_content Bool,
    digest UInt64,
    version UInt64,
    INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(version)
PARTITION BY toYYYYMMDD(toDateTime(intDiv(start_ns, 1000000000), 'UTC'))
ORDER BY (trace_id, span_id)
SETTINGS index_granularity = 1024, fsync_after_insert = 1, fsync_part_directory = 1;

-- All of a run's findings are one row, so that one insert replaces them. The last three members
-- order and group them without a join; see `faults.py`.
CREATE TABLE IF NOT EXISTS internal_findings (
    run_id String,
    found Array(Tuple(
        rule String, severity String, boundary_id String, sender String, agent String,
        field Nullable(String), message String, fix String, source Nullable(String),
        tokens Nullable(Int64), value Nullable(String), related_id Nullable(String),
        start_ns Int64, fault Int64, turn UInt32
    )) CODEC(ZSTD(3)),
    version UInt64
)
ENGINE = ReplacingMergeTree(version)
ORDER BY run_id
SETTINGS index_granularity = 1024, fsync_after_insert = 1, fsync_part_directory = 1;

-- Work that is owed: runs to check and traces to assemble. If the TTL removes a `done` row before
-- it has met the row that it replaces, the work is merely done again.
CREATE TABLE IF NOT EXISTS internal_marks (
    kind LowCardinality(String),
    id String,
    token UInt64,
    -- Left before the write that it tells of, which may thus still be on its way.
    early Bool,
    done UInt8,
    at DateTime('UTC') DEFAULT now()
)
ENGINE = ReplacingMergeTree(done)
ORDER BY (kind, token, id)
TTL at + INTERVAL 5 MINUTE DELETE WHERE done = 1
SETTINGS merge_with_ttl_timeout = 600, fsync_after_insert = 1, fsync_part_directory = 1;

CREATE TABLE IF NOT EXISTS internal_state (
    topic LowCardinality(String),
    name String,
    value String,
    version UInt64 DEFAULT toUnixTimestamp64Micro(now64(6))
)
ENGINE = ReplacingMergeTree(version)
ORDER BY (topic, name);

CREATE VIEW IF NOT EXISTS internal_live AS SELECT * FROM internal_spans FINAL WHERE NOT undone;

CREATE VIEW IF NOT EXISTS runs AS
SELECT
    s.run_id AS run_id,
    coalesce(argMin(s.run_name, s.start_ns), argMin(s.agent, s.start_ns)) AS name,
    argMin(s.label, s.start_ns) AS label,
    fromUnixTimestamp64Micro(intDiv(min(s.start_ns), 1000), 'UTC') AS started_at,
    toInt64(countIf(s.record = 'boundary')) AS boundaries,
    sum(coalesce(s.result_tokens, 0)) AS result_tokens,
    toInt64(countIf(s.record = 'model_call')) AS model_calls
FROM internal_live AS s
GROUP BY s.run_id;

CREATE VIEW IF NOT EXISTS boundaries AS
SELECT
    span_id AS boundary_id,
    run_id,
    parent_id,
    kind,
    sender,
    agent,
    framework,
    status,
    fromUnixTimestamp64Micro(intDiv(start_ns, 1000), 'UTC') AS started_at,
    if(untimed, NULL, (end_ns - start_ns) / 1e6) AS duration_ms,
    JSONExtract(content, 'handspan.briefing', 'Nullable(String)') AS briefing,
    JSONExtract(content, 'handspan.result', 'Nullable(String)') AS result,
    briefing_tokens,
    result_tokens,
    result_shape,
    source,
    offered_tokens,
    delivered_tokens,
    error_type,
    JSONExtract(content, 'handspan.error.message', 'Nullable(String)') AS error,
    attributes
FROM internal_live
WHERE record = 'boundary';

CREATE VIEW IF NOT EXISTS model_calls AS
SELECT
    run_id,
    parent_id AS boundary_id,
    model,
    input_tokens,
    output_tokens,
    cached_tokens,
    cost_usd,
    JSONExtract(attributes, 'gen_ai.response.finish_reasons', 1, 'Nullable(String)') AS stop_reason,
    coalesce(
        JSONExtract(attributes, 'handspan.request.schema', 'Nullable(String)'),
        JSONExtract(attributes, 'handspan.request.strict_tools', 'Nullable(String)')
    ) AS schema,
    provider,
    coalesce(s.status, 'ok') AS status,
    error_type,
    if(untimed, NULL, (end_ns - start_ns) / 1e6) AS duration_ms,
    fromUnixTimestamp64Micro(intDiv(start_ns, 1000), 'UTC') AS started_at,
    attributes
FROM internal_live AS s
WHERE record = 'model_call';

CREATE VIEW IF NOT EXISTS findings AS
SELECT
    f.rule AS rule, f.severity AS severity, run_id, f.boundary_id AS boundary_id,
    f.sender AS sender, f.agent AS agent, f.field AS field, f.message AS message, f.fix AS fix,
    f.source AS source, f.tokens AS tokens, f.value AS value, f.related_id AS related_id
FROM internal_findings FINAL
ARRAY JOIN found AS f;
