"""`handspan export`: stored runs and their findings, to an OTLP endpoint or a file."""

from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

import typer

from handspan.cli import options
from handspan.cli.output import CANNOT, complain, progress
from handspan.cli.reading import read_store
from handspan.config.settings import Settings, load_settings
from handspan.dashboards.text import counted, inert
from handspan.exporters import files, otlp
from handspan.exporters.chosen import Chosen
from handspan.model.errors import HandspanError
from handspan.otlp.endpoint import Endpoint, endpoint_of, is_named


class Protocol(StrEnum):
    PROTOBUF = "http/protobuf"
    JSON = "http/json"
    GRPC = "grpc"


def command(
    url: Annotated[
        str | None,
        typer.Option(
            "--otlp", metavar="URL", help="Send there. [default: OTEL_EXPORTER_OTLP_ENDPOINT]"
        ),
    ] = None,
    protocol: Annotated[
        Protocol | None,
        typer.Option("--protocol", case_sensitive=False, help="[default: http/protobuf]"),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write .json, .jsonl, .pb, .csv or .parquet."
        ),
    ] = None,
    content: Annotated[bool, typer.Option("--content", help="Include captured text.")] = False,
    store: options.StoreOption = None,
    run: options.RunOption = None,
    label: options.LabelOption = None,
    since: options.SinceOption = None,
    agent: options.AgentOption = None,
) -> None:
    """Send runs and their findings over OTLP, or write them to a file."""
    settings = load_settings(store=store)
    selection = options.selection(run, label, since, agent)
    if output and (url or protocol):
        raise HandspanError("-o writes a file, so it goes with neither --otlp nor --protocol.")
    write = files.writer_of(output) if output else None
    endpoint = None if output else _endpoint(url, protocol, settings)
    with TemporaryFile() as scratch:
        with read_store(settings) as reading, progress("Exporting") as advance:
            reading.runs(selection)  # Says so when nothing matches.
            runs = reading.store.runs(selection)
            chosen = Chosen(reading.store, runs, selection, content, advance)
            if output and write:
                files.save(chosen, write, output)
            elif endpoint:
                otlp.stage(chosen, scratch)
        if endpoint:
            with progress("Sending") as advance:
                endpoint = otlp.send(scratch, chosen.taken["span"], endpoint, advance)
    _tell(chosen, "Wrote" if output else "Sent", str(output or endpoint))
    if reading.failed:
        raise typer.Exit(CANNOT)


def _endpoint(url: str | None, protocol: str | None, settings: Settings) -> Endpoint:
    if not (url or is_named() or settings.otlp_endpoint):
        raise HandspanError(
            "there is nowhere to export to.",
            "Give --otlp URL or -o FILE, or set OTEL_EXPORTER_OTLP_ENDPOINT.",
        )
    endpoint = endpoint_of(url or (None if is_named() else settings.otlp_endpoint), protocol)
    for sentence in endpoint.ignored:
        complain(HandspanError(sentence))
    return endpoint


def _tell(chosen: Chosen, verb: str, where: str) -> None:
    taken = chosen.taken
    unit = "span" if taken["span"] else "boundary"
    what = f"{counted(taken[unit], unit)} and {counted(taken['finding'], 'finding')}"
    text = "with captured text" if chosen.content else "without captured text (--content adds it)"
    print(inert(f"{verb} {what} of {counted(len(chosen.runs), 'run')} to {where}, {text}."))
    if taken["unplaced"]:
        complain(
            HandspanError(
                f"{counted(taken['unplaced'], 'finding')} stood on no exported boundary.",
                "A table has no row for a model call; an OTLP export holds those too.",
            )
        )
