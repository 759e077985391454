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
