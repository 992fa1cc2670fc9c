"""The ASGI app. Its front doors are `handler.py`, `__main__.py` and the local gateway."""

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from agentvisor.api.auth.gate import Gate
from agentvisor.api.custom.guard import Guard
from agentvisor.api.custom.loading import Custom, load_custom
from agentvisor.api.endpoint import Endpoint
from agentvisor.api.errors import error_response
from agentvisor.api.invocation import Invocation
from agentvisor.api.request import encoded_path
from agentvisor.api.routes import catalog, console, link, unoffered
from agentvisor.approvals import links
from agentvisor.model.errors import NotFoundError
from agentvisor.model.settings import CorsSettings, Settings

ROUTES = [*catalog.routes, *console.routes, *link.routes, *unoffered.routes]
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_EXPOSED = (
    "Content-Location", "Location", "Retry-After", "WWW-Authenticate", "X-Ignored-Fields",
    "X-Pagination-Next", "X-Pagination-Total",
)  # fmt: skip


def create_app(settings: Settings) -> ASGIApp:
    """Each request's scope must hold an `Invocation`.

    If the project has an app, our routes join it: its middleware and lifespan then cover them too.
    """
    custom = load_custom(settings)
    gate, http = Gate(settings.auth, custom.handlers), custom.config.http
    routed = custom.app or Starlette()
    # A fixed path goes before a pattern that would also match it.
    for route in sorted(ROUTES, key=lambda route: "<" in route.rule):
        endpoint = Endpoint(route, gate, custom.config)
        may_be_shadowed = not endpoint.is_public and route.rule != "/openapi.json"
        routed.routes.insert(len(routed.routes) if may_be_shadowed else 0, endpoint)
    app: ASGIApp = routed
    if custom.app:
        routed.user_middleware.append(Middleware(Guard, routed, gate, http, is_first=False))
        app = Guard(routed, routed, gate, http, is_first=True)
    else:
        routed.router.default = _no_such_route
    if custom.own_client:
        app = custom.own_client.serve(app)
    app = _Mounted(app, settings.gateway.base_path, http.mount_prefix)
    return _with_cors(app, custom, settings.cors)


async def _no_such_route(scope: Scope, receive: Receive, send: Send) -> None:
    error = NotFoundError(f"there is no route {scope['method']} {encoded_path(scope)}")
    await error_response(error)(scope, receive, send)


class _Mounted:
    """Takes off a custom domain's base path, if the request has it, and the project's prefix."""

    def __init__(self, app: ASGIApp, base_path: str, prefix: str) -> None:
        self._app, self._base_path, self._prefix = app, base_path, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            path = scope["path"]
            root = self._base_path if path.startswith(f"{self._base_path}/") else ""
            if f"{path}/".startswith(f"{root}{self._prefix}/"):
                root += self._prefix
            elif (
                path not in (f"{root}/ok", root + links.PATH)
                and Invocation.of(scope).acting_for is None
            ):
                app = _no_such_route
            scope = {**scope, "root_path": root}
        await app(scope, receive, send)


def _with_cors(app: ASGIApp, custom: Custom, settings: CorsSettings) -> ASGIApp:
    """It is outermost, since a preflight has no credential and a page must read a refusal."""
    if cors := custom.config.http.cors:
        return CORSMiddleware(app, **cors.model_dump())
    for kind, arguments, options in custom.app.user_middleware if custom.app else ():
        if kind is CORSMiddleware:
            return CORSMiddleware(app, *arguments, **options)
    return _DefaultCors(app, settings)


class _DefaultCors(CORSMiddleware):
    """Cookies are never allowed: every credential that the stack takes is a header."""

    def __init__(self, app: ASGIApp, settings: CorsSettings) -> None:
        super().__init__(app, allow_methods=_METHODS, allow_headers=["*"], expose_headers=_EXPOSED)
        self._settings = settings

    def is_allowed_origin(self, origin: str) -> bool:
        return self._settings.allows(origin)
