"""Each node appends to `log`, so anything lost or applied twice shows there."""

import operator
import os
import time
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.config import get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from agentvisor import checkpoint, idempotency_key


class State(TypedDict):
    log: Annotated[list, operator.add]
    question: object
    schema: dict
    gate: str


def greet(state):
    get_stream_writer()(state.get("question"))
    return {"log": ["hello"]}


def ask(state):
    return {"log": [interrupt(state["question"], response_schema=state.get("schema"))]}


def wait_at_gate(state):
    while not Path(state["gate"]).exists():
        time.sleep(0.01)
    return {"log": ["through"]}


def need_gate(state):
    if not Path(state["gate"]).exists():
        raise ValueError(state["question"])
    return {"log": ["through"]}


def charge(_):
    with open(os.environ["LEDGER"], "a") as ledger:
        print(idempotency_key(), file=ledger)
    return {"log": ["charged"]}


def charge_only_once(state):
    if Path(os.environ["LEDGER"]).exists():
        raise FileExistsError("charged twice")
    return charge(state)


def in_turn(**nodes):
    builder = StateGraph(State).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes))).compile()


asks = in_turn(greet=greet, ask=ask)
both = StateGraph(State).add_node("left", ask).add_node("right", ask)
both = both.add_edge(START, "left").add_edge(START, "right").compile()
gated = in_turn(greet=greet, wait=wait_at_gate)
fails = in_turn(greet=greet, check=need_gate)
nested = in_turn(greet=greet, inner=in_turn(charge=charge))
brittle = in_turn(charge=charge_only_once)
charge_task = task(charge)


def plain(_):
    return [checkpoint.once(name, charge, None) for name in ("deposit", "balance")]


@entrypoint()
def functional(_):
    return [charge_task(number).result() for number in range(2)]


picky = StateGraph(dict).add_node("ask", lambda _: {"share": 1 / interrupt("How many?")})
picky.add_edge(START, "ask")
