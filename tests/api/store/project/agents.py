"""Agents that reach the store in each way that LangGraph offers."""

from typing import TypedDict

from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from agentvisor.langgraph import AgentVisorStore


async def embed(texts):
    if "outage" in texts:
        raise RuntimeError("the model is away")
    return [[t.count("tea"), t.count("jazz"), 0.1][: 2 if t == "short" else 3] for t in texts]


class State(TypedDict):
    user: str
    text: str


def graph_of(node, **options):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile(**options)


async def note(state, runtime: Runtime):
    await runtime.store.aput(("memories", state["user"]), state["text"], {"text": state["text"]})


def look_up(state, *, store: BaseStore):
    [best] = store.search(("memories", state["user"]), query=state["text"], limit=1)
    return {"text": best.key}


def plain(namespace):
    return [item.key for item in AgentVisorStore().search(tuple(namespace))]


remember = graph_of(note)
recall = graph_of(graph_of(look_up))
own = graph_of(lambda _: {"text": type(get_store()).__name__}, store=InMemoryStore())
