"""Result sizes against their budgets: for one boundary, by hop, and in the order recorded."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.run_figures import crossing_of
from handspan.dashboards.report.records import BoundaryFigures, HopSizes, Limits, Trend
from handspan.dashboards.text import clipped, ending_of
from handspan.model.records import Boundary
from handspan.payloads.privacy.strip_content import without_folders
from handspan.store.figure_sums import FigureSums, HopCounts, Place, Sized
from handspan.store.figures import Crossing


def boundary_figures(boundary: Boundary, run: RunView) -> BoundaryFigures:
    figures = _figures(boundary.run.run_id, crossing_of(boundary, run), content=True)
    return replace(figures, ending=ending_of(boundary))


def _figures(run_id: str, crossing: Crossing, *, content: bool) -> BoundaryFigures:
    source, start = crossing.source, crossing.start_ns
    return BoundaryFigures(
        run_id=run_id,
        boundary_id=crossing.boundary_id,
        kind=crossing.kind,
        sender=clipped(crossing.sender),
        agent=clipped(crossing.agent),
        status=crossing.status,
        ending=crossing.ending,
        source=source and clipped(source if content else without_folders(source)),
        started_at=None if start is None else datetime.fromtimestamp(start / 1e9, UTC),
        duration_ms=crossing.duration_ms,
        briefing_tokens=crossing.briefing_tokens,
        result_tokens=crossing.result_tokens,
        result_shape=crossing.result_shape,
        budget=crossing.budget or None,
        standing=crossing.standing or None,
    )


def tokens_of(figures: BoundaryFigures) -> int:
    return figures.result_tokens or 0


def middle_rank(hop: HopCounts) -> int:
    """That of its median result, from 0 for its smallest."""
    return (hop.results - 1) // 2


def spread_of(hop: HopCounts, points: int) -> set[int]:
    """Evenly spaced ranks of its results, with the smallest and the largest."""
    return {round(step * (hop.results - 1) / (points - 1)) for step in range(points)}


def charts_of(
    sums: FigureSums,
    hops: Sequence[HopCounts],
    by_size: Mapping[tuple[int, int], Sized],
    results: int,
    limits: Limits,
    *,
    content: bool,
) -> tuple[tuple[HopSizes, ...], Trend]:
    """`by_size` has the spread and the middle of each of `hops`. `results` counts those of all."""
    points = limits.points_per_hop
    # An even spread would pass over most of a thin tail, which is what the reader looks for.
    over = sums.furthest_over([hop.hop for hop in hops if hop.over], points // 2)
    shown: dict[int, list[Sized]] = {}
    for hop in hops:
        spread = (by_size.get((hop.hop, rank)) for rank in spread_of(hop, points))
        shown[hop.hop] = sorted({*filter(None, spread), *over.get(hop.hop, ())})
    stride = math.ceil(results / limits.trend_points) or 1
    in_order = sums.worst_in_strides(stride)
    places = {*(each.where for own in shown.values() for each in own), *(p for _, p in in_order)}
    figures: dict[Place, BoundaryFigures] = {
        place: _figures(place.run_id, crossing, content=content)
        for place, crossing in sums.crossings(places).items()
    }
    sizes = []
    for hop in hops:
        own = tuple(figures[each.where] for each in shown[hop.hop] if each.where in figures)
        # Either is missing only if the hop's runs were checked again a moment ago.
        if own and (middle := by_size.get((hop.hop, middle_rank(hop)))):
            sizes.append(_hop_sizes(hop, middle.tokens, own))
    trend = tuple((nth, figures[place]) for nth, place in in_order if place in figures)
    return tuple(sizes), Trend(stride, trend)


def _hop_sizes(hop: HopCounts, median: int, points: tuple[BoundaryFigures, ...]) -> HopSizes:
    return HopSizes(
        sender=clipped(hop.sender),
        agent=clipped(hop.agent),
        results=hop.results,
        over_budget=hop.over,
        median_tokens=median,
        largest_tokens=tokens_of(points[-1]),
        budgets=tuple(sorted({figures.budget for figures in points if figures.budget})),
        points=points,
    )
