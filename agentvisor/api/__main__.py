"""The api function where responses stream: a server on loopback, behind Lambda Web Adapter."""

import json
import os
import time
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from agentvisor import telemetry
from agentvisor.api.app import create_app
from agentvisor.api.invocation import GATEWAY_SECONDS, Channel, Invocation
from agentvisor.api.serving import server_config
from agentvisor.environment import load_settings

_TIME_TO_FINISH = 10.0


def behind_adapter(app: ASGIApp) -> ASGIApp:
    """The adapter overwrites both context headers, so a caller cannot name an identity in them.

    Its readiness check has neither, and so is nobody.
    """

    async def door(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            given = _header(scope, b"x-amzn-lambda-context")
            seconds = given["deadline"] / 1000 - time.time() if given else GATEWAY_SECONDS
            channel = Channel(time.monotonic() + seconds - min(_TIME_TO_FINISH, seconds / 2))
            context = _header(scope, b"x-amzn-request-context")
            scope = Invocation(given.get("request_id"), seconds, channel, context).within(scope)
        await app(scope, receive, send)

    return door


def _header(scope: Scope, name: bytes) -> dict[str, Any]:
    return dict(json.loads(dict(scope["headers"]).get(name, b"{}")))


if __name__ == "__main__":
    settings = load_settings()
    telemetry.start("api", settings)
    port = int(os.environ.get("AWS_LWA_PORT", "8080"))
    uvicorn.Server(server_config(behind_adapter(create_app(settings)), port)).run()
