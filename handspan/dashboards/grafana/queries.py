"""The sums behind the metrics, in SQL that both DuckDB and ClickHouse accept.

No alias repeats a column's name: ClickHouse would read the alias where the column is meant.
"""

BUCKETS = (100, 250, 500, 1000, 1500, 2000, 4000, 8000, 16000, 32000, 128000)
"""Upper edges, in tokens. 1,000, 2,000 and 4,000 are where the rules draw their lines."""


def _bucket(column: str) -> str:
    """The first bucket that holds the value, counted from 0. NULL has none."""
    edges = " ".join(f"WHEN {column} <= {edge} THEN {n}" for n, edge in enumerate(BUCKETS))
    return f"CASE WHEN {column} IS NULL THEN -1 {edges} ELSE {len(BUCKETS)} END"


def _without_id(column: str) -> str:
    """`worker-3f9c1a2e` as `worker-*`. One engine replaces every match and the other only the
    first, so the match runs to the name's end."""
    return f"regexp_replace({column}, '(?s)([0-9a-fA-F]{{8}}|[0-9]{{4}}).*', '*')"


CROSSINGS = f"""
SELECT
    {_without_id("sender")} AS sender_name, {_without_id("agent")} AS agent_name,
    status, result_shape,
    {_bucket("result_tokens")} AS result_bucket, {_bucket("briefing_tokens")} AS briefing_bucket,
    count(*) AS crossings, sum(result_tokens) AS returned, sum(briefing_tokens) AS briefed,
    min(started_at) AS first_at
FROM boundaries
GROUP BY sender_name, agent_name, status, result_shape, result_bucket, briefing_bucket
ORDER BY first_at, sender_name, agent_name
"""

FINDINGS = f"""
SELECT
    {_without_id("sender")} AS sender_name, {_without_id("agent")} AS agent_name,
    rule, severity, count(*) AS found
FROM findings
GROUP BY sender_name, agent_name, rule, severity
ORDER BY sender_name, agent_name
"""

MODEL_CALLS = f"""
SELECT
    {_without_id("b.sender")} AS sender_name, {_without_id("b.agent")} AS agent_name,
    m.model AS model_name, count(*) AS calls, count(m.cost_usd) AS priced,
    sum(m.cost_usd) AS cost, sum(m.input_tokens) AS tokens_in, sum(m.output_tokens) AS tokens_out,
    sum(m.cached_tokens) AS tokens_cached, min(m.started_at) AS first_at
FROM model_calls AS m
LEFT JOIN (SELECT run_id, boundary_id, sender, agent FROM boundaries) AS b
    ON b.run_id = m.run_id AND b.boundary_id = m.boundary_id
GROUP BY sender_name, agent_name, model_name
ORDER BY first_at, sender_name, agent_name, model_name
"""
