"""A small bank that honours idempotency keys and writes down everything it is asked to do.

`POST /{action}/{subject}` with an `Idempotency-Key` header answers `{"receipt": ...}`. A repeated
key gets the first receipt and has no second effect.
"""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Self

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from agentvisor.local.server import Server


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
        # The path is secret, because an injected fault kills whichever pid a caller names.
        root = f"/{secrets.token_hex(8)}"
        route = Route(root + "/{action}/{subject}", self._serve, methods=["POST"])
        self._server = Server(Starlette(routes=[route]))
        self.url = self._server.url + root
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._server.close()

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

    def _serve(self, request: Request) -> JSONResponse:
        if not (key := request.headers.get("Idempotency-Key")):
            return JSONResponse({"error": "Idempotency-Key is required"}, HTTPStatus.BAD_REQUEST)
        pid = int(request.headers.get("X-Pid") or 0) or None
        try:
            call = self.book(Call(**request.path_params, key=key, pid=pid))
        except KeyReusedError as error:
            return JSONResponse({"error": str(error)}, HTTPStatus.UNPROCESSABLE_ENTITY)
        self.before_reply(call)
        return JSONResponse({"receipt": call.receipt})
