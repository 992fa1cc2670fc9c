"""Opening a thread in the console, at 50 checkpoints and at 5,000."""

import statistics
import time
from collections.abc import Iterator

from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table
from tests.api.client import Thread, body_of
from tests.api.console.helpers import PROJECT, SETTINGS, with_checkpoints
from tests.support.stack import DevStack

_WITHOUT_VALUES = ["thread_id", "updated_at", "metadata", "status", "headlines", "waits", "error"]
_ROUNDS = 31


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    sizes = 50, lab.scaled(5000)
    stack = DevStack(PROJECT, lab.folder(), SETTINGS).start()
    try:
        threads = [with_checkpoints(stack.http, size) for size in sizes]
        # In turns, so that a busy machine slows both alike.
        rounds = [
            [_open(*each) for each in zip(threads, sizes, strict=True)] for _ in range(_ROUNDS)
        ]
    finally:
        stack.stop()
    small, large = (
        [statistics.median(figure) for figure in zip(*openings, strict=True)]
        for openings in zip(*rounds, strict=True)
    )
    rows = [
        (f"{size:,}", f"{sent:,}", f"{seconds * 1000:.0f} ms")
        for size, (sent, seconds) in zip(sizes, (small, large), strict=True)
    ]
    yield Table(f"The median of {_ROUNDS} openings", ("Checkpoints", "Bytes", "Wall"), rows)
    yield Measure("console: bytes to open 5,000 / 50", large[0] / small[0], "x", must=1.05)
    yield Measure("console: time to open 5,000 / 50", large[1] / small[1], "x", must=1.5, aim=1.1)


def _open(thread: Thread, checkpoints: int) -> tuple[int, float]:
    """The three requests that the page makes."""
    started = time.perf_counter()
    replies = [
        thread.http.post("/threads/search", json={"ids": [thread.id], "select": _WITHOUT_VALUES}),
        thread.get("/runs", params={"limit": 20}),
        thread.get("/checkpoints", params={"limit": 40}),
    ]
    seconds = time.perf_counter() - started
    _, [only_run], steps = map(body_of, replies)
    if (only_run["status"], steps[0]["metadata"]["step"]) != ("success", checkpoints - 2):
        raise AssertionError(f"the thread did not reach {checkpoints} checkpoints")
    return sum(len(reply.content) for reply in replies), seconds
