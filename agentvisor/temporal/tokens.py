"""How a guest heartbeats and completes the activity that dispatched it."""

import base64
from collections.abc import Awaitable, Callable, Mapping
from enum import Enum, auto
from typing import Any

from temporalio import activity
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
    """The activity is over, or has timed out and is not yet being tried again."""


def address_of(info: activity.Info) -> dict[str, Any]:
    """What a guest's event holds of its activity. A guest of format version 1 reads the token."""
    ids = {name: getattr(info, name) for name in ("workflow_id", "activity_id")}
    token = base64.b64encode(info.task_token).decode()
    return {"activity": ids | {"run_id": info.workflow_run_id}, "token": token}


class TaskToken:
    """By its ids, an activity can be reached whichever of its tries sent the event."""

    def __init__(self, temporal: Connection, event: Mapping[str, Any]) -> None:
        self._temporal = temporal
        self._address = event.get("activity") or {"task_token": base64.b64decode(event["token"])}

    def heartbeat(self, pulse: Pulse) -> Reply:
        return self._send(lambda handle: handle.heartbeat(pulse), 3)

    def complete(self, report: Report) -> Reply:
        return self._send(lambda handle: handle.complete(report), _REPORT_SECONDS)

    def fail(self, evidence: Evidence) -> Reply:
        failure = ApplicationError("the guest was lost", evidence, type=GUEST_LOST)
        return self._send(lambda handle: handle.fail(failure), _REPORT_SECONDS)

    def _send(
        self, request: Callable[[AsyncActivityHandle], Awaitable[None]], seconds: float
    ) -> Reply:
        async def send(client: Client) -> Reply:
            try:
                await request(client.get_async_activity_handle(**self._address))
            except AsyncActivityCancelledError:
                return Reply.CANCELLED
            except RPCError as error:
                if is_absent(error):
                    return Reply.GONE
                raise
            return Reply.HEARD

        return self._temporal.call(send, seconds)
