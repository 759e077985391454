"""The plotly figures. Their colours name the page's CSS variables, so they follow its theme."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import plotly.graph_objects as go

from handspan.analyzers.run_figures import BAND
from handspan.dashboards.report.records import (
    STANDINGS,
    BoundaryFigures,
    HopSizes,
    Report,
    Standing,
)
from handspan.dashboards.report.sizes import tokens_of
from handspan.dashboards.text import clipped, inert

Point = tuple[float, float, BoundaryFigures]

_SYMBOLS: dict[Standing, str] = {
    "within": "circle",
    "answer": "circle-open",
    "near": "square",
    "over": "diamond",
}
_LINEAR_UP_TO_TOKENS = 8000
_NAME_CHARS = 21
_HOVER_NAME_CHARS = 40
_LABEL_PIXELS = 60
_CROWDED_POINTS = 150
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def literal(text: str) -> str:
    """`text` such that plotly reads none of it as its own tags, templates or TeX."""
    return html.escape(inert(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def sizes_by_hop(report: Report) -> go.Figure:
    """A row for each hop and a mark for each result, with any budget of its own as a bar."""
    hops = report.hops
    budgets = [(b, row) for row, hop in enumerate(hops) for b in hop.budgets if b != report.budget]
    sizes = [hop.largest_tokens for hop in hops] + [budget for budget, _ in budgets]
    axis = _token_axis([*sizes, report.budget], [c for hop in hops for c in hop.points])
    points = [
        (_place(boundary, axis), row + _jitter(at, hop), boundary)
        for row, hop in enumerate(hops)
        for at, boundary in enumerate(reversed(hop.points))
    ]
    figure = _figure(points, "x", report.budget)
    if budgets:
        figure.add_scatter(
            name="Its own budget",
            x=[budget for budget, _ in budgets],
            y=[row for _, row in budgets],
            mode="markers",
            marker={"symbol": "line-ns-open", "size": 16, "color": "var(--ink)", "line_width": 2},
            hovertext=[f"Budget: {budget:,} tokens" for budget, _ in budgets],
            hoverinfo="text",
        )
    if over := [(hop.largest_tokens, row) for row, hop in enumerate(hops) if hop.over_budget]:
        figure.add_scatter(
            name="Largest",
            x=[tokens for tokens, _ in over],
            y=[row for _, row in over],
            mode="text",
            text=[f"\N{EM SPACE}{tokens:,}" for tokens, _ in over],
            textposition="middle right",
            textfont={"color": "var(--error)"},
            cliponaxis=False,
            hoverinfo="skip",
        )
    rows = {
        "tickvals": list(range(len(hops))),
        "ticktext": [_hop_label(hop, _NAME_CHARS) for hop in hops],
        "range": [len(hops) - 0.5, -0.5],
        "tickfont": {"color": "var(--ink)", "size": 13},
        "ticklabelstandoff": 10,
    }
    return figure.update_layout(xaxis=axis | {"side": "top"}, yaxis=rows, margin_r=_LABEL_PIXELS)


def sizes_in_order(report: Report) -> go.Figure:
    """By order, not by the clock: many logs have none, and a quiet week would fill the axis."""
    boundaries = [boundary for _, boundary in report.trend.points]
    axis = _token_axis([*map(tokens_of, boundaries), report.budget], boundaries)
    points = [(place, _place(boundary, axis), boundary) for place, boundary in report.trend.points]
    results = sum(report.totals.standings.values())
    order = {"showgrid": False, "tickformat": ",d", "dtick": 1 if results <= 10 else None}
    margin = max(results / 50, 0.5)
    order["range"] = [1 - margin, results + margin]
    return _figure(points, "y", report.budget).update_layout(xaxis=order, yaxis=axis)


def _figure(points: Sequence[Point], token_axis: str, budget: int) -> go.Figure:
    axis = {"gridcolor": "var(--grid)", "zeroline": False, "fixedrange": True, "automargin": True}
    band = _across(token_axis, *BAND) | {"name": "band", "type": "rect", "line_width": 0}
    limit = _across(token_axis, budget, budget) | {"name": "budget", "type": "line"}
    return go.Figure(
        list(_traces(points)),
        layout={
            "template": {},
            "paper_bgcolor": "var(--card)",
            "plot_bgcolor": "var(--card)",
            "font": {"family": "var(--sans)", "size": 12, "color": "var(--muted)"},
            "margin": {"l": 8, "r": 16, "t": 8, "b": 8, "pad": 4},
            "showlegend": False,
            "dragmode": False,
            "hovermode": "closest",
            "hoverlabel": {
                "align": "left",
                "bgcolor": "var(--card)",
                "bordercolor": "var(--muted)",
                "font": {"family": "var(--sans)", "color": "var(--ink)"},
            },
            "xaxis": axis | {"tickangle": 0},
            "yaxis": axis,
            "shapes": [
                band | {"fillcolor": "var(--band)", "layer": "below"},
                limit | {"line": {"color": "var(--near)", "width": 1.5, "dash": "4px,3px"}},
            ],
        },
    )


def _across(axis: str, start: int, end: int) -> dict[str, Any]:
    other = "y" if axis == "x" else "x"
    whole = {f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    return {f"{axis}0": start, f"{axis}1": end, **whole}


def _traces(points: Sequence[Point]) -> Iterator[go.Scatter]:
    size, opacity = (6, 0.7) if len(points) > _CROWDED_POINTS else (10, 0.9)
    for standing, symbol in _SYMBOLS.items():
        if own := [point for point in points if point[2].standing == standing]:
            across, down, boundaries = zip(*own, strict=True)
            yield go.Scatter(
                name=STANDINGS[standing],
                x=across,
                y=down,
                mode="markers",
                marker={
                    "symbol": symbol,
                    "size": size + (standing == "over"),
                    "color": f"var(--{standing})",
                    "opacity": opacity,
                    "line_width": 1.5 if standing == "answer" else 0,
                },
                customdata=[boundary.key for boundary in boundaries],
                hovertext=list(map(_hover, boundaries)),
                hoverinfo="text",
            )


def _token_axis(sizes: Iterable[int], boundaries: Sequence[BoundaryFigures]) -> dict[str, Any]:
    """Linear while that leaves the band wide enough to see, and logarithmic from there."""
    top = max(*sizes, BAND[1])
    if top <= _LINEAR_UP_TO_TOKENS:
        return {"type": "linear", "range": [top * -0.04, top * 1.1], "tickformat": ",d"}
    bottom = max(min([BAND[0] // 10, *map(tokens_of, boundaries)]), 1)
    ticks = [10**power for power in range(len(str(top)) + 1)]
    return {
        "type": "log",
        "range": [math.log10(bottom) - 0.15, math.log10(top) + 0.15],
        "tickvals": ticks,
        "ticktext": ["0–1", *(f"{t // 1000:,}k" if t >= 1000 else str(t) for t in ticks[1:])],
    }


def _place(boundary: BoundaryFigures, axis: dict[str, Any]) -> int:
    """A logarithmic axis has no 0, so an empty result is drawn at 1."""
    return max(tokens_of(boundary), 1 if axis["type"] == "log" else 0)


def _jitter(at: int, hop: HopSizes) -> float:
    """Spreads a crowded row's marks over its height, leaving the first on its line."""
    return round((at * _GOLDEN_RATIO + 0.5) % 1 * 0.4 - 0.2, 3) if hop.results > 5 else 0


def _hop_label(hop: HopSizes | BoundaryFigures, chars: int) -> str:
    return f"{literal(clipped(hop.sender, chars))} → <b>{literal(clipped(hop.agent, chars))}</b>"


def _hover(boundary: BoundaryFigures) -> str:
    budget = f"budget {boundary.budget:,}" if boundary.budget else "no budget"
    when = f", {boundary.started_at:%Y-%m-%d %H:%M} UTC" if boundary.started_at else ""
    return "<br>".join(
        (
            _hop_label(boundary, _HOVER_NAME_CHARS),
            f"{tokens_of(boundary):,} tokens, {budget}",
            f"Run {literal(boundary.run_id[:8])}{when}",
        )
    )
