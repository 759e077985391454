"""The sums over runs' figures, in SQL that both stores speak but for a `Dialect`.

`{crossing}` and the other tables of `figures.py` have only the rows that are asked about.
`$name` is a parameter, and `@name` a list of texts that goes beside the query. ClickHouse reads
an alias where a column of the same name is meant, so no alias here repeats one.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from handspan.store.figures import TABLES, Account, Crossing, Usage

LIST = re.compile(r"@(\w+)")


class Dialect(NamedTuple):
    runs: str
    """The table with a row for each run."""
    unnested: Callable[[str, Sequence[str], str], str]
    """For a table, some of its columns and a condition on runs: a query for those rows."""
    each: str
    """The function that makes rows of a list."""
    quotient: str
    """The function that divides whole numbers, and rounds down."""
    low_median: str
    """That of `{}`."""
    fine_sum: str
    """The sum of floats whose error does not grow with their number."""


_COUNT = "count(CASE WHEN {} THEN 1 END)".format
_ORDER = "run_start_ns, run_id, place"
_TOKENS = "coalesce(result_tokens, 0)"
_LOAD = f"CASE WHEN budget > 0 THEN CAST({_TOKENS} AS DOUBLE) / budget ELSE 0 END"
_RESULTS = "{crossing} WHERE standing <> ''"
_NUMBERS = "(SELECT CAST(member AS BIGINT) FROM @{})".format
_OF_HOPS = f"hop IN {_NUMBERS('hops')}"
_WENT_WRONG = "(ending IN ('error', 'unfinished') AND NOT {is_running})"
_STANDINGS = ", ".join(_COUNT(f"standing = '{s}'") for s in ("over", "near", "within", "answer"))

HOPS = f"""
SELECT hop, min(sender), min(agent), count(*), {_COUNT("ending = 'error'")},
    {_COUNT("ending = 'unfinished' AND NOT {is_running}")}, {_COUNT("ending = 'unjudged'")},
    {_COUNT("{is_running}")}, sum(coalesce(briefing_tokens, 0)), sum({_TOKENS}), {_STANDINGS},
    {_COUNT("standing <> '' AND result_shape IN ('structured', 'sectioned')")},
    {_COUNT("budget > 0 AND result_shape = 'prose'")},
    sum(CASE WHEN budget > 0 THEN {_TOKENS} ELSE 0 END), sum(declared), sum(kept),
    {_COUNT("is_breached")}
