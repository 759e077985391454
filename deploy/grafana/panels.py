"""The three kinds of panel that the dashboard is made of."""

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as choices
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")


def _query(expression: str, name: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).ref_id(name).expr(expression)


def colours(base: str, *steps: tuple[float, str]) -> dashboard.ThresholdsConfig:
    return (
        dashboard.ThresholdsConfig()
        .mode(model.ThresholdsMode.ABSOLUTE)
        .steps([model.Threshold(value, colour) for value, colour in [(None, base), *steps]])
    )


def figure(title: str, description: str, expression: str, unit: str = "short") -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .with_target(_query(expression).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(choices.BigValueGraphMode.NONE)
        .thresholds(colours("text"))
        .unit(unit)
        .span(3)
        .height(4)
    )


def chart(
    title: str, description: str, expression: str, legend: str, unit: str = "short"
) -> timeseries.Panel:
    return (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .with_target(_query(expression).range().legend_format(legend))
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(choices.LegendDisplayMode.LIST)
            .placement(choices.LegendPlacement.BOTTOM)
        )
        .unit(unit)
        .min(0)
        .span(12)
        .height(8)
    )


def listing(
    title: str, description: str, labels: list[str], columns: dict[str, tuple[str, str]]
) -> table.Panel:
    """One row for each set of labels, sorted by the first of `columns`: (query, unit) by name."""
    panel = table.Panel().title(title).description(description).datasource(SOURCE)
    names = {}
    for letter, (name, (expression, unit)) in zip("ABCDEFGHIJ", columns.items(), strict=False):
        panel.with_target(_query(expression, letter).instant().format(PromQueryFormat.TABLE))
        panel.override_by_name(name, [model.DynamicConfigValue("unit", unit)])
        # Grafana adds the query's letter only when a panel has several.
        names[f"Value #{letter}" if len(columns) > 1 else "Value"] = name
    layout = {
        "excludeByName": {"Time": True},
        "indexByName": {name: place for place, name in enumerate([*labels, *names])},
        "renameByName": names,
    }
    first = common.TableSortByFieldState().display_name(next(iter(columns))).desc(True)
    return (
        panel.with_transformation(model.DataTransformerConfig("merge", options={}))
        .with_transformation(model.DataTransformerConfig("organize", options=layout))
        .sort_by([first])
        .span(24)
        .height(8)
    )
