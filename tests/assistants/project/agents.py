"""Agents that write down the settings that they were run with."""

import operator
import time
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class State(TypedDict):
    seen: Annotated[list, operator.add]
    note: str


def look(state, config, runtime):
    settings = {k: v for k, v in config["configurable"].items() if isinstance(v, str)}
    metadata = {k: v for k, v in config["metadata"].items() if isinstance(v, str)}
    seen = {"context": runtime.context, "configurable": settings, "metadata": metadata}
    return {"seen": [seen | {"limit": config.get("recursion_limit"), "note": state.get("note")}]}


def question(state):
    interrupt("ok?")


def idle(state):
    time.sleep(600)


def in_turn(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile()


echo = in_turn(look)
ask = in_turn(question, look)
wait = in_turn(idle)
