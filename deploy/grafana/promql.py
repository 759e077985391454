"""The dashboard's PromQL, with Grafana's variables left in."""

JOB = 'job=~"$job"'
CHOSEN = f'{JOB}, sender=~"$sender", agent=~"$agent"'
RANGE = "$__range"
BOUNDARY = "sender, agent"

_FURTHER_LABELS = {
    "crossings_total": ["status"],
    "results_total": ["shape"],
    "findings_total": ["rule", "severity"],
    "result_tokens_bucket": ["le"],
    "result_tokens_count": [],
    "result_tokens_sum": [],
    "briefing_tokens_bucket": ["le"],
    "unpriced_model_calls_total": ["model"],
    "model_cost_usd_total": ["model"],
    "model_tokens_total": ["model", "type"],
}


def growth(metric: str, window: str, by: str = "", where: str = "") -> str:
    """How much a counter grew within the window.

    increase() would miss a series that is born at 1, and extrapolates whole counts to fractions.
    Here a series with fewer samples than the store had good scrapes is new, and counts whole.
    `max` takes the totals of a store once, however many receivers report them.
    """
    labels = ", ".join([BOUNDARY, *_FURTHER_LABELS[metric]])
    series = f"handspan_{metric}{{{', '.join(filter(None, [CHOSEN, where]))}}}"
    samples = f"{series}[{window}]"
    scrapes = f"sum_over_time(handspan_store_up{{{JOB}}}[{window}])"
    new = f"{series} and count_over_time({samples}) < ignoring ({labels}) group_left {scrapes}"
    old = f"last_over_time({samples}) - min_over_time({samples})"
    return f"sum by ({by}) (max by (job, {labels}) ({new} or {old}))"


def or_zero(query: str) -> str:
    """No series means none, but only if the store is being read."""
    return f"{query} or 0 * max(handspan_store_up{{{JOB}}} == 1)"


def share(part: str, whole: str) -> str:
    return f"{part} / ({whole} > 0)"


def p95(histogram: str, window: str) -> str:
    buckets = growth(f"{histogram}_bucket", window, f"{BOUNDARY}, le")
    # An idle boundary has no percentile: NaN fails the comparison.
    return f"histogram_quantile(0.95, {buckets}) >= 0"


def share_of_returns_over(tokens: int, by: str = "") -> str:
    within = growth("result_tokens_bucket", RANGE, by, f'le="{tokens}.0"')
    return f"1 - {share(within, growth('result_tokens_count', RANGE, by))}"
