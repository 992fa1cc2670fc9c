"""Agents that show what the guest is like. The test adds the demo's, and a `.env`."""

import os
import random
import time
from pathlib import Path
from typing import TypedDict

import inflection
from langgraph.graph import START, StateGraph
from langgraph_sdk import get_sync_client


def report(_):
    return {"environment": dict(os.environ), "plural": inflection.pluralize("octopus")}


def call_back(thread_id):
    return get_sync_client().threads.get(thread_id)["status"]


def linger(folder):
    """Says which process it is, and stays until it is told to go."""
    Path(folder, f"{os.getpid()}.pid").touch()
    while not Path(folder, "go").exists():
        time.sleep(0.05)
    return "gone"


class Hoard(TypedDict):
    size: int
    noise: str


builder = StateGraph(Hoard)
builder.add_node("fill", lambda state: {"noise": random.randbytes(state["size"]).hex()})
builder.add_edge(START, "fill")
hoard = builder.compile()


class Memo(TypedDict):
    text: str


def embed(texts):
    return [[text.count("tea"), text.count("jazz")] for text in texts]


builder = StateGraph(Memo)
builder.add_node("note", lambda state, store: store.put(("memories", "ada"), "by graph", state))
builder.add_edge(START, "note")
remember = builder.compile()
