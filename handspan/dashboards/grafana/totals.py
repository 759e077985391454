"""What the store holds at one moment, series by series."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from handspan.dashboards.grafana import queries
from handspan.dashboards.grafana.labels import Labels
from handspan.model.records import TOP_SENDER
from handspan.store import Store


class Series(NamedTuple):
    metric: str
    labels: tuple[str, ...]
    part: int | None = None
    """Of a histogram: which bucket, without those below it. None is the sum."""


@dataclass(slots=True)
class Totals:
    counted: dict[Series, float] = field(default_factory=lambda: defaultdict(float))
    """What grows as agents work."""
    levels: dict[Series, float] = field(default_factory=lambda: defaultdict(float))
    """What comes and goes."""
    oldest: datetime | None = None
    """When the first boundary started."""


def totals_of(store: Store, labels: Labels) -> Totals:
    totals = Totals()
    _add_crossings(totals, store, labels)
    _add_findings(totals, store, labels)
    _add_model_calls(totals, store, labels)
    return totals


def _add_crossings(totals: Totals, store: Store, labels: Labels) -> None:
    for row in store.select(queries.CROSSINGS).rows:
        sender, agent, status, shape, result_bucket, briefing_bucket = row[:6]
        count, returned, briefed, first_at = row[6:]
        boundary = labels.boundary(sender, agent)
        totals.oldest = totals.oldest or first_at
        # An open boundary is counted when it ends, and so only once.
        is_open = status == "unfinished"
        totals.levels[Series("unfinished_crossings", boundary)] += count if is_open else 0
        for ending in ("ok", "error"):
            series = Series("crossings", (*boundary, ending))
            totals.counted[series] += count if status == ending else 0
        if is_open:
            continue
        if shape:
            totals.counted[Series("results", (*boundary, shape))] += count
        for metric, bucket, tokens in (
            ("result_tokens", result_bucket, returned),
            ("briefing_tokens", briefing_bucket, briefed),
        ):
            if bucket >= 0:
                totals.counted[Series(metric, boundary, bucket)] += count
                totals.counted[Series(metric, boundary)] += tokens


def _add_findings(totals: Totals, store: Store, labels: Labels) -> None:
    for sender, agent, rule, severity, count in store.select(queries.FINDINGS).rows:
        boundary = labels.boundary(sender, agent)
        totals.counted[Series("findings", (*boundary, rule, severity))] += count
        totals.levels[Series("stored_findings", (rule, severity))] += count


def _add_model_calls(totals: Totals, store: Store, labels: Labels) -> None:
    for row in store.select(queries.MODEL_CALLS).rows:
        sender, agent, model, calls, priced, cost, *tokens, _ = row
        use = labels.model_use(labels.boundary(sender, agent or TOP_SENDER), model)
        totals.counted[Series("model_calls", use)] += calls
        totals.counted[Series("unpriced_model_calls", use)] += calls - priced
        # What is unknown has no series: a zero would say that it was free.
        if priced:
            totals.counted[Series("model_cost_usd", use)] += cost
        for kind, count in zip(("input", "output", "cached"), tokens, strict=True):
            if count is not None:
                totals.counted[Series("model_tokens", (*use, kind))] += count
