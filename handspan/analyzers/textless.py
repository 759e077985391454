"""A finding without the captured text that it quotes."""

from dataclasses import replace

from handspan.analyzers.catalog import all_rules
from handspan.model.records import Finding
from handspan.model.textless import fields_without_data

# A quoted number cannot be told from a count, and another package's rule may quote anything, so
# only messages known to hold names and figures alone are shown.
_NEVER_QUOTING = frozenset(
    {"context-dump", "empty-result", "excessive-fanout", "field-drift", "flooded-parent"}
    | {"growing-context", "loose-schema", "lost-handoff", "missing-output-format"}
    | {"needless-chain", "repeated-delegation", "shadowed-agent", "supervisor-executes"}
    | {"truncated-result", "unfiltered-history", "unknown-rule"}
)
_NAMING_HEADINGS = ("oversized-return", "oversized-briefing")


def textless_finding(finding: Finding) -> Finding:
    finding = replace(finding, value=None)
    field = finding.field or ""
    if (name := fields_without_data(field)) != field:
        message, fix = (text.replace(field, name) for text in (finding.message, finding.fix))
        finding = replace(finding, field=name, message=message, fix=fix)
    if finding.rule in _NEVER_QUOTING:
        return finding
    if finding.rule in _NAMING_HEADINGS:
        fix = finding.fix
        if finding.field:
            fix = fix.replace(f"shorten {finding.field},", "shorten its heaviest part,")
        message = finding.message.partition(" Heaviest: ")[0]
        return replace(finding, message=message, fix=fix, field=None)
    rule = all_rules().get(finding.rule)
    summary = rule.summary if rule else "The message is left out."
    if rule and rule.check.__module__.startswith("handspan.analyzers.rules."):
        field = f" Field: {finding.field}." if finding.field else ""
        return replace(finding, message=summary + field)
    return replace(finding, message=summary, fix=f"see `handspan explain {finding.rule}`.")
