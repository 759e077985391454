"""The tracers that are compared, and running a program under one of them."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.environments import python_of, version_of
from benchmarks.processes import run_program
from benchmarks.sink import Sink

_TO_SINK = {
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "{sink}/v1/traces",
    "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
}


@dataclass(frozen=True)
class Contender:
    name: str
    """Its key in `programs/tracers.py`."""
    label: str
    package: str | None = None
    """Set for the peers. The others run in this environment."""
    settings: Mapping[str, str] = field(default_factory=dict)
    manner: str | None = None
    """How it departs from its defaults."""

    @property
    def title(self) -> str:
        version = f" {version_of('tracers', self.package)}" if self.package else ""
        return self.label + version + (f", {self.manner}" if self.manner else "")

    @property
    def is_ours(self) -> bool:
        return self.name.startswith("handspan")

    def run(
        self, program: str, arguments: Sequence[object], home: Path, sink: Sink, status: int = 0
    ) -> Any:
        return run_program(
            program,
            [self.name, sink.url, *arguments],
            home,
            python=python_of("tracers") if self.package else sys.executable,
            settings={name: value.format(sink=sink.url) for name, value in self.settings.items()},
            status=status,
        )


HANDSPAN = Contender("handspan", "handspan")
WITH_OTLP = Contender(
    "handspan-otlp",
    "handspan",
    manner="also sending all over OTLP",
    settings=_TO_SINK | {"HANDSPAN_EXPORT_CONTENT": "true"},
)
BARE = Contender("bare", "Bare span")
UNBATCHED = Contender("bare-unbatched", "Bare span", manner="each sent by its caller")
PEERS = (
    Contender("openinference", "OpenInference", "openinference-instrumentation"),
    Contender(
        "traceloop",
        "Traceloop",
        "traceloop-sdk",
        {"TRACELOOP_METRICS_ENABLED": "false", "TRACELOOP_TELEMETRY": "false"},
    ),
    Contender("langfuse", "Langfuse", "langfuse"),
    Contender("logfire", "Logfire", "logfire", _TO_SINK),
    Contender(
        "mlflow",
        "MLflow",
        "mlflow-tracing",
        _TO_SINK | {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_TRACKING_URI": "{sink}"},
    ),
)
# To its own service, which is never used here, Logfire sends this often and not every 5 s.
PROMPT_LOGFIRE = Contender(
    "logfire-prompt",
    "Logfire",
    "logfire",
    _TO_SINK | {"OTEL_BSP_SCHEDULE_DELAY": "500"},
    manner="sending every 0.5 s",
)
CONTENDERS = (HANDSPAN, WITH_OTLP, BARE, UNBATCHED, *PEERS, PROMPT_LOGFIRE)
