"""Watching, and delaying, the HTTP requests that a boto3 client really sends."""

import math
import threading
import time
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol


class Latency(NamedTuple):
    """What is added to each request, to stand for a bucket that is not on this machine."""

    put: float = 0
    read: float = 0

    def of(self, method: str) -> float:
        return self.read if method in ("GET", "HEAD") else self.put


NEXT_DOOR = Latency()
S3_LATENCY = Latency(put=0.050, read=0.025)


class Span(Protocol):
    @property
    def start(self) -> float: ...

    @property
    def end(self) -> float: ...


class Request(NamedTuple):
    operation: str
    size: int
    """Of the body that was sent."""
    start: float
    end: float


class Meter:
    def __init__(self, *clients: Any, latency: Latency = NEXT_DOOR) -> None:
        self.requests: list[Request] = []
        self._latency = latency
        self._current = threading.local()
        for client in clients:
            client.meta.events.register("before-send", self._sending)
            client.meta.events.register("response-received", self._received)

    @property
    def puts(self) -> list[Request]:
        return [request for request in self.requests if request.operation.startswith("Put")]

    def _sending(self, request: Any, **_: Any) -> None:
        self._current.sent = int(request.headers.get("Content-Length", 0)), time.monotonic()
        if seconds := self._latency.of(request.method):
            time.sleep(seconds)

    def _received(self, event_name: str, **_: Any) -> None:
        size, start = self._current.sent
        self.requests.append(Request(event_name.rpartition(".")[2], size, start, time.monotonic()))


def rounds(requests: Iterable[Span]) -> int:
    """The longest chain of requests in which each began after the one before had ended."""
    count, free_at = 0, -math.inf
    for request in sorted(requests, key=lambda request: request.end):
        if request.start >= free_at:
            count, free_at = count + 1, request.end
    return count
