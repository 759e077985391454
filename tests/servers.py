"""Other makers' servers, run on loopback for the length of a block."""

import json
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

direct = build_opener(ProxyHandler({}))


def free_addresses(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [f"127.0.0.1:{one.getsockname()[1]}" for one in sockets]


def get_json(url, **query):
    with direct.open(f"{url}?{urlencode(query)}", timeout=30) as response:
        return json.load(response)


def eventually(attempt, seconds=60):
    """The first true answer of `attempt`, whose server may not be listening yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if answer := attempt():
                return answer
        except (URLError, ConnectionError):
            pass
        time.sleep(0.1)
    raise TimeoutError(f"no answer within {seconds} s")


@contextmanager
def running(*command, **environment):
    """What the server logged is printed, so that a failing test shows it."""
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            yield
        finally:
            process.kill()
            log.seek(0)
            print(log.read())
