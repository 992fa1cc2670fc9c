"""How `get_client()` with no URL, in a project's routes and handlers, reaches the app itself."""

from typing import Any

import anyio.from_thread
import httpx
from starlette.types import ASGIApp, Receive, Scope, Send

from agentvisor.api.auth.gate import acting_user
from agentvisor.api.invocation import Invocation
from agentvisor.model.access.users import acting_for


class InProcess(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """Calls are made as the user of the custom route that makes them, and otherwise as nobody."""

    def __init__(self) -> None:
        self._state: dict[str, Any] = {}

    def serve(self, app: ASGIApp) -> ASGIApp:
        """Calls go to `app`. What this returns learns its lifespan's state, which they need too."""
        self._app = app

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "lifespan":
                self._state = scope["state"]
            await app(scope, receive, send)

        return watched

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        response = await httpx.ASGITransport(self._door).handle_async_request(request)
        content = b"".join([part async for part in response.aiter_raw()])
        return httpx.Response(response.status_code, headers=response.headers, content=content)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return anyio.from_thread.run(self.handle_async_request, request)

    async def _door(self, scope: Scope, receive: Receive, send: Send) -> None:
        invocation = Invocation(None, context={"authorizer": acting_for(acting_user.get())})
        # An auth handler that this call runs must not call as the user too, or it would recur.
        token = acting_user.set(None)
        try:
            await self._app(invocation.within({**scope, "state": dict(self._state)}), receive, send)
        finally:
            acting_user.reset(token)
