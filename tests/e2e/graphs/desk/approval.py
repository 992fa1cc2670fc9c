import operator
import os
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from agentvisor import idempotency_key


class State(TypedDict):
    log: Annotated[list, operator.add]
    keys: Annotated[list, operator.add]


def greet(state):
    return {"log": [os.environ["GREETING"]], "keys": [idempotency_key()]}


def ask(state):
    key = idempotency_key()
    return {"log": [interrupt(key)], "keys": [key]}


def asynchronous(node):
    async def run(state):
        return node(state)

    return run


def build(wrap=lambda node: node):
    builder = StateGraph(State).add_sequence([("greet", wrap(greet)), ("ask", wrap(ask))])
    return builder.add_edge(START, "greet")


graph = build().compile()
