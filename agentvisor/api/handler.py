"""The api function."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.event_handler import APIGatewayRestResolver, Response
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEvent
from aws_lambda_powertools.utilities.typing import LambdaContext

from agentvisor.api import run_routes, thread_routes
from agentvisor.api.errors import error_response
from agentvisor.api.request import Request
from agentvisor.api.routing import Route, View, respond
from agentvisor.control.services import shared_services
from agentvisor.model.errors import AgentVisorError
from agentvisor.threads.agents import Agents
from agentvisor.threads.directory import Threads

ROUTES = [
    Route("GET", "/ok", lambda _: respond({"ok": True})),
    *thread_routes.routes,
    *run_routes.routes,
]

logger = Logger(service="agentvisor")
_local = threading.local()


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    if not hasattr(_local, "resolver"):
        _local.resolver = _Resolver()
    response: dict[str, Any] = _local.resolver.resolve(event, context)
    return response


class _Resolver(APIGatewayRestResolver):
    """Powertools keeps the current event on a class. This keeps it on one resolver per thread."""

    def __init__(self) -> None:
        super().__init__()
        for method, rule, view in ROUTES:
            self.route(rule, method)(self._endpoint(view))
        self.not_found(self._no_such_route)

    def resolve(self, event: Any, context: LambdaContext) -> dict[str, Any]:
        self.current_event = APIGatewayProxyEvent(event)
        self.lambda_context = context
        return super().resolve(event, context)

    def _endpoint(self, view: View) -> Callable[..., Response[str]]:
        def endpoint(**path: str) -> Response[str]:
            seconds = self.lambda_context.get_remaining_time_in_millis() / 1000
            try:
                return view(Request(self.current_event, path, seconds, *_collaborators()))
            except AgentVisorError as error:
                return error_response(error)
            except Exception:
                logger.exception("a request failed")
                return respond({"detail": "internal error: see the api function's log"}, 500)

        return endpoint

    def _no_such_route(self, _: Exception) -> Response[str]:
        event = self.current_event
        return respond({"detail": f"there is no route {event.http_method} {event.path}"}, 404)


@cache
def _collaborators() -> tuple[Threads, Agents]:
    services = shared_services()
    return Threads(services), Agents(services)
