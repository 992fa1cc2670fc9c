"""Heartbeats, on a thread of their own so that a slow Temporal never holds up the agent."""

import threading
from contextlib import suppress
from datetime import UTC, datetime

from agentvisor.model.attempts import Pulse, Ticket
from agentvisor.model.errors import AgentVisorError
from agentvisor.temporal.pointers import PUBLISH_SECONDS, AttemptPointers
from agentvisor.temporal.tokens import Reply, TaskToken


class Heartbeats:
    """They go at a steady rate however fast the agent steps, because each one is billed."""

    def __init__(self, token: TaskToken, ticket: Ticket, pointers: AttemptPointers) -> None:
        self.reply = Reply.HEARD
        self._token = token
        self._pointers = pointers
        self._interval = min(PUBLISH_SECONDS, ticket.heartbeat_timeout / 3)
        # The timeout has been running since the dispatch, through Lambda's queue and cold start.
        age = (datetime.now(UTC) - ticket.issued_at).total_seconds()
        self._first_pause = min(max(self._interval - age, 0), self._interval)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._beat, name="agentvisor-heartbeat", daemon=True)

    def __enter__(self) -> "Heartbeats":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()  # Lambda would freeze it, and thaw it in some later invocation

    def _beat(self) -> None:
        pause = self._first_pause
        while self.reply is not Reply.GONE and not self._stopped.wait(pause):
            pause = self._interval
            # A failed heartbeat does not stop the agent, since the log fences it and the token does
            # not.
            with suppress(AgentVisorError):
                pulse = Pulse(at=datetime.now(UTC), proposal=self._pointers.proposal)
                self.reply = self._token.heartbeat(pulse)
