"""The report's charts, given what its page otherwise supplies: colours, title, legend, height."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import plotly.graph_objects as go

from handspan.analyzers.run_figures import BAND
from handspan.dashboards.report import charts
from handspan.dashboards.report.records import Report
from handspan.model.errors import HandspanError

_TOP_PIXELS = 100
_AXIS_PIXELS = 70
_ROW_PIXELS = 32
_PLOT_PIXELS = 280


def chart_named(name: str) -> Callable[[Report], go.Figure]:
    known = {"sizes_by_hop": _sizes_by_hop, "sizes_in_order": _sizes_in_order}
    if not isinstance(name, str) or name not in known:
        raise HandspanError(f"there is no figure {name!r}.", f"There are {' and '.join(known)}.")
    return known[name]


def _sizes_by_hop(report: Report) -> go.Figure:
    note = "A hop with many results shows a spread of them."
    sampled = any(len(hop.points) < hop.results for hop in report.hops)
    left_out = report.left_out.get("hops") or (note if sampled else None)
    figure = _standalone(charts.sizes_by_hop, report, "Result sizes by hop", left_out)
    return figure.update_layout(
        height=_TOP_PIXELS + _AXIS_PIXELS + _ROW_PIXELS * max(len(report.hops), 2),
        xaxis={"side": "bottom", "title": "Tokens"},
    )


def _sizes_in_order(report: Report) -> go.Figure:
    stride = report.trend.stride
    left_out = f"Each mark is the fullest of {stride:,} results." if stride > 1 else None
    figure = _standalone(charts.sizes_in_order, report, "Result sizes in order", left_out)
    return figure.update_layout(
        height=_TOP_PIXELS + _AXIS_PIXELS + _PLOT_PIXELS,
        xaxis_title="Results, in the order recorded",
        yaxis_title={"text": "Tokens", "standoff": 12},
    )


def _standalone(
    chart: Callable[[Report], go.Figure], report: Report, title: str, left_out: str | None
) -> go.Figure:
    if not report.hops:
        raise HandspanError("there is nothing to draw: no chosen boundary returned a result.")
    figure = go.Figure(_themed(chart(report).to_plotly_json()))
    key = f"Dashed: the budget, {report.budget:,} tokens. Shaded: {BAND[0]:,} to {BAND[1]:,}."
    figure.update_traces(showlegend=False, selector={"mode": "text"})
    return figure.update_layout(
        template="none",
        title={
            "text": title,
            "subtitle": {"text": f"{key} {left_out or ''}".rstrip(), "font": {"size": 12}},
            "font": {"size": 16, "color": _theme()["--ink"]},
            "x": 0,
            "y": 1,
            "yanchor": "top",
            "pad": {"l": 16, "t": 16},
        },
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        margin={"t": _TOP_PIXELS, "b": _AXIS_PIXELS, "l": 16},
    )


def _themed(value: Any) -> Any:
    """plotly cannot read the CSS variables that the charts name, so it gets their values."""
    if isinstance(value, dict):
        return {key: _themed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_themed(item) for item in value]
    if isinstance(value, str) and (variable := re.fullmatch(r"var\((--[\w-]+)\)", value)):
        return _theme().get(variable[1], value)
    return value


@functools.cache
def _theme() -> dict[str, str]:
    """The page's light theme."""
    sheets = (files("handspan.dashboards.report") / "static").iterdir()
    css = "".join(sheet.read_text("utf-8") for sheet in sheets if sheet.name.endswith(".css"))
    roots = "".join(re.findall(r"^:root\s*\{([^{}]*)\}", css, re.MULTILINE))
    return dict(re.findall(r"(?<![\w-])(--[\w-]+):\s*+([^;:]+);", roots))
