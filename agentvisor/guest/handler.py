"""The guest function: an attempt when invoked asynchronously, and a query when synchronously."""

import logging
from functools import cache
from typing import TYPE_CHECKING, Any

from agentvisor import telemetry
from agentvisor.guest import call_handler
from agentvisor.guest.processes import ForkServer
from agentvisor.guest.supervisor import Supervisor
from agentvisor.model.attempts import Ticket
from agentvisor.temporal.services import shared_services

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext

logger = logging.getLogger(__name__)


@telemetry.observed("guest")
def handler(event: dict[str, Any], context: "LambdaContext") -> dict[str, Any]:
    services = shared_services()
    seconds = context.get_remaining_time_in_millis() / 1000
    if "query" in event:
        return call_handler.answer(services, _fork_server(), event, seconds)
    ticket = Ticket.model_validate(event["ticket"])
    with telemetry.about(**ticket.ids):
        logger.info("attempt received")
        kind = Supervisor(services, _fork_server(), ticket, event["token"], seconds).supervise()
        logger.info("attempt over", extra={"kind": kind})
    return {"kind": kind}


@cache
def _fork_server() -> ForkServer:
    return ForkServer(shared_services().settings)
