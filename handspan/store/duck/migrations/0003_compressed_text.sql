-- Left to choose, DuckDB packs text with FSST, which takes three times as long as zstd and twice
-- the space. A column's compression cannot be altered, so both tables are made anew.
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

-- A null in `content` stands for the same entry of the assembled record with this span's id.
CREATE TABLE internal.packed_sightings (
    trace_id VARCHAR NOT NULL,
    span_id VARCHAR NOT NULL,
    parent_span_id VARCHAR,
    name VARCHAR,
    start_ns BIGINT NOT NULL,
    end_ns BIGINT,
    attributes JSON NOT NULL USING COMPRESSION zstd,
    content JSON NOT NULL USING COMPRESSION zstd
);
INSERT INTO internal.packed_sightings BY NAME SELECT * EXCLUDE (digest) FROM internal.sightings;
DROP TABLE internal.sightings;
ALTER TABLE internal.packed_sightings RENAME TO sightings;
