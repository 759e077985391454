"""The choices at the top of the dashboard."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model
from panels import SOURCE
from promql import JOB


def variables():
    yield dashboard.DatasourceVariable("datasource").label("Prometheus").type("prometheus")
    for name, label, series in (
        ("job", "Store", "handspan_store_up"),
        ("sender", "Sender", f"handspan_crossings_total{{{JOB}}}"),
        ("agent", "Agent", f'handspan_crossings_total{{{JOB}, sender=~"$sender"}}'),
    ):
        yield (
            dashboard.QueryVariable(name)
            .label(label)
            .datasource(SOURCE)
            .query(f"label_values({series}, {name})")
            .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
            .sort(model.VariableSort.ALPHABETICAL_ASC)
            .multi(True)
            .include_all(True)
            .all_value(".*")
            .current(model.VariableOption(True, "All", "$__all"))
        )
    windows = ["5m", "15m", "1h", "6h", "1d"]
    options = [model.VariableOption(name == windows[0], name, name) for name in windows]
    yield (
        dashboard.IntervalVariable("window")
        .label("Window")
        .values(",".join(windows))
        .options(options)
        .current(options[0])
    )
    for name, label, value in (
        ("jaeger", "Jaeger", "http://localhost:16686"),
        ("service", "Service in Jaeger", "handspan"),
    ):
        current = model.VariableOption(True, value, value)
        yield dashboard.TextBoxVariable(name).label(label).default_value(value).current(current)
