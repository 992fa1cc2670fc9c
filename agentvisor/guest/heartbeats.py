"""Heartbeats, on a thread of their own so that a slow Temporal never holds up the agent."""

import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from agentvisor.model.attempts import Pulse
from agentvisor.model.errors import AgentVisorError
from agentvisor.temporal.pointers import AttemptPointers
from agentvisor.temporal.tokens import Reply, TaskToken

_STOP_CHECK_SECONDS = 2.0


class Heartbeats:
    """Each is billed, so they are far apart. A cancel's mark brings the next one forward."""

    def __init__(self, token: TaskToken, pointers: AttemptPointers) -> None:
        self.reply = Reply.HEARD
        self._token = token
        self._pointers = pointers
        self._is_over = threading.Event()
        self._thread: threading.Thread | None = None

    def __enter__(self) -> "Heartbeats":
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        if self._thread:
            self._thread.join()  # Lambda would freeze it, and thaw it in some later invocation

    def beat(self) -> Reply:
        # A failure does not stop the agent, since it is the log that fences an attempt.
        with suppress(AgentVisorError):
            pulse = Pulse(at=datetime.now(UTC), proposal=self._pointers.proposal)
            self.reply = self._token.heartbeat(pulse)
        return self.reply

    def start(self, first_pause: float, interval: float, is_stopped: Callable[[], bool]) -> None:
        def keep_time() -> None:
            pause = first_pause
            while self.reply is not Reply.GONE and not self._is_over.wait(pause):
                pause = interval
                self.beat()

        def heed_stop() -> None:
            while self.reply is Reply.HEARD and not self._is_over.wait(_STOP_CHECK_SECONDS):
                if is_stopped() and not self._is_over.is_set():
                    self.beat()

        self._thread = threading.Thread(target=keep_time, name="agentvisor-heartbeat", daemon=True)
        self._thread.start()
        threading.Thread(target=heed_stop, name="agentvisor-stop", daemon=True).start()
