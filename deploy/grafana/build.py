"""Writes dashboards/handspan.json. Run it with `make dashboard`."""

import json
import sys
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import GraphThresholdsStyleMode
from panels import chart, colours, figure, listing
from promql import BOUNDARY, CHOSEN, JOB, RANGE, growth, or_zero, p95, share, share_of_returns_over
from variables import variables

WINDOW = "$window"
ARROW = "{{sender}} → {{agent}}"
SEARCH = "${jaeger:raw}/search?service=${service:percentencode}&start=${__from}000&end=${__to}000"
# {"handspan.finding.RULE":"true"}
BY_FINDING = "&tags=%7B%22handspan.finding.${__data.fields.rule}%22%3A%22true%22%7D"


def headline():
    states = {
        "1": model.ValueMappingResult("Read", "green"),
        "0": model.ValueMappingResult("Unreadable", "red"),
    }
    yield (
        figure(
            "Store",
            "Unless it is read, the other panels are incomplete. Try `handspan doctor`.",
            f"min(handspan_store_up{{{JOB}}})",
        )
        .mappings([model.ValueMap(states)])
        .no_value("Not scraped")
        .thresholds(colours("red"))
    )
    yield figure(
        "Crossings", "Those that ended in this range.", or_zero(growth("crossings_total", RANGE))
    )
    for severity, colour in (("error", "red"), ("warning", "orange")):
        yield figure(
            f"{severity.title()}s",
            f"Findings of severity {severity} that were raised in this range.",
            or_zero(growth("findings_total", RANGE, where=f'severity="{severity}"')),
        ).thresholds(colours("green", (1, colour)))
    yield figure(
        "Over 2,000 tokens",
        "The share of results. An answer to a person counts here, but is no finding.",
        share_of_returns_over(2000),
        "percentunit",
    )
    yield figure(
        "Unfinished",
        "Crossings in the store that are still open, or whose process died.",
        or_zero(f"sum(max by (job, {BOUNDARY}) (handspan_unfinished_crossings{{{CHOSEN}}}))"),
    )
    yield figure(
        "Known cost",
        "Of the model calls that have a price.",
        growth("model_cost_usd_total", RANGE),
        "currencyUSD",
    ).no_value("Unknown")
    yield figure(
        "Unpriced calls",
        "Model calls that the known cost leaves out.",
        or_zero(growth("unpriced_model_calls_total", RANGE)),
    ).thresholds(colours("text", (1, "orange")))


def faults():
    found = growth("findings_total", RANGE, f"{BOUNDARY}, rule, severity")
    link = {"title": "Search Jaeger for this rule", "url": SEARCH + BY_FINDING, "targetBlank": True}
    yield (
        listing(
            "Findings",
            "Raised in this range. `handspan check --select RULE` gives the place and the fix.",
            ["rule", "severity", "sender", "agent"],
            {"Findings": (f"{found} > 0", "short")},
        )
        .override_by_name("rule", [model.DynamicConfigValue("links", [link])])
        .no_value("None")
    )
    yield chart(
        "Findings per $window",
        "When a fault began, and whether it goes on.",
        growth("findings_total", WINDOW, "rule"),
        "{{rule}}",
    )
    yield chart(
        "Crossings per $window",
        "An error is an agent that raised or reported a failure.",
        growth("crossings_total", WINDOW, "status"),
        "{{status}}",
    )


def boundaries():
    def total(metric, where=""):
        return growth(metric, RANGE, BOUNDARY, where)

    mean = share(total("result_tokens_sum"), total("result_tokens_count"))
    yield listing(
        "Boundaries",
        "Each sender and agent with a crossing in this range.",
        ["sender", "agent"],
        {
            "Crossings": (f"{total('crossings_total')} > 0", "short"),
            "Failed": (total("crossings_total", 'status="error"') + " > 0", "short"),
            "Mean result tokens": (mean, "short"),
            "Over 1,000": (share_of_returns_over(1000, BOUNDARY), "percentunit"),
            "Over 2,000": (share_of_returns_over(2000, BOUNDARY), "percentunit"),
            "Prose results": (total("results_total", 'shape="prose"') + " > 0", "short"),
        },
    )
    dashed = common.GraphThresholdsStyleConfig().mode(GraphThresholdsStyleMode.DASHED)
    for what, lines in (
        ("result", [(1000, "orange"), (2000, "red")]),
        ("briefing", [(4000, "orange")]),
    ):
        yield (
            chart(
                f"{what.title()} tokens, 95th percentile",
                "Estimated from buckets. The dashed lines are the default limits.",
                p95(f"{what}_tokens", WINDOW),
                ARROW,
            )
            .thresholds(colours("green", *lines))
            .thresholds_style(dashed)
        )
    yield chart(
        "Results by shape per $window",
        "A turn from structured to prose often follows a change of prompt or model.",
        growth("results_total", WINDOW, "shape"),
        "{{shape}}",
    )
    yield chart(
        "Result tokens per $window",
        "What each agent adds to its sender's context.",
        growth("result_tokens_sum", WINDOW, BOUNDARY),
        ARROW,
    )


def models():
    yield chart(
        "Known cost per $window",
        "Of each agent's own model calls. Those with no price are left out.",
        growth("model_cost_usd_total", WINDOW, "agent"),
        "{{agent}}",
        "currencyUSD",
    )
    yield chart(
        "Model tokens per $window",
        "As providers reported them. Input includes cached.",
        growth("model_tokens_total", WINDOW, "model, type"),
        "{{model}} {{type}}",
    )


def build():
    board = (
        dashboard.Dashboard("Agent boundaries")
        .uid("handspan")
        .description("What crosses each boundary between agents, and what is wrong with it.")
        .tags(["handspan"])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .variables(list(variables()))
        .link(
            dashboard.DashboardLink("Traces in Jaeger")
            .type(model.DashboardLinkType.LINK)
            .icon("external link")
            .url(SEARCH)
            .target_blank(True)
        )
    )
    for title, panels in (
        ("In this range", headline),
        ("What is wrong", faults),
        ("What crosses", boundaries),
        ("What it costs", models),
    ):
        board.with_row(dashboard.Row(title))
        for panel in panels():
            board.with_panel(panel)
    built = board.build()
    for number, panel in enumerate(built.panels, start=1):
        panel.id_val = number
    return built


if __name__ == "__main__":
    target = sys.argv[1] if sys.argv[1:] else Path(__file__).parent / "dashboards/handspan.json"
    text = json.dumps(build(), cls=JSONEncoder, indent=2, sort_keys=True, ensure_ascii=False)
    Path(target).write_text(text + "\n", encoding="utf-8")
