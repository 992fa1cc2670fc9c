"""A route of ours, as Starlette serves it."""

import logging
import time
from urllib.parse import quote, unquote

from starlette import requests, routing
from starlette.types import Scope

from agentvisor import telemetry, tracing
from agentvisor.api.auth import is_public
from agentvisor.api.auth.gate import Gate
from agentvisor.api.errors import error_response
from agentvisor.api.invocation import Invocation
from agentvisor.api.request import Request, encoded_path
from agentvisor.api.routing import Response, Route, in_thread, respond
from agentvisor.api.streaming.oversize import fitted
from agentvisor.model.clock import deadline_in
from agentvisor.model.errors import AgentVisorError
from agentvisor.project.api import ApiConfig

_MAX_NAMED = 20
_LAST_CALL_SECONDS = 2

logger = logging.getLogger(__name__)


class Endpoint(routing.Route):
    """Every route is served from here, so none can be added without its guard."""

    def __init__(self, route: Route, gate: Gate, config: ApiConfig) -> None:
        super().__init__(route.template, self._respond, include_in_schema=False)
        self.methods = {route.method}
        self.is_public = is_public(route.method, route.rule)
        self.asks_project = route.group != "meta" or gate.is_the_projects
        self._route, self._gate, self._config = route, gate, config

    def matches(self, scope: Scope) -> tuple[routing.Match, Scope]:
        """By the encoded path, in which a `/` inside an id is no separator."""
        path = encoded_path(scope).rstrip("/")
        match, found = super().matches({**scope, "path": path, "root_path": ""})
        if match is not routing.Match.FULL:
            return routing.Match.NONE, {}
        # A disabled route is closed to callers, and stays open to the project's own `get_client()`.
        is_disabled = self._config.http.disables(self._route.group)
        if is_disabled and Invocation.of(scope).acting_for is None:
            return routing.Match.NONE, {}
        return match, found

    async def _respond(self, http: requests.Request) -> Response:
        if self.is_public or not tracing.is_on():
            return await self._answer(http)
        method, rule = self._route.method, self._route.template
        about = {"http.request.method": method, "http.route": rule}
        with tracing.span(f"{method} {rule}", about, parent=http.headers, is_request=True) as span:
            response = await self._answer(http)
            assert span is not None
            span.set_attribute("http.response.status_code", response.status_code)
            if response.status_code >= 500:
                tracing.fail(span, str(response.status_code))
        await in_thread(tracing.flush)  # Lambda may freeze the process once it has answered
        return response

    async def _answer(self, http: requests.Request) -> Response:
        started, route = time.monotonic(), self._route
        path = {name: unquote(value) for name, value in http.path_params.items()}
        labels = {name: path[name] for name in ("thread_id", "run_id") if name in path}
        request_id = Invocation.of(http.scope).request_id
        with telemetry.about(**labels, request_id=request_id, route=f"{route.method} {route.rule}"):
            try:
                body, admitted = await http.body(), None
                if not self.is_public:
                    admitted = await self._gate.admit(http, path, ask_project=self.asks_project)
                response = await in_thread(self._serve, Request(http, body, admitted, self._config))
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

    def _serve(self, request: Request) -> Response:
        # What is sent piece by piece is made after this, and has its channel's own deadline.
        with deadline_in(request.seconds_left + _LAST_CALL_SECONDS):
            response = fitted(request, self._route.serve(request))
        if ignored := sorted(request.ignored)[:_MAX_NAMED]:
            names = (quote(name[:64], errors="replace") for name in ignored)
            response.headers["X-Ignored-Fields"] = ", ".join(names)
        return response
