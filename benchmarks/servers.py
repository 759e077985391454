"""The servers that take OTLP spans and answer queries about them, each at its defaults."""

import socket
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.environments import python_of, version_of
from benchmarks.kept import finished_boundaries, kept
from benchmarks.plan import UnsoundError
from benchmarks.processes import HANDSPAN, environment
from handspan.store import StoreLockedError

_START_SECONDS = 300
_PHOENIX_SETTINGS = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
}
_PHOENIX_COUNT = "SELECT count(*) FROM spans"
_PHOENIX_WHOLE = f"""{_PHOENIX_COUNT}
WHERE instr(attributes ->> '$.input.value', 'ORD-')
  AND instr(attributes ->> '$.output.value', 'ORD-')
"""


class Server(NamedTuple):
    title: str
    port: int
    pid: int
    count: Callable[[], int]
    """How many spans a query finds now."""
    holds_whole: Callable[[int], bool]
    """Whether it has that many, with their content."""


@contextmanager
def handspan(home: Path) -> Iterator[Server]:
    def count() -> int:
        with suppress(StoreLockedError):
            return finished_boundaries(home)
        return 0

    port = _free_port()
    with _serving([*HANDSPAN, "serve", "--port", str(port)], port, home, {}) as pid:
        yield Server("handspan", port, pid, count, lambda total: kept(home).is_all_of(total))


@contextmanager
def phoenix(home: Path) -> Iterator[Server]:
    def ask(query: str) -> int:
        """Straight from its SQLite file, which costs it less than its API would."""
        with closing(sqlite3.connect(home / "phoenix.db", timeout=60)) as database:
            return int(database.execute(query).fetchone()[0])

    port, title = _free_port(), f"Phoenix {version_of('phoenix', 'arize-phoenix')}"
    command = [python_of("phoenix"), "-m", "benchmarks.programs.phoenix_server", "serve"]
    settings = _PHOENIX_SETTINGS | {"PHOENIX_PORT": str(port), "PHOENIX_WORKING_DIR": str(home)}
    with _serving(command, port, home, settings) as pid:
        yield Server(
            title,
            port,
            pid,
            lambda: ask(_PHOENIX_COUNT),
            lambda total: ask(_PHOENIX_WHOLE) == total,
        )


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def _serving(command: list[str], port: int, home: Path, settings: dict[str, str]) -> Iterator[int]:
    """Gives the server's process id, once it answers."""
    log, deadline = home / "server.log", time.monotonic() + _START_SECONDS
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, cwd=home, env=environment(home, settings), stdout=output, stderr=output
        ) as server,
    ):
        try:
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise UnsoundError(f"{command} did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.1)
            yield server.pid
        finally:
            server.terminate()


def _answers(port: int) -> bool:
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


SERVERS = {"handspan": handspan, "phoenix": phoenix}
