-- One row per span. `attributes` and `content` are the span itself; the columns between are
-- copies of the attributes that queries filter and add up by. No table has an index: rows come
-- in bulk, and DuckDB would keep an index in memory.
CREATE TABLE internal.spans (
    run_id VARCHAR NOT NULL,
    span_id VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    parent_span_id VARCHAR,
    name VARCHAR,
    start_ns BIGINT NOT NULL,
    end_ns BIGINT,
    record VARCHAR NOT NULL,
    run_name VARCHAR,
    label VARCHAR,
    parent_id VARCHAR,
    kind VARCHAR,
    sender VARCHAR,
    agent VARCHAR,
    framework VARCHAR,
    status VARCHAR,
    source VARCHAR,
    untimed BOOLEAN NOT NULL,
    briefing_tokens BIGINT,
    result_tokens BIGINT,
    result_shape VARCHAR,
    result_types VARCHAR,
    offered_tokens BIGINT,
    delivered_tokens BIGINT,
    attributes JSON NOT NULL,
    content JSON NOT NULL,
    digest UHUGEINT NOT NULL
);

-- How far each spool file has been folded.
CREATE TABLE internal.folded (file VARCHAR NOT NULL, bytes BIGINT NOT NULL);

-- Runs whose findings are out of date.
CREATE TABLE internal.unchecked (run_id VARCHAR NOT NULL);

CREATE TABLE internal.state (name VARCHAR NOT NULL, value VARCHAR NOT NULL);

CREATE TABLE internal.findings (
    rule VARCHAR NOT NULL,
    severity VARCHAR NOT NULL,
    run_id VARCHAR NOT NULL,
    boundary_id VARCHAR NOT NULL,
    sender VARCHAR NOT NULL,
    agent VARCHAR NOT NULL,
    field VARCHAR,
    message VARCHAR NOT NULL,
    fix VARCHAR NOT NULL,
    source VARCHAR,
    tokens BIGINT,
    value VARCHAR,
    related_id VARCHAR
);

CREATE VIEW runs AS
SELECT
    run_id,
    coalesce(arg_min(run_name, start_ns), arg_min(agent, start_ns)) AS name,
    arg_min(label, start_ns) AS label,
    make_timestamp(min(start_ns) // 1000) AS started_at,
    count(*) FILTER (record = 'boundary') AS boundaries,
    coalesce(sum(result_tokens), 0)::BIGINT AS result_tokens,
    count(*) FILTER (record = 'model_call') AS model_calls
FROM internal.spans
GROUP BY run_id;

CREATE VIEW boundaries AS
SELECT
    span_id AS boundary_id,
    run_id,
    parent_id,
    kind,
    sender,
    agent,
    framework,
    status,
    make_timestamp(start_ns // 1000) AS started_at,
    CASE WHEN NOT untimed THEN (end_ns - start_ns) / 1e6 END AS duration_ms,
    content ->> '$."handspan.briefing"' AS briefing,
    content ->> '$."handspan.result"' AS result,
    briefing_tokens,
    result_tokens,
    result_shape,
    source,
    offered_tokens,
    delivered_tokens,
    attributes ->> '$."error.type"' AS error_type,
    content ->> '$."handspan.error.message"' AS error,
    attributes
FROM internal.spans
WHERE record = 'boundary';

CREATE VIEW model_calls AS
SELECT
    run_id,
    parent_id AS boundary_id,
    attributes ->> '$."gen_ai.request.model"' AS model,
    (attributes ->> '$."gen_ai.usage.input_tokens"')::BIGINT AS input_tokens,
    (attributes ->> '$."gen_ai.usage.output_tokens"')::BIGINT AS output_tokens,
    (attributes ->> '$."gen_ai.usage.cache_read.input_tokens"')::BIGINT AS cached_tokens,
    (attributes ->> '$."handspan.cost_usd"')::DOUBLE AS cost_usd,
    attributes ->> '$."gen_ai.response.finish_reasons"[0]' AS stop_reason,
    coalesce(
        attributes ->> '$."handspan.request.schema"',
        attributes ->> '$."handspan.request.strict_tools"'
    ) AS schema,
    attributes ->> '$."gen_ai.provider.name"' AS provider,
    coalesce(attributes ->> '$."handspan.status"', 'ok') AS status,
    attributes ->> '$."error.type"' AS error_type,
    CASE WHEN NOT untimed THEN (end_ns - start_ns) / 1e6 END AS duration_ms,
    make_timestamp(start_ns // 1000) AS started_at,
    attributes
FROM internal.spans
WHERE record = 'model_call';

CREATE VIEW findings AS SELECT * FROM internal.findings;
