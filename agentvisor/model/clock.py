"""The clock that time limits go by, and the deadline of the request that is being served."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_STEADY = time.CLOCK_BOOTTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC

_lead = -math.inf
_deadline = ContextVar("deadline", default=math.inf)


def now() -> float:
    """Seconds since the epoch. A limit has passed when the wall clock or the steady one says so.

    The first can be set back, and nothing promises that the second runs in a frozen sandbox.
    """
    global _lead
    steady = time.clock_gettime(_STEADY)
    _lead = max(_lead, time.time() - steady)
    return steady + _lead


@contextmanager
def deadline_in(seconds: float) -> Iterator[None]:
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def bounded(seconds: float) -> float:
    """How long a call may take: `seconds`, or what is left until the deadline."""
    return max(min(seconds, _deadline.get() - time.monotonic()), 0)
