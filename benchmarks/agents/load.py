"""Runs for each second of processor time, over the whole stack, with 50 clients at once."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.agents import chatting
from benchmarks.stack.hosted import dev_stack
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table
from tests.api.client import Thread
from tests.support.stack import DevStack

_CLIENTS, _TURNS = 50, 2
_SANDBOXES = 4
"""Enough to keep the cores busy. Starting more would take longer than the measurement."""
_PARTS = "API", "Worker", "Temporal", "Guests"


class _Load(NamedTuple):
    runs: int
    wall: float
    cpu: Counter[str]

    @property
    def rate(self) -> float:
        return self.runs / self.cpu.total()


def run(lab: Lab) -> Iterator[Table | Measure]:
    loads = {"agentvisor dev": (ours := _measure(lab, lab.checkout))}
    if lab.against:
        loads["The other checkout"] = other = _measure(lab, lab.against)
        yield Measure("CPU for a run, against the other's", other.rate / ours.rate, "x", 0.5, 0.25)
    rows = [
        (
            name,
            f"{load.runs / load.wall:.1f}",
            *(f"{1000 * load.cpu[part] / load.runs:.0f} ms" for part in _PARTS),
            f"{load.rate:.2f}",
        )
        for name, load in loads.items()
    ]
    columns = "Stack", "Runs a second", *_PARTS, "Runs per core-second"
    yield Table(f"{ours.runs} runs, and each part's CPU time for one", columns, rows)
    yield Measure("CPU for a run, whole stack", 1000 / ours.rate, " ms")


def _measure(lab: Lab, checkout: Path | None) -> _Load:
    project, clients = chatting.project(lab, "plain"), lab.scaled(_CLIENTS)
    with (
        dev_stack(lab, project, on_minio=False, checkout=checkout, concurrency=_SANDBOXES) as stack,
        ThreadPoolExecutor(clients) as pool,
    ):
        threads = [Thread.create(stack.http) for _ in range(clients)]
        list(pool.map(lambda thread: _talk(thread, 1), threads))  # which starts the sandboxes
        before, started = _cpu(stack), time.perf_counter()
        list(pool.map(lambda thread: _talk(thread, _TURNS), threads))
        wall = time.perf_counter() - started
        time.sleep(1)  # for the work that follows the last replies
        return _Load(clients * _TURNS, wall, _cpu(stack) - before)


def _talk(thread: Thread, turns: int) -> None:
    for turn in range(turns):
        text = f"Question {turn} of {thread.id}"
        chatting.wait(thread, text, text)


def _cpu(stack: DevStack) -> Counter[str]:
    """Seconds so far. A process that has ended is counted in its parent."""
    assert stack.process is not None
    named = {stack.worker_pid(): "Worker", stack.temporal_pid(): "Temporal"}
    root = psutil.Process(stack.process.pid).cpu_times()
    seconds = Counter({"API": sum(root[:2]), "Guests": sum(root[2:4])})
    for process in stack.descendants():
        with suppress(psutil.NoSuchProcess):
            seconds[named.get(process.pid, "Guests")] += sum(process.cpu_times()[:4])
    return seconds
