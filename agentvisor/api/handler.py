"""The api function."""

import logging
import time
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import quote, unquote

from aws_lambda_powertools.event_handler import APIGatewayRestResolver, Response
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEvent
from aws_lambda_powertools.utilities.typing import LambdaContext

from agentvisor import telemetry
from agentvisor.api.auth import Authenticator, authenticator, is_public
from agentvisor.api.cors import cors_headers
from agentvisor.api.errors import error_response
from agentvisor.api.request import Request
from agentvisor.api.routes import catalog, console, unoffered
from agentvisor.api.routing import Route, respond
from agentvisor.api.streaming.oversize import fitted
from agentvisor.environment import load_settings
from agentvisor.model.errors import AgentVisorError
from agentvisor.model.settings import CorsSettings

ROUTES = [*catalog.routes, *console.routes, *unoffered.routes]
_MAX_NAMED = 20

logger = logging.getLogger(__name__)
# One takes milliseconds to build, and a server has a new thread for each request.
_idle_resolvers: list["_Resolver"] = []


@telemetry.observed("api")
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    try:
        resolver = _idle_resolvers.pop()
    except IndexError:
        resolver = _Resolver()
    response = resolver.resolve(event, context)
    _idle_resolvers.append(resolver)
    return response


class _Resolver(APIGatewayRestResolver):
    """Powertools keeps the current event on a class. This keeps it on a request's own resolver."""

    def __init__(self) -> None:
        super().__init__()
        for route in ROUTES:
            self.route(route.rule, route.method)(self._endpoint(route))
        self.not_found(self._no_such_route)

    def resolve(self, event: Any, context: LambdaContext) -> dict[str, Any]:
        given = self.current_event = APIGatewayProxyEvent(event)
        self.lambda_context = context
        result: dict[str, Any] = (
            {"statusCode": 204, "multiValueHeaders": {}, "body": ""}  # a browser's preflight
            if given.http_method == "OPTIONS"
            else super().resolve(event, context)
        )
        for name, value in cors_headers(_cors(), given.http_method, given.headers).items():
            result["multiValueHeaders"][name] = [value]
        return result

    def _endpoint(self, route: Route) -> Callable[..., Response[str]]:
        def endpoint(**path: str) -> Response[str]:
            seconds = self.lambda_context.get_remaining_time_in_millis() / 1000
            return _serve(route, self.current_event, path, seconds)

        return endpoint

    def _no_such_route(self, _: Exception) -> Response[str]:
        event = self.current_event
        return respond({"detail": f"there is no route {event.http_method} {event.path}"}, 404)


def _serve(
    route: Route, event: APIGatewayProxyEvent, path: dict[str, str], seconds: float
) -> Response[str]:
    """Every route is served from here, so none can be added without its guard."""
    started = time.monotonic()
    ids = {name: unquote(path[name]) for name in ("thread_id", "run_id") if name in path}
    with telemetry.about(**ids, route=f"{route.method} {route.rule}"):
        try:
            caller = None if is_public(route.method, route.rule) else _authenticator()(event)
            request = Request(event, path, seconds, caller)
            response = fitted(request, route.serve(request))
            if ignored := sorted(request.ignored)[:_MAX_NAMED]:
                names = (quote(name[:64], errors="replace") for name in ignored)
                response.headers["X-Ignored-Fields"] = ", ".join(names)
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


@cache
def _cors() -> CorsSettings:
    return load_settings().cors


@cache
def _authenticator() -> Authenticator:
    return authenticator(load_settings().auth)
