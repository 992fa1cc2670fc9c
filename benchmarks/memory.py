"""Peak memory in 500 turns of chat, above what LangGraph needs with no saver."""

import multiprocessing
import os
import resource
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor

import psutil
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from agentvisor.langgraph import AgentVisorCheckpointer
from benchmarks import workloads
from benchmarks.lab import Lab
from benchmarks.report import Measure, Table, megabytes
from benchmarks.workloads import State, Workload

Play = Callable[[Workload], State]


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    turns = lab.scaled(500)
    live = len(JsonPlusSerializer().dumps_typed(workloads.chat(turns).expected["messages"])[1])
    # A process that is forked from a small one starts with a peak of its own.
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        bare, ours = (
            pool.submit(_growth, player, turns, dict(os.environ)).result()
            for player in (_no_saver, _agentvisor)
        )
    rows = [("No saver", megabytes(bare)), ("AgentVisor", megabytes(ours))]
    yield Table(f"{turns} turns, a state of {megabytes(live)}", ("Saver", "Peak growth"), rows)
    yield Measure("memory above LangGraph's own / live state", (ours - bare) / live, "x", 5, 3)


def _growth(player: Callable[[], Play], turns: int, variables: dict[str, str]) -> int:
    """How far resident memory rises once everything is imported and connected."""
    os.environ.clear()
    os.environ.update(variables)
    play, workload = player(), workloads.chat(turns)
    play(workloads.chat(2))
    before = psutil.Process().memory_info().rss
    state = play(workload)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if state != workload.expected:
        raise AssertionError(f"{player.__name__} ended in the wrong state")
    return peak * (1 if sys.platform == "darwin" else 1024) - before


def _no_saver() -> Play:
    def play(workload: Workload) -> State:
        graph, state = workload.build(False).compile(), {"messages": []}
        for turn in workload.turns:
            state = graph.invoke({"messages": state["messages"] + turn["messages"]})
        return state

    return play


def _agentvisor() -> Play:
    saver = AgentVisorCheckpointer()

    def play(workload: Workload) -> State:
        graph = workload.build(False).compile(checkpointer=saver)
        config = workloads.new_config()
        for turn in workload.turns[:-1]:
            graph.invoke(turn, config, durability="sync")
        return graph.invoke(workload.turns[-1], config, durability="sync")

    return play
