"""How a route sends a body that it does not have yet, when the front door can stream one."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

EVENT_KEY = "agentvisor.channel"


class Cut(Exception):
    """Raised by a body to break the connection off, which every client answers by rejoining."""


@dataclass
class Channel:
    """A front door puts one in the event. The route fills it, and answers with headers alone."""

    deadline: float = math.inf
    """When the response must have ended, on the monotonic clock."""
    sees_disconnects: bool = True
    body: Iterable[bytes] | None = None
    """It yields several times a second, if only `b""`, so that a client's leaving is noticed."""
    on_disconnect: Callable[[], None] | None = None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()
