"""Plain functions that call graphs with no config, and are killed once on the way."""

import asyncio
import operator
import os
import signal
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from agentvisor import idempotency_key
from agentvisor.langgraph import AgentVisorCheckpointer


class Log(TypedDict):
    log: Annotated[list, operator.add]


def work(step, given):
    """Record the step, and die the first time that it is the fatal one."""
    trace = Path(given["trace"])
    is_first = step not in trace.read_text().split()
    with trace.open("a") as file:
        print(step, idempotency_key(), file=file)
    if is_first and step == given.get("fatal"):
        os.kill(os.getpid(), signal.SIGKILL)
    return step


def compiled(*nodes):
    builder = StateGraph(Log).add_sequence([(f"n{i}", node) for i, node in enumerate(nodes)])
    return builder.add_edge(START, "n0").compile(checkpointer=AgentVisorCheckpointer())


def two_steps(given):
    def step(suffix):
        return lambda state: {"log": [work(state["log"][-1][0] + suffix, given)]}

    return compiled(step("1"), step("2"))


def three_calls(given):
    options = {"durability": given.get("durability", "sync")}
    return [two_steps(given).invoke({"log": [name]}, **options)["log"] for name in "abc"]


async def three_calls_async(given):
    graph = two_steps(given)
    return [(await graph.ainvoke({"log": [name]}))["log"] for name in "abc"]


def entrypoints(given):
    step = task(work)

    @entrypoint(checkpointer=AgentVisorCheckpointer())
    def flow(name, previous=None):
        return [*(previous or []), name, step(f"{name}1", given).result()]

    return [flow.invoke(name, durability="sync") for name in "ab"]


def unrepeatable(given):
    graph, here = compiled(lambda state: {"log": [interrupt("well?")]}), {"configurable": {}}
    here["configurable"]["thread_id"] = os.environ["AGENTVISOR_THREAD_ID"]
    if given["by"] == "update_state":
        graph.update_state(here, {"log": ["once"]}, as_node="n0")
    else:
        graph.invoke({"log": []})
    if given["by"] == "Command":
        graph.invoke(Command(resume="once"))
    if given["by"] == "branch":
        graph.invoke({"log": ["once"]}, graph.get_state(here).config)
    work("end", given)


async def overlapping(given):
    began, finish = asyncio.Event(), asyncio.Event()

    async def waits(state):
        began.set()
        await finish.wait()
        return {"log": ["slow"]}

    slow = asyncio.create_task(compiled(waits).ainvoke({"log": []}, durability="sync"))
    await began.wait()
    await compiled(lambda state: {"log": ["quick"]}).ainvoke({"log": []})
    finish.set()
    await slow


def unsaveable(given):
    compiled(lambda state: {"log": [work("big", given), 2**64]}).invoke({"log": []})
