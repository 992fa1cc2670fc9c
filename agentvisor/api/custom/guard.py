"""Checking callers around a project's own app, whose routes and middleware do not do it."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentvisor.api.auth.gate import Gate, acting_user
from agentvisor.api.endpoint import Endpoint
from agentvisor.api.errors import error_response
from agentvisor.model.errors import AgentVisorError
from agentvisor.project.api import HttpConfig


class Guard:
    """One stands before the project's middleware, and one after it.

    The first wants the stack's credential, and asks the project's `auth` only with `auth_first`.
    """

    def __init__(
        self, app: ASGIApp, routed: Starlette, gate: Gate, config: HttpConfig, is_first: bool
    ) -> None:
        self._app, self._routed, self._gate, self._is_first = app, routed, gate, is_first
        self._may_ask = not is_first or config.middleware_order == "auth_first"
        chosen = config.enable_custom_route_auth
        self._asks_for_custom = gate.is_the_projects if chosen is None else chosen

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        route, found = self._match(scope)
        asks, path = self._asks_for_custom, found.get("path_params", {})
        if isinstance(route, Endpoint):
            if route.is_public or not self._is_first:  # the endpoint makes the other checks
                return await self._app(scope, receive, send)
            asks = route.asks_project
        http = Request(scope, receive)
        # `authenticate` may read the body, which the route will want again.
        unread: list[Message] = [{"type": "http.request", "body": await http.body()}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        try:
            admitted = await self._gate.admit(http, path, ask_project=asks and self._may_ask)
        except AgentVisorError as error:
            return await error_response(error)(scope, receive, send)
        token = acting_user.set(None if self._is_first else admitted.caller.user)
        try:
            return await self._app(scope, replay, send)
        finally:
            acting_user.reset(token)

    def _match(self, scope: Scope) -> tuple[BaseRoute | None, Scope]:
        for route in self._routed.routes:
            match, found = route.matches(scope)
            if match is Match.FULL:
                return route, found
        return None, {}
