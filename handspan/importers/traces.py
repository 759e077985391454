"""The traces that an import read. What they add up to is known only once the store has them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from handspan.importers.spans.wire import WireSpan

_NAMES = 200
_NAME_CHARS = 200
_NAMED_FILES = 1000


@dataclass(slots=True)
class Traces:
    files_of: dict[str, tuple[Path, ...]] = field(default_factory=dict)
    """For each trace, the files that hold a part of it."""
    files: dict[Path, tuple[Path]] = field(default_factory=dict)
    """Each file with a span, and the one tuple that all traces found only there share."""
    names: dict[Path, Counter[str]] = field(default_factory=dict)
    """The first span names of the first files: enough to suggest some. Not yet redacted."""
    spans: int = 0

    def note(self, path: Path, span: WireSpan) -> None:
        self.spans += 1
        alone = self.files.setdefault(path, (path,))
        known = self.files_of.setdefault(span.trace_id, alone)
        # Files are read one after another, so only the last can be this one.
        if known[-1] is not path:
            self.files_of[span.trace_id] = known + alone
        if len(self.files) <= _NAMED_FILES:
            names = self.names.setdefault(path, Counter())
            if (name := span.name[:_NAME_CHARS]) in names or len(names) < _NAMES:
                names[name] += 1
