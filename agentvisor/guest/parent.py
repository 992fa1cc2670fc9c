"""The fork server's part while an agent process lives."""

import os
import select
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from agentvisor.guest import orphans
from agentvisor.guest.messages import Preload


class Parent:
    """`spared` are the server's own children."""

    def __init__(self, pid: int, supervisor: Connection, spared: set[int]) -> None:
        self._pid = pid
        self._supervisor = supervisor
        self._spared = spared
        self._code: int | None = None
        self._is_importing = self._has_told = False

    def outlive(self, preload: Callable[[Preload], None]) -> None:
        """Wait for the child, or kill it if the supervisor goes first. Nothing of it is left."""
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        signal.signal(signal.SIGCHLD, self._on_signal)
        try:
            while not self._has_exited():
                if woken in select.select([self._supervisor.fileno(), woken], [], [])[0]:
                    os.read(woken, 64)
                else:
                    self._import(preload, self._supervisor.recv())
        finally:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.set_wakeup_fd(-1)
            os.close(woken)
            os.close(wake)
            self._kill_group()
            orphans.kill_all_but(self._spared)
        self._tell()

    def _import(self, preload: Callable[[Preload], None], asked: Preload) -> None:
        self._is_importing = True
        self._on_signal()
        preload(asked)
        self._is_importing = False

    def _on_signal(self, *_: object) -> None:
        """An import may hang, so an exit does not wait for it to be told."""
        if self._is_importing and self._has_exited():
            self._kill_group()
            self._tell()

    def _has_exited(self) -> bool:
        with suppress(ChildProcessError):  # it is reaped, by a call that this one has interrupted
            if self._code is None and (waited := os.waitpid(self._pid, os.WNOHANG))[0]:
                self._code = os.waitstatus_to_exitcode(waited[1])
        return self._code is not None

    def _kill_group(self) -> None:
        with suppress(OSError):
            os.killpg(self._pid, signal.SIGKILL)

    def _tell(self) -> None:
        if not self._has_told:
            self._has_told = True
            self._supervisor.send(self._code)
