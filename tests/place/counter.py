"""`python counter.py PLACE THREAD N` counts on up to N, and says each step."""

import operator
import sys
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt

from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.model.errors import ConflictError


class State(TypedDict):
    goal: int
    seen: Annotated[list, operator.add]


def count(state):
    print(len(state["seen"]), flush=True)
    return {"seen": [len(state["seen"])]}


def confirm(_):
    return {"seen": [interrupt("Go on?")]}


counting = StateGraph(State).add_node(count).add_edge(START, "count")
counting.add_conditional_edges("count", lambda s: "count" if len(s["seen"]) < s["goal"] else END)
asking = StateGraph(State).add_node(confirm).add_edge(START, "confirm")
hosted = asking.compile()


def on(thread_id):
    return {"configurable": {"thread_id": thread_id}, "recursion_limit": 10**6}


if __name__ == "__main__":
    place, config, goal = sys.argv[1], on(sys.argv[2]), int(sys.argv[3])
    graph = counting.compile(checkpointer=AgentVisorCheckpointer(place))
    while len((state := graph.get_state(config)).values.get("seen", ())) < goal:
        try:
            graph.invoke(None if state.metadata else {"goal": goal}, config, durability="sync")
        except ConflictError:
            continue
    assert not [name for name in sys.modules if name.startswith("temporalio")]
