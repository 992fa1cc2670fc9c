"""How a guest heartbeats and completes the activity that dispatched it, by task token."""

import base64
from collections.abc import Awaitable, Callable
from enum import Enum, auto

from temporalio.client import AsyncActivityCancelledError, AsyncActivityHandle, Client
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from agentvisor.model.attempts import Pulse, Report
from agentvisor.model.classify import Evidence
from agentvisor.temporal.connection import Connection, is_absent
from agentvisor.workflow.messages import GUEST_LOST

_REPORT_SECONDS = 8.0


class Reply(Enum):
    HEARD = auto()
    CANCELLED = auto()
    GONE = auto()
    """The activity is over: the workflow has settled the attempt, or is about to."""


class TaskToken:
    def __init__(self, temporal: Connection, token: str) -> None:
        self._temporal = temporal
        self._token = base64.b64decode(token)

    def heartbeat(self, pulse: Pulse) -> Reply:
        return self._send(lambda activity: activity.heartbeat(pulse), 3)

    def complete(self, report: Report) -> Reply:
        return self._send(lambda activity: activity.complete(report), _REPORT_SECONDS)

    def fail(self, evidence: Evidence) -> Reply:
        failure = ApplicationError("the guest was lost", evidence, type=GUEST_LOST)
        return self._send(lambda activity: activity.fail(failure), _REPORT_SECONDS)

    def _send(
        self, request: Callable[[AsyncActivityHandle], Awaitable[None]], seconds: float
    ) -> Reply:
        async def send(client: Client) -> Reply:
            try:
                await request(client.get_async_activity_handle(task_token=self._token))
            except AsyncActivityCancelledError:
                return Reply.CANCELLED
            except RPCError as error:
                if is_absent(error):
                    return Reply.GONE
                raise
            return Reply.HEARD

        return self._temporal.call(send, seconds)
