-- Left to choose, DuckDB packs text with FSST, which takes three times as long as zstd and twice
-- the space. A column's compression cannot be altered, so the table is made anew.
CREATE TABLE internal.packed_spans (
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
    attributes JSON NOT NULL USING COMPRESSION zstd,
    content JSON NOT NULL USING COMPRESSION zstd,
    digest UHUGEINT NOT NULL,
    assembled BOOLEAN DEFAULT false
);
INSERT INTO internal.packed_spans BY NAME FROM internal.spans;
DROP TABLE internal.spans;
ALTER TABLE internal.packed_spans RENAME TO spans;

-- Other tracers' spans, measured and redacted. The records that a trace's sightings add up to
-- stand in `spans`, where `assembled` marks them. A null in `content` stands for the same entry of
-- the assembled record with this span's id.
CREATE TABLE internal.sightings (
    trace_id VARCHAR NOT NULL,
    span_id VARCHAR NOT NULL,
    parent_span_id VARCHAR,
    name VARCHAR,
    start_ns BIGINT NOT NULL,
    end_ns BIGINT,
    attributes JSON NOT NULL USING COMPRESSION zstd,
    content JSON NOT NULL USING COMPRESSION zstd
);

-- Beside each finding: when its boundary started, a number for its fault, and how many findings of
-- that fault its run had before it. With them, findings are ordered and grouped without a join.
ALTER TABLE internal.findings ADD COLUMN start_ns BIGINT;
ALTER TABLE internal.findings ADD COLUMN fault BIGINT;
ALTER TABLE internal.findings ADD COLUMN turn INTEGER;

CREATE OR REPLACE VIEW findings AS
SELECT
    rule, severity, run_id, boundary_id, sender, agent, field, message, fix, source, tokens, value,
    related_id
FROM internal.findings;

-- The next check fills them in: with no rules on record, it judges every run again.
DELETE FROM internal.state WHERE name = 'rules';
