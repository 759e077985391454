"""The stores that `pin_store.py` packed, one for each format."""

import json
import tarfile
from pathlib import Path

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.tar.xz"))


def unpack(archive):
    """Makes it the test's store, and gives the rows that its own release showed."""
    with tarfile.open(archive) as packed:
        packed.extractall(filter="tar")
    return json.loads(Path("rows.json").read_text())
