"""Peak memory in 500 turns of chat, beside no saver and beside the least of savers."""

import gc
import multiprocessing
import os
import resource
import sys
import tracemalloc
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from typing import Any, NamedTuple

import psutil
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from agentvisor.langgraph import AgentVisorCheckpointer
from benchmarks.saver import workloads
from benchmarks.saver.workloads import Workload
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table, megabytes

_SAVERS = "No saver", "Only the last checkpoint, in memory", "AgentVisor"


class Use(NamedTuple):
    rise: int
    """In peak resident memory."""
    garbage: int
    """What one more turn leaves that only the cycle collector can free."""


class LastOnly(BaseCheckpointSaver[int]):
    """The least that carries a thread from one turn to the next."""

    _last: tuple[RunnableConfig, tuple[str, bytes], Any] | None = None

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if self._last is None:
            return None
        saved, checkpoint, metadata = self._last
        return CheckpointTuple(saved, self.serde.loads_typed(checkpoint), metadata, None, [])

    def put(self, config: RunnableConfig, checkpoint: Any, metadata: Any, _: Any) -> RunnableConfig:
        place = {"thread_id": "only", "checkpoint_ns": "", "checkpoint_id": checkpoint["id"]}
        self._last = {"configurable": place}, self.serde.dumps_typed(checkpoint), metadata
        return self._last[0]

    def put_writes(self, *_: Any, **__: Any) -> None:
        pass


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    turns = lab.scaled(500)
    live = len(JsonPlusSerializer().dumps_typed(workloads.chat(turns).expected["messages"])[1])
    # A process that is forked from a small one starts with a peak of its own.
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        uses = [pool.submit(_use, name, turns, dict(os.environ)).result() for name in _SAVERS]
    rows = [
        (name, megabytes(use.rise), f"{use.rise / live:.1f}", f"{use.garbage / live:.1f}")
        for name, use in zip(_SAVERS, uses, strict=True)
    ]
    columns = "Saver", "Rise", "x live state", "Garbage of one turn, x live state"
    yield Table(f"{turns} turns, a live state of {megabytes(live)}", columns, rows)
    none, least, ours = (use.rise / live for use in uses)
    yield Measure("memory above no saver's / live state", ours - none, "x")
    yield Measure("the least saver's above no saver's / live state", least - none, "x")
    yield Measure(
        "memory above the least saver's / live state", ours - least, "x", 5, 3, is_noisy=True
    )


def _use(name: str, turns: int, variables: dict[str, str]) -> Use:
    os.environ.clear()
    os.environ.update(variables)
    # Every process loads the same modules, since their number sets how often Python collects.
    ours, workload = AgentVisorCheckpointer(), workloads.chat(turns + 1)
    list(_play(workloads.chat(2), ours))
    gc.collect()
    before = psutil.Process().memory_info().rss
    saver = dict(zip(_SAVERS, (None, LastOnly(), ours), strict=True))[name]
    playing = _play(workload, saver)
    list(islice(playing, turns))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Use(peak * (1 if sys.platform == "darwin" else 1024) - before, _garbage_of(playing))


def _garbage_of(playing: Iterator[None]) -> int:
    gc.disable()
    tracemalloc.start()
    list(playing)
    left, _ = tracemalloc.get_traced_memory()
    gc.collect()
    return left - tracemalloc.get_traced_memory()[0]


def _play(workload: Workload, saver: BaseCheckpointSaver[Any] | None) -> Iterator[None]:
    """Pauses after each turn."""
    graph, config = workload.build(False).compile(checkpointer=saver), workloads.new_config()
    messages = []
    for turn in workload.turns:
        if saver:
            messages = graph.invoke(turn, config, durability="sync")["messages"]
        else:
            messages = graph.invoke({"messages": messages + turn["messages"]})["messages"]
        yield
    if messages != workload.expected["messages"]:
        raise AssertionError(f"{type(saver).__name__} ended in the wrong state")
