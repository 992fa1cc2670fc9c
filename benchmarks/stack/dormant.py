"""What 10,000 threads that wait for a person cost the stack, against 100."""

import json
import os
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from statistics import median

import psutil

from agentvisor.local.wiring import process_environment
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Threads
from agentvisor.worker.worker import ThreadWorker
from benchmarks.stack.hosted import (
    YES,
    dev_stack,
    interleaved,
    paused_thread,
    time_approval,
    time_restart,
)
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table, megabytes
from tests.api.client import Thread, body_of
from tests.support import wait_for
from tests.support.stack import DevStack

_IDLE_SECONDS = 10
_SETTLING_SECONDS = 15  # Temporal's timeouts for the last first tasks have yet to lapse


def run(lab: Lab) -> Iterator[Table | Measure]:
    few, many = sizes = lab.scaled(100), lab.scaled(10_000)
    with ExitStack() as running:
        stacks = {f"{n:,}": running.enter_context(dev_stack(lab, on_minio=False)) for n in sizes}
        sleepers = [_fill(stack, n) for stack, n in zip(stacks.values(), sizes, strict=True)]
        time.sleep(_SETTLING_SECONDS)
        wait_for(
            lambda: all(len(stack.guest_pids()) == 1 for stack in stacks.values()),
            300,
            "the sandboxes that read the copies' questions to retire",
        )
        rows = {
            "Processes": [str(len(stack.descendants()) + 1) for stack in stacks.values()],
            "Memory of the worker": [megabytes(_worker_memory(s)) for s in stacks.values()],
            "CPU when idle": [f"{_cpu_share(s, _IDLE_SECONDS):.1%}" for s in stacks.values()],
        }
        approvals = {name: partial(time_approval, stack.http) for name, stack in stacks.items()}
        restarts = {name: partial(time_restart, stack) for name, stack in stacks.items()}
        inboxes = {name: partial(_time_inbox, stack) for name, stack in stacks.items()}
        latencies = {
            "Approve to result": interleaved(approvals, lab.scaled(30)),
            "Kill to next step": interleaved(restarts, lab.scaled(15)),
            "A page of the inbox": interleaved(inboxes, lab.scaled(100)),
        }
        rows["`agentvisor check`"] = list(map(_time_check, stacks.values(), sizes))
        for sleeper in sleepers:
            assert sleeper.approve(YES)["status"] == "paid"

    for name, times in latencies.items():
        small, large = map(median, times.values())
        rows[name] = [f"{1000 * seconds:,.0f} ms" for seconds in (small, large)]
        yield Measure(f"{name}, {many:,} dormant against {few}", large / small, "x", must=1.2)
    yield Table("Dormant threads", ("", *stacks), [(name, *row) for name, row in rows.items()])


def _fill(stack: DevStack, count: int) -> Thread:
    """Copies of one paused thread, each with its own workflow and objects. Returns one of them.

    They are made beneath the API, whose reply to each would cost an invocation of the guest.
    """
    with process_environment(os.environ | stack.env):
        services = Services()
    threads = Threads(services)
    original = threads.get(paused_thread(stack.http).id)
    log, summary = original.open_log(), original.summary

    def copy(_: object = None) -> str:
        profile = original.profile.evolve(thread_id=str(uuid.uuid4()))
        return threads.create_from(log, profile, summary.agent, summary.status).id

    sleeper = Thread(stack.http, copy())
    assert sleeper.questions(), "a copy has lost its question"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(copy, range(count - 2)))
    worker = ThreadWorker(services)
    wait_for(lambda: not worker.has_backlog(), 1800, "every workflow's first task")
    return sleeper


def _time_inbox(stack: DevStack) -> float:
    started = time.perf_counter()
    assert len(body_of(stack.http.get("/approvals", params={"held": True, "limit": 10}))) == 10
    return time.perf_counter() - started


def _time_check(stack: DevStack, paused: int) -> str:
    started = time.perf_counter()
    done = stack.command("check", "--json", timeout=1800)
    seconds = time.perf_counter() - started
    assert (done.returncode, json.loads(done.stdout)["checked"]) == (0, paused), done
    return f"{seconds:,.0f} s"


def _cpu_share(stack: DevStack, seconds: float) -> float:
    """Of one core, over all of the stack's processes."""
    assert stack.process is not None
    processes = [psutil.Process(stack.process.pid), *stack.descendants()]
    before = {process: sum(process.cpu_times()[:2]) for process in processes}
    time.sleep(seconds)
    used = 0.0
    for process, earlier in before.items():
        with suppress(psutil.NoSuchProcess):  # an idle sandbox was retired
            used += sum(process.cpu_times()[:2]) - earlier
    return used / seconds


def _worker_memory(stack: DevStack) -> int:
    return int(psutil.Process(stack.worker_pid()).memory_info().rss)
