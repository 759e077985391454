"""Each tracer, set up as its manual says, with content captured and its own uploads off.

A function takes the sink's address, and gives a decorator and a way to wait for delivery. The
variables that go with it are in `contenders.py`.
"""

# The peers are installed in environments of their own.
# mypy: disable-error-code="import-not-found"

import functools
import json
from collections.abc import Callable
from typing import Any

Tracer = tuple[Callable[[Any], Any], Callable[[], object]]


def handspan(sink: str) -> Tracer:
    import handspan

    return handspan.agent, lambda: handspan.flush(600)


def bare(sink: str, *, batched: bool = True) -> Tracer:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor

    provider = TracerProvider()
    processor = BatchSpanProcessor if batched else SimpleSpanProcessor
    provider.add_span_processor(processor(OTLPSpanExporter(f"{sink}/v1/traces")))
    tracer = provider.get_tracer("bare")

    def decorate(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        @functools.wraps(function)
        def traced(briefing: Any) -> Any:
            with tracer.start_as_current_span(function.__name__) as span:
                span.set_attribute("input", json.dumps(briefing))
                result = function(briefing)
                span.set_attribute("output", json.dumps(result))
                return result

        return traced

    return decorate, provider.force_flush


def openinference(sink: str) -> Tracer:
    from openinference.instrumentation import TracerProvider
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{sink}/v1/traces")))
    return provider.get_tracer("benchmark").agent, provider.force_flush


def traceloop(sink: str) -> Tracer:
    from traceloop.sdk import Traceloop
    from traceloop.sdk.decorators import agent

    Traceloop.init(app_name="benchmark", api_endpoint=sink, telemetry_enabled=False)
    return agent(), _flush_global_provider


def langfuse(sink: str) -> Tracer:
    from langfuse import Langfuse, observe

    client = Langfuse(base_url=sink, public_key="pk-lf-dummy", secret_key="sk-lf-dummy")
    return observe(as_type="agent"), client.flush


def logfire(sink: str) -> Tracer:
    import logfire

    logfire.configure(send_to_logfire=False, console=False, metrics=False)
    return logfire.instrument(record_return=True), lambda: logfire.force_flush(600_000)


def mlflow(sink: str) -> Tracer:
    import mlflow
    from mlflow.tracing.provider import provider

    return mlflow.trace(span_type="AGENT"), lambda: provider.get().force_flush()


def _flush_global_provider() -> object:
    from opentelemetry import trace

    provider: Any = trace.get_tracer_provider()
    return provider.force_flush()


TRACERS: dict[str, Callable[[str], Tracer]] = {
    "handspan": handspan,
    "handspan-otlp": handspan,
    "bare": bare,
    "bare-unbatched": functools.partial(bare, batched=False),
    "openinference": openinference,
    "traceloop": traceloop,
    "langfuse": langfuse,
    "logfire": logfire,
    "logfire-prompt": logfire,
    "mlflow": mlflow,
}
