"""A bank's day at ten times its rate, and then a night's batch beside a chat."""

import os
import random
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from statistics import median, quantiles

import httpx

from agentvisor.api.schemas.runs import MAX_BATCH
from agentvisor.local.wiring import process_environment
from agentvisor.temporal.services import Services
from benchmarks.stack.hosted import YES, dev_stack
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table
from benchmarks.support.server_counts import calls_to
from tests.api.client import Thread, body_of, kinds
from tests.support.stack import DevStack

_DAY_SECONDS, _BATCH = 600, 1000
_ASKING_SHARE = 0.1
_WORK = {"left": 3, "seconds": 1}
"""Three steps, each of which waits a second as it would for a model."""
_CHAT = {"assistant_id": "steps", "input": {"left": 1, "seconds": 0.1}}


def run(lab: Lab) -> Iterator[Table | Measure]:
    with dev_stack(lab, on_minio=True) as stack:
        statuses = Counter[int]()
        stack.http.event_hooks["response"] = [
            lambda response: statuses.update([response.status_code])
        ]
        yield from _day(stack, lab.scaled(_DAY_SECONDS))
        yield from _night(stack, lab.scaled(_BATCH))
        yield Measure("Responses of 5xx", sum(n for s, n in statuses.items() if s >= 500), must=0)


def _day(stack: DevStack, seconds: int) -> Iterator[Table | Measure]:
    """Customers arrive at random, one a second, each on a new thread and waiting for the result."""
    rng, before, started = random.Random(1), calls_to(stack.data_dir), time.monotonic()
    with ThreadPoolExecutor(64) as pool:
        visits = []
        for moment in sorted(rng.uniform(0, seconds) for _ in range(seconds)):
            time.sleep(max(started + moment - time.monotonic(), 0))
            visits.append(pool.submit(_visit, stack.http, rng.random() < _ASKING_SHARE))
    calls = calls_to(stack.data_dir) - before
    threads, delays = zip(*(visit.result() for visit in visits), strict=True)
    attempts = [kinds(run) for thread in threads for run in thread.read("/runs")]
    rows = [
        ("Runs", f"{len(attempts):,} in {seconds} s"),
        ("Time beyond the agent's own: median", f"{1000 * median(delays):,.0f} ms"),
        ("The same: 99th percentile", f"{1000 * quantiles(delays, n=100)[98]:,.0f} ms"),
        ("Requests to Temporal for a run, less polls", f"{calls.total() / len(attempts):.1f}"),
        ("Of those, Describes", f"{calls['DescribeWorkflowExecution'] / len(attempts):.1f}"),
    ]
    yield Table("The day", ("", "Measured"), rows)
    yield Measure(
        "Attempts beyond one for each run", sum(len(each) - 1 for each in attempts), must=0
    )


def _visit(http: httpx.Client, asks: bool) -> tuple[Thread, float]:
    thread, started = Thread.create(http), time.monotonic()
    assert (
        body_of(thread.post("/runs/wait", {"assistant_id": "steps", "input": _WORK}))["left"] == 0
    )
    delay = time.monotonic() - started - _WORK["left"] * _WORK["seconds"]
    if asks:
        body_of(thread.post("/runs/wait", {"assistant_id": "refund", "input": {"order": "17"}}))
        assert thread.approve(YES)["status"] == "paid"
    return thread, delay


def _night(stack: DevStack, size: int) -> Iterator[Table | Measure]:
    with process_environment(os.environ | stack.env):
        line = Services().background
    chat = Thread.create(stack.http)
    idle = median(_turn(chat) for _ in range(20))
    body = {"assistant_id": "steps", "input": {"left": 1, "seconds": 1}, "on_completion": "keep"}
    started, runs, calls = time.monotonic(), [], 0
    while left := min(size - len(runs), MAX_BATCH):
        runs, calls = runs + body_of(stack.http.post("/runs/batch", json=[body] * left)), calls + 1
    accepted, busy = time.monotonic() - started, []
    while not busy or line.waiting():
        busy.append(_turn(chat))
        time.sleep(1)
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
        ("The same: slowest", f"{1000 * max(busy):,.0f} ms"),
    ]
    yield Table("The night", ("", "Measured"), rows)
    yield Measure("Most background runs at once", most, must=8)
    yield Measure("A chat turn beside the batch, against idle", median(busy) / idle, "x", must=2)


def _turn(thread: Thread) -> float:
    started = time.perf_counter()
    assert body_of(thread.post("/runs/wait", _CHAT))["left"] == 0
    return time.perf_counter() - started
