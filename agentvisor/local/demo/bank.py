"""A small bank that honours idempotency keys and writes down everything it is asked to do.

`POST /{action}/{subject}` with an `Idempotency-Key` header answers `{"receipt": ...}`. A repeated
key gets the first receipt and has no second effect.
"""

import json
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import unquote

from agentvisor.local.ports import LOOPBACK


@dataclass(frozen=True)
class Call:
    action: str
    subject: str
    key: str
    pid: int | None = None
    """The caller's process, if it sent `X-Pid`."""
    receipt: str = ""
    repeat: bool = False
    """The key was known, so the bank did nothing."""


@dataclass(frozen=True)
class Ledger:
    calls: tuple[Call, ...]

    @property
    def effects(self) -> tuple[Call, ...]:
        return tuple(call for call in self.calls if not call.repeat)


class KeyReusedError(Exception):
    """A key came back with a different request."""


class Bank:
    """Serves on a free loopback port for the length of a `with` block.

    `before_reply` runs after the bank has acted and before the caller hears of it. That is the
    worst moment for the caller to die, and so the place to inject a fault.
    """

    def __init__(self, before_reply: Callable[[Call], None] = lambda call: None) -> None:
        self.before_reply = before_reply
        self._calls: list[Call] = []
        self._effects: dict[str, Call] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._server = _Server(self)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self._server.server_port}{self._server.root}"

    @property
    def ledger(self) -> Ledger:
        with self._lock:
            return Ledger(tuple(self._calls))

    def book(self, call: Call) -> Call:
        with self._lock:
            first = self.recall(call.key)
            if first is None:
                call = replace(call, receipt=f"R{len(self._calls) + 1:04}")
                self._effects[call.key] = call
            elif (first.action, first.subject) == (call.action, call.subject):
                call = replace(call, receipt=first.receipt, repeat=True)
            else:
                raise KeyReusedError(f"key {call.key} was used to {first.action} {first.subject}")
            self._calls.append(call)
            return call

    def recall(self, key: str) -> Call | None:
        return self._effects.get(key)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, bank: Bank) -> None:
        super().__init__((LOOPBACK, 0), _Teller)
        self.bank = bank
        # The path is secret, because an injected fault kills whichever pid a caller names.
        self.root = f"/{secrets.token_hex(8)}"


class _Teller(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        self._reply(*self._serve())

    def log_message(self, format: str, *args: Any) -> None:
        """Print nothing: the ledger already records every request."""

    def _serve(self) -> tuple[HTTPStatus, dict[str, str]]:
        root, *request = self.path.rsplit("/", 2)
        if root != self.server.root:
            return HTTPStatus.NOT_FOUND, {"error": "expected /{action}/{subject}"}
        if not (key := self.headers["Idempotency-Key"]):
            return HTTPStatus.BAD_REQUEST, {"error": "Idempotency-Key is required"}
        action, subject = map(unquote, request)
        pid = int(self.headers["X-Pid"] or 0) or None
        try:
            call = self.server.bank.book(Call(action, subject, key, pid))
        except KeyReusedError as error:
            return HTTPStatus.UNPROCESSABLE_ENTITY, {"error": str(error)}
        self.server.bank.before_reply(call)
        return HTTPStatus.OK, {"receipt": call.receipt}

    def _reply(self, status: HTTPStatus, document: dict[str, str]) -> None:
        body = json.dumps(document).encode()
        with suppress(ConnectionError):  # The caller may have been killed while it waited.
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
