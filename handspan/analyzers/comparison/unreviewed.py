"""Findings as the rules alone give them, so that reviewed runs compare with the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from handspan.analyzers.engine.checking import Profiles, judged
from handspan.analyzers.engine.selection import RunSelector
from handspan.model.records import Finding


def of_rules_alone(selector: RunSelector, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A reviewer's finding replaces a rule's that it confirms, so such runs are judged again."""
    found, store, settings = list(findings), selector.store, selector.settings
    reviewed = {finding.run_id for finding in found if finding.reader is not None}
    yield from (finding for finding in found if finding.run_id not in reviewed)
    if reviewed:
        profiles = Profiles.of(store, settings)
        runs = (replace(records, reviews=[]) for records in store.records(sorted(reviewed)))
        for run in judged(runs, settings, profiles, {}):
            yield from run.findings
