"""The api function where responses are buffered: API Gateway's events, through Mangum."""

from collections.abc import Mapping
from functools import cache
from typing import Any, cast

from mangum import Mangum
from mangum.protocols import LifespanCycle
from mangum.types import ASGI
from starlette.types import ASGIApp, Receive, Scope, Send

from agentvisor import telemetry
from agentvisor.api.app import create_app
from agentvisor.api.invocation import Invocation
from agentvisor.environment import load_settings


@telemetry.observed("api")
def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    # Mangum knows a REST API's event by these two keys, which a direct invoker may leave out.
    return _started()({"resource": "/{proxy+}", "requestContext": {}} | event, context)


def buffered(app: ASGIApp, state: Mapping[str, Any]) -> Mangum:
    """A Lambda handler for an app whose lifespan has begun, and has left `state`."""

    async def door(scope: Scope, receive: Receive, send: Send) -> None:
        event, context = scope["aws.event"], scope["aws.context"]
        seconds = context.get_remaining_time_in_millis() / 1000
        invocation = Invocation(context.aws_request_id, seconds, context=event["requestContext"])
        scope = {**scope, "raw_path": event["path"].encode(), "state": dict(state)}
        await app(invocation.within(scope), receive, send)

    return Mangum(door, lifespan="off")


@cache
def _started() -> Mangum:
    """The lifespan lasts as long as the sandbox. Mangum would run it around each invocation."""
    app = create_app(load_settings())
    lifespan = LifespanCycle(cast(ASGI, app), "on")
    lifespan.__enter__()
    return buffered(app, lifespan.lifespan_state)
