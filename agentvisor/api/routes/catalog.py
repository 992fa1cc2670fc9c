"""Every route, and the few that tell of the server itself."""

from functools import cache
from importlib.metadata import PackageNotFoundError, version

from agentvisor.api import openapi
from agentvisor.api.request import Request
from agentvisor.api.routes import (
    approvals,
    assistants,
    crons,
    runs,
    state,
    store,
    streams,
    threads,
    values,
)
from agentvisor.api.routing import Response, Routes, respond
from agentvisor.temporal.services import shared_services

routes = Routes(
    [
        *threads.routes,
        *state.routes,
        *values.routes,
        *store.routes,
        *crons.routes,
        *runs.routes,
        *streams.routes,
        *assistants.routes,
        *approvals.routes,
    ]
)


@routes.add("GET", "/ok")
def check_health(_: Request) -> Response:
    return respond({"ok": True})


@routes.add("GET", "/info")
def get_info(request: Request) -> Response:
    flags = {
        "assistants": True,
        "crons": True,
        "langsmith": False,
        "strict_resume": True,
        "streaming": request.channel is not None,
        "webhooks": shared_services().settings.webhooks.is_enabled,
    }
    return respond(
        {
            "version": _version(),
            "langgraph_py_version": request.agents.langgraph_version,
            "flags": flags,
            "host": {"kind": "agentvisor"},
        }
    )


@routes.add("GET", "/openapi.json")
def get_openapi_document(request: Request) -> Response:
    auth, mode = request.config.auth, shared_services().settings.auth.mode
    served = [route for route in routes if not request.config.http.disables(route.group)]
    return respond(openapi.document(served, _version(), mode, auth.openapi if auth else {}))


@cache
def _version() -> str:
    try:
        return version("agentvisor-serverless")
    except PackageNotFoundError:  # a copy of the source, not an installation
        return "unknown"
