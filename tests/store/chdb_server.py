"""ClickHouse's HTTP interface in front of chdb, its makers' embedded engine, which has none.

Run with the Python of `build/chdb`: FOLDER PASSWORD [CERTIFICATE KEY]. It prints its plain port
and, given a certificate, its TLS port, and ends with its standard input. Each request has an
engine connection of its own, so requests run at the same time as on a server. The engine has no
accounts: the password is checked here, and grants cannot be tested.
"""

import base64
import re
import ssl
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb

FOLDER, PASSWORD, *CERTIFICATE = sys.argv[1:]
TRANSPORT = {"query", "query_id", "database", "wait_end_of_query", "client_protocol_version"}
FIELD_BYTES = 128 * 1024
"""A server's default for `http_max_field_value_size`."""


def quoted(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def insert(engine, statement, format, data):
    with engine.send_insert(statement, format) as inserting:
        inserting.append(data)
        inserting.finish()


def answer(fields, files, body):
    if any(len(value) > FIELD_BYTES for value in fields.values()):
        raise RuntimeError("Code: 1000. DB::Exception: HTML Form Exception: Field value too long")
    text = fields["query"].encode() + b"\n" + body if "query" in fields else body
    given = {name[6:]: fields.pop(name) for name in list(fields) if name.startswith("param_")}
    with closing(chdb.connect(FOLDER)) as engine:
        if database := fields.get("database"):
            engine.query(f"USE `{database}`")
        for name, data in files.items():
            structure, format = fields.pop(f"{name}_structure"), fields.pop(f"{name}_format")
            engine.query(f"CREATE TEMPORARY TABLE {name} ({structure})")
            if data:
                insert(engine, f"INSERT INTO {name}", format, data)
        if settings := [f"{n} = {quoted(v)}" for n, v in fields.items() if n not in TRANSPORT]:
            engine.query(f"SET {', '.join(settings)}")
        if inserted := re.match(rb"(INSERT INTO \S+) +FORMAT (\w+)\n", text):
            insert(engine, inserted[1].decode(), inserted[2].decode(), text[inserted.end() :])
            return b""
        sql, format = re.fullmatch(r"(?s)(.*?)(?:\n FORMAT (\w+))?\s*", text.decode()).groups()
        return engine.query(sql, format or "TabSeparated", params=given).bytes()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        """The CPU seconds used so far, for the benchmark."""
        self.reply(200, str(time.process_time()).encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if login.decode().partition(":")[2] != PASSWORD:
            return self.refuse(403, "Code: 516. DB::Exception: Authentication failed.")
        fields = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        files = {}
        if boundary := self.headers.get_param("boundary"):
            for part in body.split(f"--{boundary}".encode())[1:-1]:
                head, _, value = part[:-2].partition(b"\r\n\r\n")
                name = re.search(rb' name="(.*?)"', head)[1].decode()
                if b"filename=" in head:
                    files[name] = value
                else:
                    fields[name] = value.decode()
            body = b""
        try:
            return self.reply(200, answer(fields, files, body))
        except RuntimeError as error:
            return self.refuse(500, str(error))

    def refuse(self, status, message):
        code = re.search(r"Code: (\d+)", message)
        self.reply(status, message.encode(), {"X-ClickHouse-Exception-Code": code and code[1]})

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def listen(*certificate):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


with closing(chdb.connect(FOLDER)):  # The engine lives as long as one connection does.
    print(listen(), *([listen(*CERTIFICATE)] if CERTIFICATE else []), flush=True)
    sys.stdin.read()
