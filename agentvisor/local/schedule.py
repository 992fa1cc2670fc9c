"""The scheduled functions of a local stack."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from agentvisor.local.lambdas.context import Context
from agentvisor.maintenance import handlers

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 600.0
_TIMEOUT_SECONDS = 86400  # so that no pass needs a second invocation


@contextmanager
def maintenance_schedule(interval: float = INTERVAL_SECONDS) -> Iterator[None]:
    """A pass may be cut off at any moment, so leaving does not wait for one."""
    stop = threading.Event()

    def keep_time() -> None:
        while not stop.wait(interval):
            for handler in handlers.retention, handlers.compaction:
                try:
                    handler({}, Context.starting_now(handler.__name__, _TIMEOUT_SECONDS))
                except Exception as error:
                    log.warning("Scheduled %s failed: %s", handler.__name__, error)

    threading.Thread(target=keep_time, name="agentvisor-schedule", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
