"""The supervisor's handles on the fork server, and on one agent process at a time."""

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import send_handle

from agentvisor.guest.messages import (
    ApiAnswer,
    Cancel,
    Exited,
    FromAgent,
    PointerReply,
    QueryJob,
    RunJob,
)
from agentvisor.model.errors import UnavailableError
from agentvisor.model.settings import Settings

_EXIT_GRACE_SECONDS = 2.0


class ForkServerError(UnavailableError):
    pass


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

    def kill(self) -> None:
        if self._exit is None:
            with suppress(OSError):
                os.killpg(self._pid, signal.SIGKILL)

    def reap(self) -> None:
        """Let the child exit by itself briefly, then kill it. Nothing outlives the invocation."""
        if self._exit is None:
            if not self._fork_server.poll(_EXIT_GRACE_SECONDS):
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


class ForkServer:
    """Starts the fork server, and again if it has died or the project's variables change."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._environment: dict[str, str] | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def prepare(self, project_environment: dict[str, str]) -> None:
        """Returns at once, so that the fork server loads while the supervisor reads the log."""
        environment = _without_temporal(project_environment)
        if self._process and self._process.poll() is None and environment == self._environment:
            return
        self._stop()
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "agentvisor.guest.fork_server", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env=_without_temporal(dict(os.environ))
                | {
                    "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
                    "PYTHONUNBUFFERED": "1",
                    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
                },
            )
        self._environment, self._control = environment, Connection(ours.detach())
        self._control.send((self._settings, environment))

    def fork(self) -> Child:
        """A fresh process that is waiting for its job."""
        assert self._process is not None
        ours, theirs = socket.socketpair()
        with ours, theirs:
            try:
                send_handle(self._control, theirs.fileno(), self._process.pid)
                pid = self._control.recv()
            except (EOFError, OSError) as error:
                self._stop()
                raise ForkServerError("the guest could not start an agent process") from error
            return Child(pid, Connection(ours.detach()), self._control)

    def _stop(self) -> None:
        if self._process:
            self._control.close()
            self._process.kill()
            self._process.wait()
            self._process = None


def _without_temporal(environment: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not name.startswith("TEMPORAL_")}
