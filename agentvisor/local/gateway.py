"""API Gateway's part on one machine, and that of Lambda for the api function."""

import asyncio
import uuid
from contextlib import suppress
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentvisor.api.handler import buffered
from agentvisor.api.invocation import GATEWAY_SECONDS, Channel, Invocation
from agentvisor.local.lambdas.context import Handler
from agentvisor.local.lambdas.invocations import MAX_SYNC_BYTES
from agentvisor.local.server import Server, refusal


class Gateway:
    """Keeps AWS's limits on time and size, so that what works here works there.

    A streamed body has neither limit, as behind the adapter.
    """

    def __init__(self, app: ASGIApp, timeout: float = GATEWAY_SECONDS) -> None:
        self._app = app
        self._timeout = timeout

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        with suppress(ClientDisconnect):
            body = bytearray()
            # An oversized body is read to its end, or its sender would see a reset and not the 413.
            async for block in Request(scope, receive).stream():
                body += block[: MAX_SYNC_BYTES + 1 - len(body)]
            await _Exchange(scope, bytes(body), receive, send).run(self._app, self._timeout)
        return None


class _Exchange:
    def __init__(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._unread: bytes | None = body
        self._is_over = False

    async def run(self, app: ASGIApp, seconds: float) -> None:
        if len(self._unread or b"") > MAX_SYNC_BYTES:
            return await self._refuse(413, f"The request body is over {MAX_SYNC_BYTES} bytes.")
        invocation = Invocation(str(uuid.uuid4()), seconds, Channel(cut=self._cut))
        try:
            async with asyncio.timeout(seconds) as self._limit:
                await app(invocation.within(self._scope), self._replay, self._relay)
        except TimeoutError:
            if not self._limit.expired():
                raise
            await self._refuse(504, "Endpoint request timed out")
        return None

    async def _replay(self) -> Message:
        body, self._unread = self._unread, None
        return await self._receive() if body is None else {"type": "http.request", "body": body}

    async def _relay(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._limit.reschedule(None)
            headers = dict(message.get("headers", ()))
            if int(headers.get(b"content-length", 0)) > MAX_SYNC_BYTES:
                await self._refuse(502, f"The response is over {MAX_SYNC_BYTES} bytes.")
        if not self._is_over:
            await self._send(message)

    def _cut(self) -> None:
        """The body lacks its last chunk, so no client can take it for whole."""
        self._is_over = True

    async def _refuse(self, status: int, text: str) -> None:
        self._is_over = True
        await refusal(status, text)(self._scope, self._receive, self._send)


def api_function(app: ASGIApp, server: Server) -> Handler:
    """Answers direct invocations on the server's loop, to which a project's clients may be tied."""

    async def on_its_loop(scope: Scope, receive: Receive, send: Send) -> None:
        async def answer() -> None:
            await app(scope, receive, send)

        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(answer(), server.loop))

    def invoke(event: Any, context: Any) -> Any:
        with asyncio.Runner():  # Mangum needs a loop on the calling thread
            return buffered(on_its_loop, server.lifespan.state)(event, context)

    return invoke
