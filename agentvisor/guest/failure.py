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
    evidence = evidence_in(event)
    logger.info("a guest was lost", extra=ticket.ids | {"error": evidence.lambda_error})
    # `dispatch` sends copies of an event that waits, and one of those may be at work.
    has_expired = (evidence.lambda_condition, evidence.lambda_error) == ("EventAgeExceeded", None)
    if not has_expired and TaskToken(services.temporal, request).fail(evidence) is not Reply.GONE:
        services.functions.wake_worker()


def evidence_in(record: dict[str, Any]) -> Evidence:
    """Only the error's type is taken. Its message could quote the agent."""
    response = record.get("responsePayload")
    return Evidence(
        lambda_error=response.get("errorType") if isinstance(response, dict) else None,
        lambda_condition=record.get("requestContext", {}).get("condition"),
    )
