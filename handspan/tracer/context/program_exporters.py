"""Finding where the program's own OTLP exporters send, however it has wrapped them."""

from __future__ import annotations

import gc
from collections import deque
from collections.abc import Iterator
from logging import Logger
from threading import Thread
from types import FrameType, FunctionType, ModuleType

from opentelemetry.trace import Span

from handspan.tracer.capture.introspection import (
    is_subclass,
    module_of,
    mro_of,
    name_of,
    stored_attribute,
)

_MOST_OBJECTS = 20_000
_MOST_MEMBERS = 200
# These lead to the whole program, and so to exporters that the provider does not use.
_NOT_FOLLOWED = (type, ModuleType, FrameType, Thread, Logger)


def otlp_addresses(processors: object) -> Iterator[tuple[str, bool]]:
    """Yields the address of each OTLP span exporter that `processors` hold, and whether by gRPC.

    It follows the garbage collector's references, nearest first, so it runs none of their code.
    """
    pending, seen = deque([processors]), {id(processors): processors}
    while pending:
        kind = type(held := pending.popleft())
        if module := _exporter_module(kind):
            if type(address := stored_attribute(held, "_endpoint")) is str:
                yield address, "grpc" in module
        elif len(seen) < _MOST_OBJECTS and _is_followed(kind):
            # Of a function, only the closure: its globals are the whole module.
            inner = held.__closure__ or () if type(held) is FunctionType else gc.get_referents(held)
            new = {id(each): each for each in inner[:_MOST_MEMBERS] if id(each) not in seen}
            seen |= new
            pending += new.values()


def _exporter_module(kind: type) -> str | None:
    modules = (module_of(base) for base in mro_of(kind) if name_of(base) == "OTLPSpanExporter")
    return next((name for name in modules if name.startswith("opentelemetry.exporter.otlp")), None)


def _is_followed(kind: type) -> bool:
    is_span = any(base is Span or name_of(base) == "ReadableSpan" for base in mro_of(kind))
    return not is_span and not any(is_subclass(kind, base) for base in _NOT_FOLLOWED)
