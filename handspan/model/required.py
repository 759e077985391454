"""What `from_span` and the rules count on, for those who check a span that may not be sound."""

from handspan.model import facts
from handspan.model.spans import AGENT, DISCARD_LISTS, KIND, SENDER

OF_A_BOUNDARY = (KIND, SENDER, AGENT, facts.STATUS)
PARALLEL = (
    DISCARD_LISTS,
    (facts.SHADOWED_AGENTS, facts.SHADOWED_FILES, facts.SHADOWED_BY),
    (facts.OVERWRITTEN_KEYS, facts.OVERWRITTEN_FROM),
)
"""Lists that are read side by side, and so must be of one length."""
