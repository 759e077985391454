"""The questions to the index of runs, in SQL that both stores speak but for a `Dialect`.

Users' text only ever enters as a parameter. A search's terms enter as their numbers.
"""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

PARAMETER = re.compile(r"\$(\w+)")
_SUMMED = ("sender", "agent", "ending", "result_tokens")


class Dialect(NamedTuple):
    entries: str
    key: str
    """The column of `entries` by which a few of them are read most cheaply."""
    has_terms: str
    """Whether an entry has all the `{count}` terms in `{terms}`."""
    unnested: Callable[[str, Sequence[str], str], str]
    """As in the dialect of `figure_queries.py`."""
    each: str
    """The function that makes rows of a list."""
    has: str
    """The function that says whether a list has a member."""


NEAR = """
SELECT leading_place, matching, place, run_id, start_ns FROM (
    SELECT run_id, start_ns, place, count(*) OVER () AS matching,
        min(CASE WHEN $start IN ('', run_id) THEN place END) OVER () AS leading_place
    FROM (
        SELECT run_id, start_ns,
            CAST(row_number() OVER (ORDER BY start_ns DESC, run_id DESC) AS BIGINT) AS place
        FROM {entries} WHERE {chosen}
    )
) WHERE abs(place - leading_place) <= $size ORDER BY place
"""
LISTED = """
SELECT run_id, {name}, label, {opening}, start_ns, boundaries, result_tokens, model_calls, failed,
    unfinished, errors, warnings, notes
FROM {entries} WHERE start_ns BETWEEN $oldest AND $newest AND {chosen}
"""
RUN_IDS = "SELECT run_id FROM {entries} WHERE {chosen} ORDER BY start_ns, run_id"
# A run has a row for each field and place at which the rule fired there, or else one of NULLs.
AT_HOP = """
SELECT run_id, shown_name, label, start_ns, took_part, field, source, times FROM (
    SELECT run_id, {name} AS shown_name, label, start_ns, {has}(agents, $to_agent) AS took_part
    FROM {entries}
) AS e LEFT JOIN (
    SELECT run_id, field, source, count(*) AS times FROM findings
    WHERE rule = $of_rule AND severity = $severity AND sender = $sender AND agent = $to_agent
    GROUP BY run_id, field, source
) AS f USING (run_id) WHERE took_part OR times > 0
"""

_COUNT = "count(CASE WHEN {} THEN 1 END)".format
SUMS = f"""
SELECT * FROM (SELECT count(*) AS n_runs FROM {{entries}} WHERE {{chosen}}) AS r CROSS JOIN (
    SELECT count(*) AS n_boundaries, count(DISTINCT agent) AS n_agents,
        {_COUNT("ending = 'error'")} AS n_failed, sum(result_tokens) AS n_tokens
    FROM ({{crossings}}) WHERE {{covered}}
) AS b CROSS JOIN (
    SELECT {_COUNT("severity = 'error'")} AS n_errors,
        {_COUNT("severity = 'warning'")} AS n_warnings, {_COUNT("severity = 'info'")} AS n_notes
    FROM findings WHERE {{covered}} AND run_id IN (SELECT run_id FROM {{entries}} WHERE {{chosen}})
) AS f
"""
NAMES = (
    """
    SELECT label FROM {entries} WHERE label <> '' GROUP BY label
    ORDER BY max(start_ns) DESC, label LIMIT 200
    """,
    """
    SELECT DISTINCT {each}(agents) AS one FROM {entries} WHERE start_ns >= (
        SELECT min(start_ns) FROM (SELECT start_ns FROM {entries} ORDER BY start_ns DESC LIMIT 1000)
    ) ORDER BY one LIMIT 200
    """,
    "SELECT DISTINCT rule FROM findings ORDER BY rule",
)

_COVERED = "(agent = $agent OR sender = $agent)"
_FILTERS = {
    "label": "label = $label",
    "agent": "{has}(agents, $agent)",
    "rule": "run_id IN (SELECT run_id FROM findings WHERE rule = $rule AND {covered})",
    "status": """CASE $status WHEN 'failed' THEN failed > 0 WHEN 'unfinished' THEN unfinished > 0
        ELSE failed + unfinished = 0 END""",
    "since": "start_us >= $since",
    "until": "start_us < $until",
    "through": """(start_ns, run_id) <= (
        (SELECT max(start_ns) FROM {entries} WHERE run_id = $through), $through
    )""",
}
_NAMED = (
    "position($search IN names) > 0",
    "position($search IN run_id) = 1",
    "folded_label = $search",
)
_NAMED_BY_CONTENT = ("position($search IN folded_name) > 0", "run_id = $keyed")


def written(
    template: str,
    dialect: Dialect,
    given: Collection[str],
    searched: Sequence[Sequence[int]],
    *,
    content: bool,
) -> str:
    """`given` names the parameters. A run is found if it has all of any one of `searched`."""
    parts = dialect._asdict() | {
        "covered": _COVERED if "agent" in given else "true",
        "name": "coalesce(name, first_agent)" if content else "first_agent",
        "opening": "opening" if content else "NULL",
    }
    conditions = [_FILTERS[name].format_map(parts) for name in given if name in _FILTERS]
    if "search" in given:
        ways = list(_NAMED)
        if content:
            ways += _NAMED_BY_CONTENT
            ways += (
                dialect.has_terms.format(terms=", ".join(map(str, terms)), count=len(terms))
                for terms in searched
            )
        key, entries = dialect.key, dialect.entries
        conditions.append(f"{key} IN (SELECT {key} FROM {entries} WHERE {' OR '.join(ways)})")
    chosen = " AND ".join(["true", *conditions])
    of_chosen = f"run_id IN (SELECT run_id FROM {dialect.entries} WHERE {chosen})"
    parts["crossings"] = dialect.unnested("crossing", _SUMMED, of_chosen)
    return template.format(**parts, chosen=chosen)
