"""A function as an HTTP server on loopback, to stand in for somebody else's service."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from agentvisor.local.ports import LOOPBACK


class Request(NamedTuple):
    method: str
    path: str
    query: str
    headers: Message
    body: bytes


class Response(NamedTuple):
    status: int
    body: bytes = b""
    headers: Sequence[tuple[str, str]] = ()


class Server(ThreadingHTTPServer):
    """If `app` raises `ConnectionError`, the client's connection is dropped."""

    request_queue_size = 1024

    def __init__(self, app, port=0):
        super().__init__((LOOPBACK, port), _Connection)
        self.app, self.port = app, self.server_port
        self.address = f"{LOOPBACK}:{self.port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def _serve(self):
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        response = self.server.app(Request(self.command, path, query, self.headers, body))
        self.send_response_only(response.status)
        for name, value in response.headers:
            if name.lower() != "content-length":
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_DELETE = do_GET = do_HEAD = do_OPTIONS = do_PATCH = do_POST = do_PUT = _serve
