"""Graphs that report what the server hands to a node."""

import dataclasses
import os

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph_sdk import get_client
from typing_extensions import TypedDict


class State(TypedDict, total=False):
    seen: dict


def of_one(node):
    return StateGraph(State).add_node("look", node).add_edge(START, "look").compile()


def public(mapping):
    return {
        name: value if isinstance(value, str | int | list | dict | None) else "an object"
        for name, value in mapping.items()
        if not name.startswith("__")
    }


def look(state, config: RunnableConfig, runtime: Runtime):
    server, execution = runtime.server_info, dataclasses.asdict(runtime.execution_info)
    del execution["node_first_attempt_time"]
    seen = {
        "configurable": public(config["configurable"]),
        "metadata": public(config["metadata"]),
        "tags": config.get("tags"),
        "recursion_limit": config.get("recursion_limit"),
        "context": runtime.context,
        "has_store": runtime.store is not None,
        "execution": execution,
        "server": server and [server.assistant_id, server.graph_id, server.user],
        "environment": os.environ.get("GREETING"),
    }
    return {"seen": seen}


def make(config: RunnableConfig):
    given = config["configurable"]
    seen = {name: given.get(name) for name in ("tone", "thread_id", "graph_id", "assistant_id")}
    return of_one(lambda state: {"seen": seen})


async def remember(state, runtime: Runtime):
    if "seen" in state:
        return await runtime.store.aput(("given",), "note", state["seen"])
    given = await runtime.store.aget(("from", "client"), "note")
    await runtime.store.aput(("from", "node"), "note", {"text": "aab"})
    found = await runtime.store.asearch(("from",), query="a")
    return {"seen": {"given": given.value, "found": [item.namespace for item in found]}}


async def call_back(state, config: RunnableConfig):
    client, thread_id = get_client(), config["configurable"]["thread_id"]
    thread = await client.threads.get(thread_id)
    result = await client.runs.wait(None, "steps", input={"log": []})
    await client.runs.create(thread_id, "made", input={}, after_seconds=1)
    return {"seen": {"status": thread["status"], "result": result}}


def embed(texts):
    return [[float(text.count("a")), float(text.count("b"))] for text in texts]


witness, remembers, calls_back = of_one(look), of_one(remember), of_one(call_back)
