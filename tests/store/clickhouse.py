"""Starting the ClickHouse engine behind its test server."""

import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

PYTHON = Path(__file__).parents[2] / "build" / "chdb" / "bin" / "python"
PASSWORD = "s3cr/t@pass"


@dataclass(frozen=True)
class Engine:
    port: int
    tls_port: int
    certificate: Path

    def url(self, database):
        return f"clickhouse://fleet:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{database}"


@contextmanager
def running(folder):
    certificate, key = folder / "server.crt", folder / "server.key"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
    script = Path(__file__).with_name("chdb_server.py")
    command = [PYTHON, "-P", script, folder / "data", PASSWORD, certificate, key]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            yield Engine(*map(int, server.stdout.readline().split()), certificate)
        finally:
            server.kill()
