"""The supervisor's handles on one agent process."""

import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from agentvisor.guest.messages import (
    ApiAnswer,
    Cancel,
    Exited,
    FromAgent,
    PointerReply,
    QueryJob,
    RunJob,
)

_EXIT_GRACE_SECONDS = 2.0


class Child:
    def __init__(self, pid: int, connection: Connection, fork_server: Connection) -> None:
        self._pid = pid
        self._connection = connection
        self._fork_server = fork_server
        self._watched = [connection, fork_server]
        self._exit: Exited | None = None
        self._sending = threading.Lock()

    def send(self, message: RunJob | QueryJob | PointerReply | ApiAnswer | Cancel) -> None:
        with self._sending, suppress(OSError):  # `receive` reports a child that is gone
            self._connection.send(message)

    def receive(self, timeout: float) -> FromAgent | None:
        """None if nothing came in time. What the child said comes before the news of its exit."""
        while self._exit is None:
            if not (ready := wait(self._watched, max(timeout, 0))):
                return None
            if self._connection not in ready:
                self._exit = self._read_exit()
                continue
            try:
                message: FromAgent = self._connection.recv()
                return message
            except (EOFError, OSError):
                self._watched = [self._fork_server]
        return self._exit

    def has_exited(self, timeout: float) -> bool:
        if self._exit is None and self._fork_server.poll(timeout):
            self._exit = self._read_exit()
        return self._exit is not None

    def kill(self) -> None:
        if self._exit is None:
            with suppress(OSError):
                os.killpg(self._pid, signal.SIGKILL)

    def reap(self) -> None:
        """Let the child exit by itself briefly, then kill it. Nothing outlives the invocation."""
        if not self.has_exited(_EXIT_GRACE_SECONDS):
            self.kill()
            self._exit = self._read_exit()
        with self._sending:
            self._connection.close()

    def _read_exit(self) -> Exited:
        try:
            return Exited(self._fork_server.recv())
        except (EOFError, OSError):
            # The fork server was killed, and its child must not go on alone.
            self.kill()
            return Exited(-signal.SIGKILL)
