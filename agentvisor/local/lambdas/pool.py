"""The sandboxes of one function: reused while warm, started on demand, retired when idle."""

import os
import threading
import time
from collections import deque
from typing import NamedTuple

from agentvisor.local.lambdas.invocations import Function, LambdaInvocation, LambdaResult
from agentvisor.local.lambdas.sandbox import Sandbox
from agentvisor.model.errors import UnavailableError

# Starting is all CPU. More at once would be ready no sooner, and would starve Temporal.
_MAX_STARTING = os.cpu_count() or 1


class _Idle(NamedTuple):
    sandbox: Sandbox
    since: float


class Pool:
    """Never holds more sandboxes than it has had callers at one time."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._changed = threading.Condition()
        self._sandboxes: set[Sandbox] = set()
        self._idle: deque[_Idle] = deque()  # the most recently used is on the right
        self._starting = 0
        self._waiting = 0
        self._closed = False
        threading.Thread(target=self._retire_idle, daemon=True).start()

    def warm(self) -> None:
        """Start a sandbox ahead of its first invocation."""
        with self._changed:
            self._start()

    def run(self, invocation: LambdaInvocation) -> LambdaResult:
        """Raises `UnavailableError` if no sandbox can be had, and then nothing has run."""
        sandbox = self._acquire()
        try:
            return sandbox.invoke(invocation)
        finally:
            with self._changed:
                self._release(sandbox, keep=sandbox.alive)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for sandbox in self._sandboxes:
                sandbox.close()
            self._changed.notify_all()

    def _acquire(self) -> Sandbox:
        # A caller is not tied to the sandbox started for it: a warm one often frees up sooner.
        with self._changed:
            self._waiting += 1
            try:
                while not self._closed:
                    if self._idle:
                        sandbox = self._idle.pop().sandbox
                        # A sandbox that failed to initialise is handed out too, to deliver its
                        # error.
                        if sandbox.alive or not sandbox.initialised:
                            return sandbox
                        self._discard(sandbox)
                    elif self._starting < min(self._waiting, _MAX_STARTING):
                        self._start()
                    else:
                        self._changed.wait()
            finally:
                self._waiting -= 1
        raise UnavailableError(f"{self._function.name} is stopping")

    def _start(self) -> None:
        try:
            sandbox = Sandbox(self._function)
        except OSError as error:
            raise UnavailableError(f"{self._function.name} cannot start: {error}") from error
        self._sandboxes.add(sandbox)
        self._starting += 1
        threading.Thread(target=self._admit, args=(sandbox,), daemon=True).start()

    def _admit(self, sandbox: Sandbox) -> None:
        sandbox.wait_for_init()
        with self._changed:
            self._starting -= 1
            self._release(sandbox, keep=sandbox.alive or self._waiting > len(self._idle))

    def _release(self, sandbox: Sandbox, *, keep: bool) -> None:
        if keep:
            self._idle.append(_Idle(sandbox, time.monotonic()))
        else:
            self._discard(sandbox)
        self._changed.notify_all()

    def _discard(self, sandbox: Sandbox) -> None:
        sandbox.close()
        self._sandboxes.discard(sandbox)

    def _retire_idle(self) -> None:
        with self._changed:
            while not self._closed:
                if len(self._idle) <= 1:  # the last stays warm, to spare the next run a cold start
                    self._changed.wait()
                elif (left := self._idle[0].since + self._function.max_idle - time.monotonic()) > 0:
                    self._changed.wait(left)
                else:
                    self._discard(self._idle.popleft().sandbox)
