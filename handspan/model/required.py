"""What `from_span` and the rules count on, for those who check a span that may not be sound."""

from handspan.model import facts
from handspan.model.records import Discard

OF_A_BOUNDARY = ("handspan.kind", "handspan.sender", "gen_ai.agent.name", facts.STATUS)
PARALLEL = (
    tuple(f"handspan.discards.{member}" for member in Discard.__slots__),
    (facts.SHADOWED_AGENTS, facts.SHADOWED_FILES, facts.SHADOWED_BY),
    (facts.OVERWRITTEN_KEYS, facts.OVERWRITTEN_FROM),
)
"""Lists that are read side by side, and so must be of one length."""
