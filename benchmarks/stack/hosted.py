"""Timing a host of agents from outside, over HTTP."""

import os
import signal
import statistics
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

import httpx

from agentvisor.local.demo.bank import Bank, Call
from benchmarks.support.lab import Lab
from benchmarks.support.peer import out_of_step
from tests.api.client import Thread, body_of, kinds
from tests.support import wait_for
from tests.support.servers import fresh_s3_url
from tests.support.stack import DevStack

PROJECT = Path(__file__).parent / "desk"
YES = {"approved": True}
_BACKOFF = 2.0  # the default


@contextmanager
def dev_stack(
    lab: Lab,
    project: Path = PROJECT,
    *,
    on_minio: bool,
    settings: Mapping[str, str] | None = None,
    checkout: Path | None = None,
    concurrency: int | None = None,
) -> Iterator[DevStack]:
    """Another checkout's code runs on this one's libraries, so that only the code differs."""
    data_dir = lab.folder()
    env = {"AGENTVISOR_STORAGE_URL": (data_dir / "blobs").as_uri()}
    if on_minio:
        env = {"AGENTVISOR_STORAGE_URL": fresh_s3_url(), "AWS_ENDPOINT_URL_S3": lab.minio}
    env |= settings or {}
    if checkout := checkout or lab.checkout:
        env["PYTHONPATH"] = str(checkout)
    stack = DevStack(project, data_dir, env, concurrency=concurrency).start()
    try:
        yield stack
    finally:
        stack.stop()


def paused_thread(http: httpx.Client) -> Thread:
    thread = Thread.create(http)
    thread.start("refund", {"order": "17"})
    wait_for(lambda: thread.read()["status"] == "interrupted", what="the question")
    return thread


def time_approval(http: httpx.Client) -> float:
    """Seconds from sending an answer to holding the final values, by the protocol's own call."""
    thread = paused_thread(http)
    out_of_step()
    started = time.perf_counter()
    response = thread.post("/runs/wait", {"assistant_id": "refund", "command": {"resume": YES}})
    seconds = time.perf_counter() - started
    assert body_of(response)["status"] == "paid", response.text
    return seconds


def time_restart(stack: DevStack, victim: str = "agent") -> float:
    """Seconds from `kill -9` in the middle of a step to that step's repeat, less the backoff."""
    moments: SimpleQueue[float] = SimpleQueue()

    def on_call(call: Call) -> None:
        if not call.repeat:
            [agent] = [process for process in stack.descendants() if process.pid == call.pid]
            pid = agent.pid if victim == "agent" else agent.parents()[1].pid
            moments.put(time.perf_counter())
            os.kill(pid, signal.SIGKILL)
            time.sleep(_BACKOFF / 2)  # no reply, so an agent that outlives it saves nothing
        else:
            moments.put(time.perf_counter())

    with Bank(on_call) as bank:
        thread = Thread.create(stack.http)
        run = thread.start("errand", {"bank": bank.url, "order": uuid.uuid4().hex})
        killed, repeated = moments.get(timeout=120), moments.get(timeout=120)
        assert kinds(thread.join(run)) == ["crash", "finished"]
    return repeated - killed - _BACKOFF


def interleaved(
    trials: Mapping[str, Callable[[], float]], count: int, warm_ups: int = 3
) -> dict[str, list[float]]:
    """Each takes its turn in every round, so that a change in the machine's load falls on all."""
    rounds = [{name: trial() for name, trial in trials.items()} for _ in range(warm_ups + count)]
    return {name: [taken[name] for taken in rounds[warm_ups:]] for name in trials}


def spread(seconds: Sequence[float]) -> list[str]:
    """The median and the slowest."""
    return [f"{1000 * pick(seconds):,.0f} ms" for pick in (statistics.median, max)]
