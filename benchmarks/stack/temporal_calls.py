"""What a hosted run asks of Temporal while it steps, as the server itself counts it."""

import json
import math
import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import httpx

from agentvisor.local.ports import LOOPBACK
from agentvisor.local.temporal import NAMESPACE
from agentvisor.storage.blobs import BlobStore, open_store
from agentvisor.storage.keys import thread_prefix
from agentvisor.storage.log.segment import LAYOUTS, SEGMENTS
from agentvisor.temporal.pointers import PUBLISH_SECONDS
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table
from tests.api.client import Thread
from tests.support import wait_for
from tests.support.stack import DevStack

_AGENT = """
import os, time
from typing import TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    steps: int
    pause: float
    until: str

def step(state):
    time.sleep(state["pause"])
    return {"steps": state["steps"] + 1}

builder = StateGraph(State).add_node(step).add_edge(START, "step")
builder.add_conditional_edges("step", lambda s: END if os.path.exists(s["until"]) else "step")
graph = builder.compile().with_config(recursion_limit=1_000_000)
"""
_IDLE_WORKERS = ("Poll", "DescribeTaskQueue", "RecordWorkerHeartbeat")
_REQUESTS = re.compile(r"^service_requests(?:_total)?\{(.*)\} (\S+)$", re.MULTILINE)


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    project, data = lab.folder(), lab.folder()
    (project / "agent.py").write_text(_AGENT)
    config = {"dependencies": ["."], "graphs": {"stepper": "./agent.py:graph"}}
    (project / "langgraph.json").write_text(json.dumps(config))
    stack = DevStack(project, data).start()
    try:
        rows, shares = [], []
        for pause in 0.5, 0:
            seconds, commits, folds, calls = _observe(stack, pause, 7 if lab.quick else 32)
            shares.append(calls.total() / (math.ceil(seconds / PUBLISH_SECONDS) + folds))
            named = ", ".join(f"{count} {name}" for name, count in calls.most_common())
            rows.append((f"{seconds:.0f} s", f"{commits:,}", str(folds), named))
    finally:
        stack.stop()
    yield Table("A slow run and a fast one", ("Watched", "Commits", "Folds", "Calls"), rows)
    yield Measure("Temporal calls / (one per 5 s and one per fold)", max(shares), "x", must=1)


def _observe(stack: DevStack, pause: float, watch: float) -> tuple[float, int, int, Counter[str]]:
    thread = Thread.create(stack.http)
    store = open_store(stack.env["AGENTVISOR_STORAGE_URL"]).under(thread_prefix(thread.id))
    until = stack.project_dir / thread.id
    run = thread.start("stepper", {"steps": 0, "pause": pause, "until": str(until)})
    wait_for(lambda: _count(store, SEGMENTS) > 8, what="the run to step")
    time.sleep(2)  # the server reports its counters once a second
    commits, folds = _count(store, SEGMENTS), _count(store, LAYOUTS)
    started, before = time.monotonic(), _calls(stack.data_dir)
    time.sleep(watch)
    calls, seconds = _calls(stack.data_dir) - before, time.monotonic() - started
    commits, folds = _count(store, SEGMENTS) - commits, _count(store, LAYOUTS) - folds
    until.touch()
    if thread.join(run)["status"] != "success" or not calls:
        raise AssertionError(f"the run failed, or its heartbeats went uncounted:\n{stack.output}")
    return seconds, commits, folds, calls


def _count(store: BlobStore, kind: str) -> int:
    return sum(info.key.partition("/")[2].startswith(kind) for info in store.list())


def _calls(data_dir: Path) -> Counter[str]:
    """Requests to the namespace, but for those that an idle worker makes too."""
    [log] = data_dir.rglob("temporal.log")
    [port] = re.findall(r":(\d+)/metrics", log.read_text())
    metrics = httpx.get(f"http://{LOOPBACK}:{port}/metrics", trust_env=False).text
    calls = Counter[str]()
    for text, count in _REQUESTS.findall(metrics):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', text))
        is_ours = (labels["service_name"], labels.get("namespace")) == ("frontend", NAMESPACE)
        if is_ours and not labels["operation"].startswith(_IDLE_WORKERS):
            calls[labels["operation"]] += int(float(count))
    return calls
