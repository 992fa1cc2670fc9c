"""A night's batch of 1,000 runs, beside a chat."""

import time
from collections.abc import Iterator
from itertools import accumulate
from statistics import median

from agentvisor.api.schemas.runs import MAX_BATCH
from benchmarks.stack.hosted import dev_stack
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table
from tests.api.client import Thread, body_of
from tests.support.stack import DevStack

_BATCH = 1000
_AT_ONCE = 3
"""Here guests share the processor with the API and Temporal, and more would use up two cores."""
_CHAT = {"assistant_id": "steps", "input": {"left": 1, "seconds": 0.1}}


def run(lab: Lab) -> Iterator[Table | Measure]:
    settings = {"AGENTVISOR_BACKGROUND_MAX_RUNS": str(_AT_ONCE)}
    with dev_stack(lab, on_minio=True, settings=settings) as stack:
        yield from _night(stack, lab.scaled(_BATCH))


def _night(stack: DevStack, size: int) -> Iterator[Table | Measure]:
    chat = Thread.create(stack.http)
    idle = median(_turn(chat) for _ in range(20))
    body = {"assistant_id": "steps", "input": {"left": 1, "seconds": 1}, "on_completion": "keep"}
    started, runs, calls = time.monotonic(), [], 0
    while left := min(size - len(runs), MAX_BATCH):
        runs, calls = runs + body_of(stack.http.post("/runs/batch", json=[body] * left)), calls + 1
    accepted, busy = time.monotonic() - started, []
    while (
        not busy or body_of(stack.http.post("/threads/count", json={"status": "busy"})) > _AT_ONCE
    ):
        busy.append(_turn(chat))
        time.sleep(2)
    attempts = [
        a for run in runs for a in Thread(stack.http, run["thread_id"]).join(run)["attempts"]
    ]
    assert [attempt["kind"] for attempt in attempts] == ["finished"] * size
    edges = sorted(edge for a in attempts for edge in [(a["started_at"], 1), (a["ended_at"], -1)])
    most = max(accumulate(change for _, change in edges))
    rows = [
        ("Accepted", f"{size:,} runs of a second, in {calls} calls and {accepted:.0f} s"),
        ("Finished after", f"{time.monotonic() - started:.0f} s"),
        ("A chat turn, idle", f"{1000 * idle:,.0f} ms"),
        ("A chat turn beside the batch: median", f"{1000 * median(busy):,.0f} ms"),
        (f"The slowest of those {len(busy):,}", f"{1000 * max(busy):,.0f} ms"),
    ]
    yield Table("The night", ("", "Measured"), rows)
    yield Measure("Most background runs at once", most, must=_AT_ONCE)
    yield Measure("A chat turn beside the batch, against idle", median(busy) / idle, "x", must=2)


def _turn(thread: Thread) -> float:
    started = time.perf_counter()
    assert body_of(thread.post("/runs/wait", _CHAT))["left"] == 0
    return time.perf_counter() - started
