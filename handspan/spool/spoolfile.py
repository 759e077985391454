"""The spool's format, which the tracer writes and the store reads.

A spool file is UTF-8 JSON lines, one span each, appended to by one process. That process holds
a lock on the file for as long as it may write more. The format's version is in the file's name.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import pydantic_core

from handspan.config.charset import well_formed
from handspan.config.clock import time
from handspan.model.spans import Span

VERSION = 1
PATTERN = "*.v*.jsonl"

_members = attrgetter(*Span.__slots__)


def new_name() -> str:
    return f"{time.time_ns()}-{os.getpid()}-{os.urandom(4).hex()}.v{VERSION}.jsonl"


def writer_of(path: Path) -> str:
    """The same for all the files of one process."""
    return path.name.partition("-")[2].partition("-")[0]


def version_of(path: Path) -> int | None:
    number = path.suffixes[-2].removeprefix(".v")
    return int(number) if number.isdecimal() else None


def sizes(spool: Path) -> list[int]:
    """The bytes in each spool file. A reader may be deleting them meanwhile."""
    found = []
    with suppress(OSError):
        for path in spool.glob(PATTERN):
            with suppress(OSError):
                found.append(path.stat().st_size)
    return found


def encode(span: Span) -> bytes:
    return as_json(dict(zip(Span.__slots__, _members(span), strict=True))) + b"\n"


def as_json(value: object) -> bytes:
    try:
        return pydantic_core.to_json(value)
    except pydantic_core.PydanticSerializationError:
        # A name or label holds a lone surrogate. Payloads never do.
        import json

        return well_formed(json.dumps(value, ensure_ascii=False)).encode()


def try_lock(descriptor: int) -> bool:
    """Takes the writer's lock. It ends with the descriptor, and so with the process."""
    if sys.platform == "win32":
        return True  # On Windows an open file cannot be deleted, which serves as the lock.
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def locked(path: Path) -> int | None:
    """A descriptor that holds the lock of that file, or None if another does."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    if try_lock(descriptor):
        return descriptor
    os.close(descriptor)
    return None


def created(path: Path) -> int:
    """A descriptor that appends to the new file and holds its lock."""
    # A reader deletes a spool file that nobody has locked, so it is locked before it is named.
    draft = path if sys.platform == "win32" else path.with_suffix(".new")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | getattr(os, "O_BINARY", 0)
    descriptor = os.open(draft, flags, 0o600)
    try:
        try_lock(descriptor)
        if draft != path:
            draft.rename(path)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
