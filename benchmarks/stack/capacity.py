"""A bank's day at ten times its rate."""

import random
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles

import httpx

from benchmarks.stack.hosted import YES, dev_stack
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table
from benchmarks.support.server_counts import calls_to
from tests.api.client import Thread, body_of, kinds
from tests.support.stack import DevStack

_DAY_SECONDS = 600
_ASKING_SHARE = 0.1
_WORK = {"left": 3, "seconds": 1}
"""Three steps, each of which waits a second as it would for a model."""


def run(lab: Lab) -> Iterator[Table | Measure]:
    with dev_stack(lab, on_minio=True) as stack:
        statuses = Counter[int]()
        stack.http.event_hooks["response"] = [
            lambda response: statuses.update([response.status_code])
        ]
        yield from _day(stack, lab.scaled(_DAY_SECONDS))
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
