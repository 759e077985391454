-- Other tracers' spans, measured and redacted. The records that a trace's sightings add up to
-- stand in `spans`, where `assembled` marks them.
CREATE TABLE internal.sightings (
    trace_id VARCHAR NOT NULL,
    span_id VARCHAR NOT NULL,
    parent_span_id VARCHAR,
    name VARCHAR,
    start_ns BIGINT NOT NULL,
    end_ns BIGINT,
    attributes JSON NOT NULL,
    content JSON NOT NULL,
    digest UHUGEINT NOT NULL
);

ALTER TABLE internal.spans ADD COLUMN assembled BOOLEAN DEFAULT false;
