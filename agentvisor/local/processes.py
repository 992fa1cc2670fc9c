"""Child processes that cannot outlive this one, and ones that are started again when they die."""

import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

log = logging.getLogger(__name__)

# Blocks on a pipe whose other end only this process holds. The kernel closes that end however
# this process dies, SIGKILL included, and the shell then takes its whole group with it.
_TETHER = ("/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0


class Child:
    """A process in a group of its own, which ends with this process at the latest.

    The group keeps the terminal's Ctrl-C away, so the parent chooses the order of shutdown.
    """

    def __init__(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        *,
        cwd: Path | None = None,
        output: IO[bytes] | None = None,
    ) -> None:
        self._killing = threading.Lock()
        self._tether = subprocess.Popen(_TETHER, stdin=subprocess.PIPE, process_group=0)
        try:
            self._process = subprocess.Popen(
                command,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=self._tether.pid,
            )
        except BaseException:
            self._tether.communicate()
            raise

    @property
    def pid(self) -> int:
        return self._process.pid

    def wait(self) -> int:
        """Block until the process ends. A negative status is the signal that ended it."""
        return self._process.wait()

    def stop(self, grace: float) -> None:
        """Ask the process to end, and kill whatever is left of its group after `grace` seconds."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
        self.kill()

    def kill(self) -> None:
        with self._killing:
            # The tether leads the group, so until it is reaped the id cannot be anyone else's.
            if self._tether.returncode is None:
                # macOS refuses to signal a group that holds only zombies.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._tether.pid, signal.SIGKILL)
                self._tether.communicate()
        self._process.wait()


class Service:
    """A child that is started again whenever it ends, until `stop`."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        env: Mapping[str, str],
        *,
        output: IO[bytes] | None = None,
    ) -> None:
        self.name = name
        self.restarts = 0
        self._spawn = partial(Child, command, env, output=output)
        self._child = self._spawn()
        self._stopping = threading.Event()
        self._replacing = threading.Lock()
        threading.Thread(target=self._keep_alive, name=name, daemon=True).start()

    @property
    def pid(self) -> int:
        return self._child.pid

    def stop(self, grace: float = 5) -> None:
        with self._replacing:
            self._stopping.set()
        self._child.stop(grace)

    def _keep_alive(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            started = time.monotonic()
            status = self._child.wait()
            self._child.kill()
            if self._stopping.is_set():
                return
            self.restarts += 1
            log.warning("The %s ended (%s). Starting it again.", self.name, describe_exit(status))
            if time.monotonic() - started > _LONGEST_PAUSE:
                pause = _FIRST_PAUSE
            self._stopping.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
            with self._replacing:
                if self._stopping.is_set():
                    return
                self._child = self._spawn()


def describe_exit(status: int) -> str:
    """A wait status in Lambda's words: `exit status 1`, `signal: killed`."""
    if status >= 0:
        return f"exit status {status}"
    # macOS appends the signal's number to its name.
    name = (signal.strsignal(-status) or str(-status)).partition(":")[0]
    return f"signal: {name.lower()}"
