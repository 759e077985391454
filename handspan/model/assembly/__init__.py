"""Adding up the sightings of one trace to boundaries and model calls."""

from __future__ import annotations

from collections.abc import Sequence

from handspan.model.assembly.agents import agents_of
from handspan.model.assembly.boundaries import boundaries_of
from handspan.model.assembly.calls import calls_of, model_call
from handspan.model.assembly.transfers import link_transfers
from handspan.model.assembly.tree import tree_of
from handspan.model.records import Record
from handspan.model.spans import Span


def assemble(sightings: Sequence[Span], own: Sequence[Span]) -> list[Record]:
    """The records of one trace, whatever the order of its spans and however many have come.

    `own` are the spans that handspan itself recorded in that trace, without their content.
    """
    nodes = tree_of(sightings, own)
    agents, owners = agents_of(nodes)
    agents += link_transfers(nodes, agents, owners)
    calls = calls_of(nodes, owners)
    records: list[Record] = [*boundaries_of(agents)]
    records += (model_call(call, owners[call]) for call in calls)
    return sorted(records, key=lambda record: (record.start_ns, record.span_id))
