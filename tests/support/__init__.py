"""What tests share: waiting on conditions, real servers, and `agentvisor dev` as a subprocess."""

import time
from collections.abc import Callable
from typing import TypeVar

import psutil

T = TypeVar("T")

POLL_SECONDS = 0.02


def wait_for(condition: Callable[[], T | None], timeout: float = 60, what: str = "") -> T:
    """Return the condition's first truthy value. The timeout only keeps a failure from hanging."""
    started = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - started) > timeout:
            raise AssertionError(f"waited {timeout:g} s for {what or condition}")
        # Asking takes processor time from the very servers that are awaited.
        time.sleep(POLL_SECONDS + min(waited / 5, 0.1))
    return value


def is_alive(process: psutil.Process | int) -> bool:
    """A zombie counts as dead: in a container nothing may ever reap an orphan."""
    try:
        process = psutil.Process(process) if isinstance(process, int) else process
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
