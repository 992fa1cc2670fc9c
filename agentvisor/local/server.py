"""uvicorn on a thread of its own, closed to other sites' web pages."""

import asyncio
import logging
import re
import socket
import threading
from collections.abc import Collection
from contextlib import suppress
from typing import Self

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from agentvisor.api.serving import server_config
from agentvisor.local.ports import LOOPBACK
from agentvisor.model.errors import ConfigError

_LOCAL_HOST = r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"
_CLOSE_SECONDS = 10
_ON_PURPOSE = ("ASGI callable returned without completing", "Cancel %s running task")


class Server(uvicorn.Server):
    """Serves `app` from the moment it is made until it is closed.

    It also admits the pages of `origins`, spelt out in full. A pattern could admit a stranger's.
    """

    def __init__(self, app: ASGIApp, port: int = 0, origins: Collection[str] = ()) -> None:
        listener = socket.create_server((LOOPBACK, port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"{LOOPBACK}:{listener.getsockname()[1]}"
        self.url = f"http://{self.address}"
        super().__init__(server_config(_local_only(app, origins), port))
        self._settled = threading.Event()
        self._thread = threading.Thread(target=self.run, args=([listener],), daemon=True)
        self._thread.start()
        self._settled.wait()
        if not self.started:
            listener.close()
            raise ConfigError("the app's lifespan failed to start, with the error above")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.should_exit = True
        self._thread.join(_CLOSE_SECONDS)

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            with suppress(SystemExit):  # how uvicorn says that the lifespan failed
                super().run(sockets)
        finally:
            self._settled.set()

    async def main_loop(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._settled.set()
        await super().main_loop()


def refusal(status: int, text: str, headers: dict[str, str] | None = None) -> Response:
    """An error in the shape that AWS's front doors give."""
    return JSONResponse({"message": text}, status, headers)


def _local_only(app: ASGIApp, origins: Collection[str]) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        problem = scope["type"] == "http" and _problem_with(Headers(scope=scope), origins)
        await (refusal(403, problem) if problem else app)(scope, receive, send)

    return guarded


def _problem_with(headers: Headers, origins: Collection[str]) -> str | None:
    # There is no key, so these two are all that stops a web page from driving the stack:
    # Host against DNS rebinding, and Origin against a plain cross-site request.
    host, origin = headers.get("host", ""), headers.get("origin")
    if not re.fullmatch(_LOCAL_HOST, host, re.IGNORECASE):
        return f"Host {host!r} is refused: this server answers only localhost."
    if origin is None or origin in origins or re.fullmatch(f"https?://{_LOCAL_HOST}", origin):
        return None
    return (
        f"Origin {origin!r} is refused: only pages on localhost may call, and those that "
        "cors.allow_origins names in full."
    )


def _is_a_fault(record: logging.LogRecord) -> bool:
    """uvicorn reports as errors a stream that is cut on purpose, and those that closing ends."""
    is_cancelled = record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError)
    return not is_cancelled and not str(record.msg).startswith(_ON_PURPOSE)


logging.getLogger("uvicorn.error").addFilter(_is_a_fault)
