"""The ASGI app. Its front doors are `handler.py`, `__main__.py` and the local gateway."""

import logging
import time
from urllib.parse import quote, unquote

from starlette import requests, routing
from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from agentvisor import telemetry
from agentvisor.api.auth import Authenticator, authenticator, is_public
from agentvisor.api.errors import error_response
from agentvisor.api.invocation import Invocation
from agentvisor.api.request import Request, encoded_path
from agentvisor.api.routes import catalog, console, unoffered
from agentvisor.api.routing import Response, Route, in_thread, respond
from agentvisor.api.streaming.oversize import fitted
from agentvisor.model.errors import AgentVisorError, NotFoundError
from agentvisor.model.settings import CorsSettings, Settings

ROUTES = [*catalog.routes, *console.routes, *unoffered.routes]
_MAX_NAMED = 20
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_EXPOSED = (
    "Content-Location", "Location", "Retry-After", "WWW-Authenticate", "X-Ignored-Fields",
    "X-Pagination-Next", "X-Pagination-Total",
)  # fmt: skip

logger = logging.getLogger(__name__)


def create_app(settings: Settings) -> ASGIApp:
    """Each request's scope must hold an `Invocation`."""
    identify = authenticator(settings.auth)
    # A fixed path goes before a pattern that would also match it.
    ordered = sorted(ROUTES, key=lambda route: "<" in route.rule)
    app = Starlette(routes=[_Endpoint(route, identify) for route in ordered])
    app.router.default = _no_such_route
    return _Cors(_Based(app, settings.gateway.base_path), settings.cors)


class _Endpoint(routing.Route):
    """Every route is served from here, so none can be added without its guard."""

    def __init__(self, route: Route, identify: Authenticator) -> None:
        super().__init__(route.template, self._respond, include_in_schema=False)
        self.methods = {route.method}
        self._route = route
        self._identify = identify

    def matches(self, scope: Scope) -> tuple[routing.Match, Scope]:
        """By the encoded path, in which a `/` inside an id is no separator."""
        path = encoded_path(scope).rstrip("/")
        match, found = super().matches({**scope, "path": path, "root_path": ""})
        return (match, found) if match is routing.Match.FULL else (routing.Match.NONE, {})

    async def _respond(self, http: requests.Request) -> Response:
        started, route, path = time.monotonic(), self._route, http.path_params
        ids = {name: unquote(path[name]) for name in ("thread_id", "run_id") if name in path}
        request_id = Invocation.of(http.scope).request_id
        with telemetry.about(**ids, request_id=request_id, route=f"{route.method} {route.rule}"):
            try:
                response = await in_thread(self._serve, http, await http.body())
            except requests.ClientDisconnect:
                response = respond({"detail": "the body ended early"}, 400)
            except AgentVisorError as error:
                response = error_response(error)
                if response.status_code in (500, 503):
                    logger.warning("a request failed: %s", error)
            except Exception:
                logger.exception("a request failed")
                response = respond({"detail": "internal error: see the api function's log"}, 500)
            took = round((time.monotonic() - started) * 1000)
            logger.info("answered", extra={"status": response.status_code, "milliseconds": took})
            return response

    def _serve(self, http: requests.Request, body: bytes) -> Response:
        route = self._route
        caller = None if is_public(route.method, route.rule) else self._identify(http)
        request = Request(http, body, caller)
        response = fitted(request, route.serve(request))
        if ignored := sorted(request.ignored)[:_MAX_NAMED]:
            names = (quote(name[:64], errors="replace") for name in ignored)
            response.headers["X-Ignored-Fields"] = ", ".join(names)
        return response


async def _no_such_route(scope: Scope, receive: Receive, send: Send) -> None:
    error = NotFoundError(f"there is no route {scope['method']} {encoded_path(scope)}")
    await error_response(error)(scope, receive, send)


class _Based:
    """A custom domain leaves its base path in each request, and the API's own URL has none."""

    def __init__(self, app: ASGIApp, base_path: str) -> None:
        self._app = app
        self._base_path = base_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith(f"{self._base_path}/"):
            scope = {**scope, "root_path": self._base_path}
        await self._app(scope, receive, send)


class _Cors(CORSMiddleware):
    """Cookies are never allowed: every credential that the API takes is a header."""

    def __init__(self, app: ASGIApp, settings: CorsSettings) -> None:
        super().__init__(app, allow_methods=_METHODS, allow_headers=["*"], expose_headers=_EXPOSED)
        self._settings = settings

    def is_allowed_origin(self, origin: str) -> bool:
        return self._settings.allows(origin)
