"""As many checkpoints as are asked for, of a state that grows with each."""

from typing import TypedDict

from langgraph.graph import END, START, StateGraph


class Journal(TypedDict):
    checkpoints: int
    count: int
    text: str


def write(state):
    count = state.get("count", 2) + 1  # two checkpoints come before the first step's
    return {"count": count, "text": state.get("text", "") + f"Entry {count}\n"}


def onward(state):
    return "write" if state["count"] < state["checkpoints"] else END


builder = StateGraph(Journal).add_node(write).add_edge(START, "write")
graph = builder.add_conditional_edges("write", onward).compile().with_config(recursion_limit=10**5)
