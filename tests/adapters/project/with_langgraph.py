import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from world import act, needs_approval

from agentvisor import ThreadState, checkpoint


class Desk(TypedDict):
    prompt: str
    done: Annotated[list, operator.add]


def research(state):
    return {"done": [act("research", state["prompt"])]}


def draft(state):
    return {"done": [act("draft", state["prompt"])]}


def pay(state):
    order = state["prompt"]
    is_approved = not needs_approval(order) or interrupt("pay?")["approved"]
    return {"done": [act("pay", order)] if is_approved else []}


def remember(state):
    values = ThreadState()
    values.set("seen", values.get("given"))


def save(state):
    checkpoint.save("key", 1)


def chain(*nodes):
    return StateGraph(Desk).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile()


graph, remembers, saves = chain(research, draft, pay), chain(remember), chain(save)
