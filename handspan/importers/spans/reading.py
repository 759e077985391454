"""From a span as it arrived to the span that the store keeps."""

from __future__ import annotations

from handspan.importers.spans.wire import WireSpan
from handspan.model.measure import Gauge
from handspan.model.settings import Settings
from handspan.model.spans import Span


def read_span(wire: WireSpan, gauge: Gauge, settings: Settings) -> Span:
    """One of handspan's own spans as it was recorded, or a sighting of any other.

    Either is measured and redacted, and fit to be written. Raises `ValueError`, with the cause,
    for a span that cannot be kept.
    """
    raise NotImplementedError
