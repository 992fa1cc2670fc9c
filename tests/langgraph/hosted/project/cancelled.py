"""A graph that holds something which must be released."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypedDict

from langgraph.graph import START, StateGraph


class State(TypedDict):
    is_stubborn: bool


def note(name):
    journal = Path(os.environ["JOURNALS"], f"{os.environ['AGENTVISOR_THREAD_ID']}.journal")
    with journal.open("a") as file:
        file.write(json.dumps({"name": name, "pid": os.getpid()}) + "\n")


async def work(state):
    try:
        note("working")
        await asyncio.Event().wait()
    finally:
        await asyncio.sleep(0.01)
        note("finally")
        if state["is_stubborn"]:
            await asyncio.Event().wait()


async def clean_up_slowly(state):
    try:
        note("working")
        await asyncio.Event().wait()
    finally:
        await asyncio.sleep(3)  # longer than its supervisor takes to hear of a cancel
        note("finally")


async def step(state):
    await asyncio.sleep(0.05)


stepper = StateGraph(State).add_node(step).add_edge(START, "step").add_edge("step", "step")
stepping = (
    StateGraph(State)
    .add_node(clean_up_slowly)
    .add_node("stepper", stepper.compile())
    .add_edge(START, "clean_up_slowly")
    .add_edge(START, "stepper")
    .compile()
)


@asynccontextmanager
async def tidy(runtime):
    try:
        yield StateGraph(State).add_node(work).set_entry_point("work")
    finally:
        if runtime.execution_runtime:
            note("closed")
