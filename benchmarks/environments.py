"""The peers' own Python environments, under `build/bench/`, from the pins in `peers/`."""

import subprocess
import sys
import venv
from pathlib import Path

from benchmarks.plan import verify
from benchmarks.processes import ROOT

_PINS = Path(__file__).with_name("peers")


def python_of(name: str) -> str:
    """Installs the environment first, if it is missing or its pins have changed."""
    pins, folder = _PINS / f"{name}.txt", ROOT / "build" / "bench" / name
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        print(f"Installing {pins.relative_to(ROOT)} in {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        command = [str(python), "-m", "pip", "install", "--quiet", "--requirement", str(pins)]
        verify(subprocess.call(command, stdout=sys.stderr) == 0, f"pip could not install {pins}")
        installed.write_text(pins.read_text())
    return str(python)


def version_of(name: str, package: str) -> str:
    lines = (_PINS / f"{name}.txt").read_text().splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))[package]
