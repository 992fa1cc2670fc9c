"""Having the fork server import a run's libraries while that run does, for the runs after it."""

import time

from agentvisor.guest.forking import ForkServer
from agentvisor.guest.messages import Libraries, RunDone
from agentvisor.guest.processes import Child

_CATCH_UP_SECONDS = 5.0


class Learning:
    """Times are on the monotonic clock."""

    def __init__(self, server: ForkServer, agent: str, child: Child) -> None:
        self._server = server
        self._agent = agent
        self._child = child

    def hear(self, libraries: Libraries) -> None:
        self._server.learn(self._agent, libraries)

    def conclude(self, done: RunDone, cut_at: float) -> None:
        """Before the report. The server is a moment behind, and a success's next run is near."""
        is_behind = done.ended and self._server.is_loading
        self._server.note(self._agent, done.libraries)
        until = min(time.monotonic() + _CATCH_UP_SECONDS, cut_at)
        if is_behind and self._child.has_exited(max(until - time.monotonic(), 0)):
            self.finish(until)

    def finish(self, until: float) -> None:
        """Once the child has exited, and before Lambda freezes the sandbox."""
        self._server.preload(self._agent, lambda: time.monotonic() < until)
