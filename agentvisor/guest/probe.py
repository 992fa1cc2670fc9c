"""The agent that `agentvisor doctor --live` runs. Every project has it, and none lists it."""

import os
import signal
import time
from typing import Any

from agentvisor import checkpoint, idempotency_key, sleep
from agentvisor.hosting import host as hosts
from agentvisor.model.errors import AgentVisorError
from agentvisor.storage import keys
from agentvisor.store import store as stores

supervisor = 0
"""Its pid, as the fork server found it."""

_EVENTS, _EVENT_SECONDS = 3, 1.0


def probe(troubles: list[str]) -> dict[str, Any]:
    """Each of its first run's attempts meets the next of `troubles`."""
    assert hosts.current
    attempt = hosts.current.attempt
    assert attempt
    key = checkpoint.once("first", idempotency_key)
    match [] if attempt.spec.answers else troubles[attempt.ordinal - 1 :]:
        case ["crash", *_]:
            os.kill(os.getpid(), signal.SIGKILL)
        case ["lost sandbox", *_] if supervisor > 1:
            os.kill(supervisor, signal.SIGKILL)
            signal.pause()
        case ["hand-off", *_]:
            attempt.pace.run_out()
    checkpoint.once("second", idempotency_key)
    sleep(1)
    answer = checkpoint.ask("May the probe finish?")
    for number in range(_EVENTS):
        attempt.events.emit("custom", number)
        time.sleep(_EVENT_SECONDS)
    return {"key": key, "answer": answer, "reads_outside": _reads_outside()}


def _reads_outside() -> bool:
    assert stores.current
    try:
        next(stores.current.blobs.list(keys.THREADS, page=1), None)
    except AgentVisorError:
        return False
    return True