FROM {{crossing}} GROUP BY hop ORDER BY min(({_ORDER}))
"""
LARGEST_RESULTS = f"""
SELECT hop, max(({_TOKENS}, {_LOAD}, budget)) FROM {_RESULTS} GROUP BY hop
ORDER BY max(({_LOAD}, {_TOKENS})) DESC, min(({_ORDER}))
"""
MEDIAN_HANDED_ON = "SELECT {low_median[result_tokens]} FROM {crossing} WHERE budget > 0"
FAULTS_AT_HOPS = "SELECT DISTINCT fault, harm, hop, loser_hop, loss <> '' FROM {hit}"
FIELDS_LOST = f"""
SELECT hop, {_COUNT("loss = 'declared'")}, {_COUNT("loss = 'other'")}
FROM (SELECT DISTINCT run_id, place, hop, loss, field FROM {{hit}} WHERE loss <> '') GROUP BY hop
"""
LOSSY_CALLS = f"""
SELECT hop, {_COUNT("nth * 2 <= n")}, {_COUNT("nth * 2 > n")} FROM (
    SELECT hop, is_breached OR coalesce(lost, false) AS is_lossy,
        count(*) OVER (PARTITION BY hop) AS n,
        row_number() OVER (PARTITION BY hop ORDER BY {_ORDER}) AS nth
    FROM {{crossing}} AS c LEFT JOIN (
        SELECT DISTINCT run_id, lost_at AS place, true AS lost FROM (
            SELECT run_id, {{each}}([place, loser_place]) AS lost_at FROM {{hit}} WHERE loss <> ''
        )
    ) AS h USING (run_id, place) WHERE {_OF_HOPS}
) WHERE is_lossy GROUP BY hop
"""
# At least three results to a stretch, so that one outlier cannot make it contradict the halves.
MEDIANS_IN_TURN = f"""
SELECT hop, part, {{low_median[size]}} FROM (
    SELECT hop, size, {{each}}([
        {{quotient}}(nth * least(n, greatest({{quotient}}(n, 3), 2), $stretches) - 1, n),
        {{quotient}}(nth * 2 - 1, n) - 2
    ]) AS part FROM (
        SELECT hop, {_TOKENS} AS size, CAST(count(*) OVER (PARTITION BY hop) AS BIGINT) AS n,
            CAST(row_number() OVER (PARTITION BY hop ORDER BY {_ORDER}) AS BIGINT) AS nth
        FROM {_RESULTS} AND {_OF_HOPS}
    )
) GROUP BY hop, part ORDER BY hop, part
"""
BY_SIZE = f"""
SELECT hop, nth - 1, size, {_ORDER} FROM (
    SELECT hop, {_TOKENS} AS size, {_ORDER},
        CAST(row_number() OVER (PARTITION BY hop ORDER BY {_TOKENS}, {_ORDER}) AS BIGINT) AS nth
    FROM {_RESULTS} AND {_OF_HOPS}
) WHERE hop + nth - 1 IN {_NUMBERS("ranks")}
"""
FURTHEST_OVER = f"""
SELECT hop, size, {_ORDER} FROM (
    SELECT hop, {_TOKENS} AS size, {_ORDER},
        row_number() OVER (PARTITION BY hop ORDER BY {_LOAD} DESC, {_TOKENS}, {_ORDER}) AS nth
    FROM {{crossing}} WHERE standing = 'over' AND {_OF_HOPS}
) WHERE nth <= $most
"""
WORST_IN_STRIDES = f"""
SELECT max((share, size, -nth, run_id, place)) FROM (
    SELECT {_LOAD} AS share, {_TOKENS} AS size, run_id, place,
        CAST(row_number() OVER (ORDER BY {_ORDER}) AS BIGINT) AS nth
    FROM {_RESULTS}
) GROUP BY {{quotient}}(nth - 1, $stride) ORDER BY min(nth)
"""
WORST_BOUNDARIES = f"""
SELECT run_id, boundary_id FROM {{crossing}} AS c LEFT JOIN (
    SELECT run_id, place, min(harm) AS worst FROM {{hit}} GROUP BY run_id, place
) AS h USING (run_id, place)
ORDER BY least(coalesce(worst, $harms), CASE WHEN {_WENT_WRONG} THEN $wrong ELSE $harms END),
    NOT {_WENT_WRONG}, {_LOAD} DESC, {_TOKENS} DESC, {_ORDER}
LIMIT $most
"""
_BY_RUN = f"""
SELECT run_id, run_start_ns, 1 AS is_boundary,
    CASE WHEN {_WENT_WRONG} THEN $wrong ELSE -1 END AS kind_of_harm FROM {{crossing}}
