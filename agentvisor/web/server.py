"""A small HTTP server: loopback only, a thread for each client, and bodies that can stream."""

import json
import logging
import selectors
import socket
import socketserver
import string
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Self
from urllib.parse import quote

from agentvisor.api.channel import Cut

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
MAX_BODY_BYTES = 10 * 2**20  # API Gateway's limit, which is above all of Lambda's

_BLOCK_BYTES = 2**20
_MAX_LINE_BYTES = 2**12


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """Still percent-encoded."""
    query: str
    headers: Message
    body: bytes


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    headers: Sequence[tuple[str, str]] = ()
    stream: Iterable[bytes] | None = None
    """Sent piece by piece, in place of `body`."""
    on_disconnect: Callable[[], None] | None = None
    """Called if the client leaves before `stream` ends."""

    @classmethod
    def message(cls, status: int, text: str, *headers: tuple[str, str]) -> Self:
        """An error in the shape that AWS's front doors give."""
        body = json.dumps({"message": text}).encode()
        return cls(status, body, [("Content-Type", "application/json"), *headers])


class Server(socketserver.ThreadingTCPServer):
    """Serves `app` from the moment it is made until it is closed."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, app: Callable[[Request], Response], port: int = 0) -> None:
        self.app = app
        self.closed = False
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        super().__init__((LOOPBACK, port), _Connection)
        self.port: int = self.server_address[1]
        self.address = f"{LOOPBACK}:{self.port}"
        self.url = f"http://{self.address}"
        self._acceptor.start()

    def admit(self, request: Request) -> None:
        """A subclass may raise `Refused`."""

    def server_close(self) -> None:
        self.closed = True
        if self._acceptor.is_alive():
            # Calling ourselves wakes the acceptor at once, where `serve_forever` would poll.
            with suppress(OSError):
                socket.create_connection((LOOPBACK, self.port), timeout=1).close()
            self._acceptor.join(1)
        super().server_close()

    def _accept(self) -> None:
        while not self.closed:
            self.handle_request()


class Refused(Exception):
    def __init__(self, status: int, text: str) -> None:
        self.response = Response.message(status, text, ("Connection", "close"))


class _Connection(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # a client may leave whenever it likes
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        log.debug(format, *args)

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """For a request that `http.server` cannot parse, which it would answer in HTML."""
        self._send(Refused(code, message or HTTPStatus(code).phrase).response)

    def _serve(self) -> None:
        try:
            response = self.server.app(self._read_request())
        except Refused as refusal:
            response = refusal.response
        self._send(response)

    def _send(self, response: Response) -> None:
        self.send_response_only(response.status)
        for name, value in response.headers:
            if name.lower() != "content-length":
                self.send_header(name, value)
        if response.stream is not None:
            self._stream(response.stream, response.on_disconnect)
            return
        has_body = response.status not in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)
        if has_body:
            self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        if has_body and self.command != "HEAD":
            self.wfile.write(response.body)

    do_DELETE = do_GET = do_HEAD = do_OPTIONS = do_PATCH = do_POST = do_PUT = _serve

    def _stream(self, pieces: Iterable[bytes], on_disconnect: Callable[[], None] | None) -> None:
        """A body that is cut short lacks its last chunk, so no client can take it for whole."""
        would_close, self.close_connection = self.close_connection, True
        self.send_header("Transfer-Encoding", "chunked")
        try:
            self.end_headers()
            for piece in pieces:
                if self.server.closed:
                    return
                if piece:
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
                elif self._has_hung_up():
                    raise ConnectionResetError
        except Cut:
            return
        except ConnectionError:
            if on_disconnect:
                on_disconnect()
            return
        self.wfile.write(b"0\r\n\r\n")
        self.close_connection = would_close

    def _has_hung_up(self) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self.connection, selectors.EVENT_READ)
            return bool(selector.select(0)) and not self.connection.recv(1, socket.MSG_PEEK)

    def _read_request(self) -> Request:
        body = self._read_body()
        if self.server.closed:
            raise Refused(503, "The server is stopping.")
        target = quote(self.path, safe=string.punctuation, encoding="latin-1")
        path, _, query = target.partition("?")
        request = Request(self.command, path, query, self.headers, body)
        self.server.admit(request)
        return request

    def _read_body(self) -> bytes:
        # An oversized body is read to its end, or its sender would see a reset and not the 413.
        kept, size = [], 0
        for block in self._body_blocks():
            size += len(block)
            if size <= MAX_BODY_BYTES:
                kept.append(block)
        if size > MAX_BODY_BYTES:
            raise Refused(413, f"The request body is over {MAX_BODY_BYTES} bytes.")
        return b"".join(kept)

    def _body_blocks(self) -> Iterator[bytes]:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            yield from self._blocks(_parse_size(self.headers.get("Content-Length", "0"), 10))
            return
        while size := _parse_size(self._line().partition(";")[0], 16):
            yield from self._blocks(size)
            self._line()
        while self._line():  # trailers
            pass

    def _blocks(self, size: int) -> Iterator[bytes]:
        while size:
            block = self.rfile.read(min(size, _BLOCK_BYTES))
            if not block:
                raise Refused(400, "The request body ended early.")
            size -= len(block)
            yield block

    def _line(self) -> str:
        return self.rfile.readline(_MAX_LINE_BYTES).decode("latin-1").strip()


def _parse_size(text: str, base: int) -> int:
    with suppress(ValueError):
        if (size := int(text, base)) >= 0:
            return size
    raise Refused(400, f"The request body's length is malformed: {text!r}.")
