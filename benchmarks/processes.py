"""Starting the programs that are measured: each in a clean environment, with a home of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.plan import Plan, verify

ROOT = Path(__file__).parents[1]
HANDSPAN = (sys.executable, "-m", "handspan")


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def new_home(plan: Plan, name: str) -> Path:
    return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=plan.folder))


def environment(home: Path, settings: Mapping[str, str] | None = None) -> dict[str, str]:
    """Nothing is inherited, so no key, proxy or endpoint of the user's can reach a peer."""
    own = {"HOME": str(home), "TMPDIR": str(home), "PYTHONPATH": str(ROOT), "PATH": os.defpath}
    return {"LANG": "C.UTF-8", "DO_NOT_TRACK": "1", **own, **(settings or {})}


def run_program(
    name: str,
    arguments: Sequence[object],
    home: Path,
    *,
    python: str = sys.executable,
    settings: Mapping[str, str] | None = None,
    status: int = 0,
) -> Any:
    """Runs one of `programs/`, and returns the JSON on the last line that it printed."""
    command = [python, "-m", f"benchmarks.programs.{name}", *map(str, arguments)]
    with (home / "stderr").open("w+") as stderr:
        ended = subprocess.run(
            command,
            cwd=home,
            env=environment(home, settings),
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
        stderr.seek(0)
        verify(ended.returncode == status, f"{' '.join(command)} failed:\n{stderr.read()[-2000:]}")
    return json.loads(ended.stdout.splitlines()[-1])


def metered(command: Sequence[object], home: Path) -> Usage:
    """What a whole command costs, with the children that it waits for."""
    return Usage(*run_program("meter", command, home))


def cpu_seconds_of_tree(pid: int) -> float:
    """Of a running process and all its descendants, ended or not."""
    seconds = 0.0
    with suppress(FileNotFoundError, ProcessLookupError):
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        seconds += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            seconds += sum(cpu_seconds_of_tree(int(each)) for each in children.read_text().split())
    return seconds
