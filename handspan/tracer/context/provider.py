"""The program's own TracerProvider, if it has one: our spans join its traces and exporters."""

from __future__ import annotations

import atexit
from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry import trace

from handspan.config.charset import well_formed
from handspan.conventions.outgoing import FINDING, Outgoing
from handspan.model.version import __version__
from handspan.otlp.endpoint import Endpoint
from handspan.tracer import patches
from handspan.tracer.capture.introspection import definer_of
from handspan.tracer.context.program_exporters import otlp_addresses
from handspan.tracer.context.scope import ids

_UNSET = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
_joined: tuple[object, trace.Tracer | None] = (None, None)
_judged: tuple[object, Endpoint | None, bool] = (None, None, False)


def program_tracer(drain: Callable[[], object], at_exit: Callable[[], None]) -> trace.Tracer | None:
    """Returns a tracer from the program's TracerProvider, or None if it has set none.

    It is called for every span, since a program may set its provider at any time.
    """
    global _joined
    # Read the private global: with no provider set, `get_tracer_provider` searches the environment
    # each time, which costs a tenth of a traced call.
    if _joined[0] is not None and getattr(trace, "_TRACER_PROVIDER", ...) is None:
        return None
    provider = trace.get_tracer_provider()
    if provider is not _joined[0]:
        with patches.lock:
            if provider is not _joined[0]:
                tracer = (
                    None
                    if isinstance(provider, _UNSET)
                    else provider.get_tracer("handspan", __version__)
                )
                _joined = provider, tracer
                if tracer:
                    _use_own_ids(tracer)
                    _drain_before(provider, drain)
                    # Exit handlers run in reverse, so ours ends its spans before the provider shuts
                    # down.
                    atexit.register(at_exit)
    return _joined[1]


def _use_own_ids(tracer: Any) -> None:
    """Gives the tracer its own id generator: the SDK's uses `random`, which may be seeded."""
    stock = getattr(tracer, "id_generator", None)
    if type(stock).__name__ != "RandomIdGenerator":
        return
    own = {
        "generate_span_id": lambda self: ids.getrandbits(64) or 1,
        "generate_trace_id": lambda self: ids.getrandbits(128) or 1,
    }
    tracer.id_generator = type("UnseededIds", (type(stock),), own)()


def _drain_before(provider: Any, drain: Callable[[], object]) -> None:
    """Our worker ends spans a moment late, so the provider's flush and shutdown wait for it.

    A span processor could not do that: the program's own come first, and would be flushed first.
    """

    def drained(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        drain()
        return method(*args, **kwargs)

    for name in ("force_flush", "shutdown"):
        if definer := definer_of(type(provider), name):
            patches.add(patches.Around(patches.PROVIDER, definer, name, drained))


def _processors(provider: object) -> object:
    """Returns what holds the provider's span processors. The SDK replaces it when one is added."""
    active = getattr(provider, "_active_span_processor", provider)
    return getattr(active, "_span_processors", active)


def exports_to(endpoint: Endpoint) -> bool:
    """Whether the program's provider sends there itself, so that ours would be a second copy."""
    global _judged
    processors = _processors(_joined[0])
    if _judged[0] is not processors or _judged[1] is not endpoint:
        found = (endpoint.is_reached_by(a, is_grpc=g) for a, g in otlp_addresses(processors))
        _judged = processors, endpoint, any(found)
    return _judged[2]


def service_name() -> str | None:
    """Returns the `service.name` of the program's provider, or None if it is the SDK's default."""
    resource = getattr(_joined[0], "resource", None)
    name = getattr(resource, "attributes", {}).get("service.name")
    return name if isinstance(name, str) and not name.startswith("unknown_service") else None


def end_span(live: trace.Span, leaving: Outgoing) -> None:
    # Rename the span, since a model's name may only be known from its answer.
    live.update_name(well_formed(leaving.span.name))
    live.set_attributes(_settable(leaving.attributes))
    for event in leaving.events:
        live.add_event(FINDING, _settable(event), leaving.end_ns)
    if (failure := leaving.failure) is not None:
        live.set_status(trace.StatusCode.ERROR, failure or None)
    live.end(leaving.span.end_ns)


def _settable(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: well_formed(value) if isinstance(value, str) else value
        for name, value in attributes.items()
        if value is not None
    }
