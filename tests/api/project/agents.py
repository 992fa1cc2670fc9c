"""Each node appends to `log`, so anything lost or applied twice shows there."""

import operator
import time
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class State(TypedDict):
    log: Annotated[list, operator.add]
    gate: str


def say(word):
    return lambda state: {"log": [word]}


def asking(*questions):
    return lambda state: {"log": [{question: interrupt(question)} for question in questions]}


def ask_for_a_number(state):
    return {"log": [interrupt("how many?", response_schema={"type": "integer"})]}


def wait_at_gate(state):
    while not Path(state["gate"]).exists():
        time.sleep(0.01)
    return {"log": ["through"]}


def fail(state):
    raise ValueError("the ledger does not balance")


def in_turn(**nodes):
    builder = StateGraph(State).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes))).compile()


def at_once(**nodes):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder.compile()


steps = in_turn(one=say("one"), two=say("two"))
ask = in_turn(before=say("before"), ask=asking("ok?"), after=say("after"))
ask_twice = in_turn(ask=asking("first?", "second?"))
ask_both = at_once(left=asking("left?"), right=asking("right?"))
ask_number = in_turn(ask=ask_for_a_number)
nested = in_turn(inner=ask)
gated = in_turn(wait=wait_at_gate)
fails = in_turn(before=say("before"), fail=fail)
ask_then_fail = in_turn(ask=asking("ok?"), fail=fail)
