"""The guest function: an attempt when invoked asynchronously, and a query when synchronously."""

import logging
import os
import time
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from agentvisor import aws, telemetry
from agentvisor.guest import call_handler
from agentvisor.guest.forking import ForkServers
from agentvisor.guest.supervisor import Supervisor
from agentvisor.model.attempts import Ticket
from agentvisor.model.errors import AgentVisorError
from agentvisor.project.config import Project
from agentvisor.temporal.services import shared_services
from agentvisor.temporal.tokens import TaskToken

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext

logger = logging.getLogger(__name__)


@telemetry.observed("guest")
def handler(event: dict[str, Any], context: "LambdaContext") -> dict[str, Any]:
    services = shared_services()
    seconds = context.get_remaining_time_in_millis() / 1000
    aws.lent_keys = event.get("keys")
    if "query" in event:
        return call_handler.answer(services, _fork_servers(), event, seconds)
    ticket = Ticket.model_validate(event["ticket"])
    with telemetry.about(**ticket.ids):
        logger.info("attempt received")
        token = TaskToken(services.temporal, event)
        kind = Supervisor(services, _fork_servers(), ticket, token, seconds).supervise()
        logger.info("attempt over", extra={"kind": kind})
    return {"kind": kind}


def _initialise(seconds: float, *, every_agent: bool) -> None:
    """Import the project ahead of the first invocation, for as long as Lambda allows."""
    until = time.monotonic() + seconds
    with suppress(AgentVisorError):  # the first invocation meets it again, and reports it
        project = Project.hosted(shared_services().settings.project)
        for agent in islice(project.agents, None if every_agent else 1):
            server = _fork_servers().prepared(project, agent)
            server.preload(agent, lambda: time.monotonic() < until)


@cache
def _fork_servers() -> ForkServers:
    return ForkServers(shared_services().settings)


# Lambda gives a sandbox 10 s to initialise if it was started on demand, and others at least 130 s.
match os.environ.get("AWS_LAMBDA_INITIALIZATION_TYPE"):
    case "on-demand":
        _initialise(5, every_agent=False)
    case "provisioned-concurrency":
        _initialise(100, every_agent=True)
