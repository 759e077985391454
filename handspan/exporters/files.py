"""Writing an export: whole or not at all, and for its owner alone, since it may hold text."""

from __future__ import annotations

import gzip
import os
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryDirectory

from handspan.exporters import otlp, table
from handspan.exporters.chosen import Chosen
from handspan.model.errors import HandspanError

Writer = Callable[[Chosen, Path], None]

_STREAMED: dict[str, Callable[[Chosen, BufferedIOBase], None]] = {
    ".json": otlp.write_json,
    ".jsonl": otlp.write_json_lines,
    ".ndjson": otlp.write_json_lines,
    ".pb": otlp.write_protobuf,
    ".csv": table.write_csv,
}


def writer_of(path: Path) -> Writer:
    name = path.name.lower()
    if name.endswith(".parquet"):
        return table.write_parquet
    if (stream := _STREAMED.get(Path(name.removesuffix(".gz")).suffix)) is None:
        raise HandspanError(
            f"the name {path} does not say what to write.",
            "End it in .json, .jsonl or .pb for OTLP, or in .csv or .parquet for a table. "
            "All but .parquet may be followed by .gz.",
        )

    def write(chosen: Chosen, draft: Path) -> None:
        with gzip.GzipFile(draft, "wb", 6) if name.endswith(".gz") else draft.open("wb") as file:
            stream(chosen, file)

    return write


def save(chosen: Chosen, write: Writer, path: Path) -> None:
    # Renaming onto a link would replace the link, and leave the file that it names stale.
    target = Path(os.path.realpath(path))
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".handspan-") as private:
            write(chosen, draft := Path(private, target.name))
            draft.chmod(0o600)
            draft.replace(target)
    except OSError as error:
        raise HandspanError(
            f"{path} cannot be written: {error.strerror}.",
            "Name a file in a folder that exists and that you may write to, with -o.",
        ) from None
