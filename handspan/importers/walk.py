"""Finding the files under a folder."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from handspan.importers.unpacking import unpacked_name
from handspan.model import folder

_TOOLING = frozenset({".git", ".hg", ".svn", "node_modules", "__pycache__", "__MACOSX"})
_MARKERS = frozenset({folder.DATABASE, "pyvenv.cfg", "CACHEDIR.TAG"})
_LOG_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
# Spans are saved under these, and so is much else. A number is what rotation adds.
_MAYBE = re.compile(r"\.(pb|binpb|protobuf|otlp|bin|log|out|txt|gz|(json|jsonl|ndjson|log)\.\d+)$")


def files_under(top: Path, store: Path, failed: Callable[[OSError], None]) -> Iterator[Path]:
    """All but folders, in order of name. Links are followed, and each folder is entered once.

    Stores, virtual environments, caches and version control are left out.
    """
    entered = {os.path.realpath(store / folder.SPOOL)}
    for parent, folders, names in os.walk(top, onerror=failed, followlinks=True):
        real = os.path.realpath(parent)
        if real in entered or (parent != str(top) and not _MARKERS.isdisjoint(names)):
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if name not in _TOOLING)
        yield from (Path(parent, name) for name in sorted(names))


def may_be_log(path: Path) -> bool:
    """Whether a file that was found, not named, is worth opening."""
    # macOS leaves a binary `._NAME` beside each file that it copies to another file system.
    named_like_one = is_named_as_json(path) or _MAYBE.search(path.name.lower()) is not None
    return named_like_one and not path.name.startswith("._") and os.path.isfile(path)  # noqa: PTH113


def is_named_as_json(path: Path) -> bool:
    """Whether it is a fault, and not just another kind of file, if it cannot be read."""
    return unpacked_name(path).suffix.lower() in _LOG_SUFFIXES