UNION ALL SELECT run_id, run_start_ns, 0, harm FROM {{hit}}
"""
CROSSINGS = f"""
SELECT run_id, {", ".join(Crossing._fields)} FROM {{crossing}}
WHERE concat(run_id, '-', CAST(place AS VARCHAR)) IN (SELECT member FROM @keys)
"""


def worst_runs(harms: int) -> str:
    """Each row starts with how many runs have a boundary or a finding, and how many a boundary."""
    counts = ", ".join(f"{_COUNT(f'kind_of_harm = {harm}')} DESC" for harm in range(harms))
    return f"""
    SELECT count(*) OVER (), sum(max(is_boundary)) OVER (), run_id, max(is_boundary)
    FROM ({_BY_RUN}) GROUP BY run_id, run_start_ns
    ORDER BY max(is_boundary) DESC, {counts}, run_start_ns DESC, run_id DESC LIMIT $most
    """


def _sums(columns: Sequence[str]) -> str:
    return ", ".join(
        f"{{fine_sum}}({name}) AS all_{name}" if "usd" in name else f"sum({name}) AS all_{name}"
        for name in columns
    )


ACCOUNT_TERMS = Account._fields[Account._fields.index("boundaries") :]
SPEND_TERMS = Usage._fields[Usage._fields.index("calls") :]
_FIRST_SEEN = "min((run_start_ns, run_id, turn))"
ACCOUNTS_BY_AGENT = f"""
SELECT agent, {_sums(ACCOUNT_TERMS)} FROM {{account}} GROUP BY agent ORDER BY {_FIRST_SEEN}
"""
SPEND = f"""
SELECT hop, agent, model, {_sums(SPEND_TERMS)} FROM {{usage}}
GROUP BY hop, agent, model ORDER BY {_FIRST_SEEN}
"""
# A run's row of a bill needs none of the terms of agents.
BILL_TERMS = tuple(term for term in ACCOUNT_TERMS if not re.match("whole|paired|returned", term))
COSTLIEST_RUNS = f"""
SELECT count(*) OVER (), run_id, run_name,
    {", ".join(f"all_{term}" for term in (*BILL_TERMS, *SPEND_TERMS))}
FROM (
    SELECT run_id, run_start_ns, run_name FROM {{runs}} WHERE {{chosen}} AND {{has[account]}}
) AS r
LEFT JOIN (SELECT run_id, {_sums(BILL_TERMS)} FROM {{account}} GROUP BY run_id) AS a USING (run_id)
LEFT JOIN (SELECT run_id, {_sums(SPEND_TERMS)} FROM {{usage}} GROUP BY run_id) AS u USING (run_id)
ORDER BY coalesce(all_input_tokens, 0) + coalesce(all_output_tokens, 0) DESC,
    coalesce(all_handed_on, 0) DESC, run_start_ns, run_id
LIMIT $most
"""

_HAS = {table: f"length({table}_{columns[0]}) > 0" for table, columns in TABLES.items()}
_CHOSEN = {
    "runs": "run_id IN (SELECT member FROM @runs)",
    "only_judged": f"({_HAS['crossing']} OR {_HAS['hit']})",
}
_COVERED = "(agent = $agent OR sender = $agent)"
_IS_RUNNING = """
(is_open AND concat(run_id, '-', boundary_id) IN (SELECT member FROM @running))
""".strip()


class _Applied:
    """Lets a template give a function its argument, as in `{low_median[size]}`."""

    def __init__(self, function: str) -> None:
        self._function = function

    def __getitem__(self, argument: str) -> str:
        return self._function.format(argument)


def written(template: str, dialect: Dialect, given: Collection[str]) -> str:
    """`given` names the parameters and lists that narrow it."""
    chosen = " AND ".join(["true", *(_CHOSEN[name] for name in _CHOSEN if name in given)])
    covered = _COVERED if "agent" in given else "true"
    is_running = _IS_RUNNING if "running" in given else "false"
    words = set(re.findall(r"\w+", f"{template} {covered} {is_running}"))
    # Only the lists that the query names are read and unpacked.
    rows = {
        table: dialect.unnested(table, [c for c in columns if c in words] or columns[:1], chosen)
        for table, columns in TABLES.items()
    }
    parts = {table: f"(SELECT * FROM ({rows[table]}) WHERE {covered})" for table in rows}
    return template.format_map(
        dialect._asdict()
        | parts
        | {"chosen": chosen, "is_running": is_running, "has": _HAS}
        | {"low_median": _Applied(dialect.low_median)}
    )
