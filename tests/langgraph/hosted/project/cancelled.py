"""A graph that holds something which must be released."""

import asyncio
import json
import os
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypedDict

from langgraph.graph import StateGraph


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
        while state["is_stubborn"]:  # however often it is cancelled
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()


@asynccontextmanager
async def tidy(runtime):
    try:
        yield StateGraph(State).add_node(work).set_entry_point("work")
    finally:
        if runtime.execution_runtime:
            note("closed")
