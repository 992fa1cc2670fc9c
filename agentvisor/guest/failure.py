"""The guest's on-failure destination: it spares the workflow the wait for a heartbeat timeout."""

import logging
from typing import Any

from agentvisor import telemetry
from agentvisor.model.attempts import Ticket
from agentvisor.model.classify import Evidence
from agentvisor.temporal.services import shared_services
from agentvisor.temporal.tokens import Reply, TaskToken

logger = logging.getLogger(__name__)


@telemetry.observed("guest-failure")
def handler(event: dict[str, Any], context: object) -> None:
    services, request = shared_services(), event["requestPayload"]
    ticket = Ticket.model_validate(request["ticket"])
    logger.info("a guest was lost", extra=ticket.ids | {"error": evidence_in(event).lambda_error})
    if TaskToken(services.temporal, request["token"]).fail(evidence_in(event)) is not Reply.GONE:
        services.workflows.ensure_taken(ticket.thread_id)


def evidence_in(record: dict[str, Any]) -> Evidence:
    """Only the error's type is taken. Its message could quote the agent."""
    response = record.get("responsePayload")
    return Evidence(
        lambda_error=response.get("errorType") if isinstance(response, dict) else None,
        lambda_condition=record.get("requestContext", {}).get("condition"),
    )
