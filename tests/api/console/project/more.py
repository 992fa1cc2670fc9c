"""Graphs whose forms, breakpoints, routing, subgraphs and waits the console has to show."""

import operator
import time
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, field_validator

from agentvisor import ask, sleep, wait_for


class State(TypedDict, total=False):
    total: Annotated[int, operator.add]
    log: Annotated[list, operator.add]
    folder: str


def line(*nodes, **options):
    graph = StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__)
    return graph.compile(**options)


class Booking(BaseModel):
    day: date
    limit: int | None = 5

    @field_validator("day")
    @classmethod
    def on_a_weekday(cls, day):
        if day.weekday() > 4:
            raise ValueError("we are shut at weekends")
        return day


def book(_):
    return {"log": [interrupt("When?", response_schema=Booking).model_dump(mode="json")]}


def charge(_):
    return {"log": ["charge"], "total": 10}


def ship(_):
    return {"log": ["ship"]}


def route(_) -> Command[Literal["ship"]]:
    return Command(goto="ship", update={"log": ["route"], "total": 10})


def linger(state):
    while Path(state["folder"], "hang").exists():
        time.sleep(0.05)


def close(_):
    return {"log": [ask("Close acct-4471?")]}


def close_each(account):
    return {"log": [ask(f"Close acct-{account}?", approvers=["risk"], quorum=2)]}


def ask_and_linger(state):
    ask("Go on?")
    linger(state)


def ask_why(_):
    return {"log": [ask("Why?", {"type": "string"})]}


def collect(_):
    payment = wait_for("payment", timeout="7d")
    return {"log": [payment]}


def collect_twice(_):
    return {"log": [wait_for("payment"), wait_for("payment")]}


def rest(_):
    sleep("3d")


booking, closure, waiting = line(book), line(close), line(collect, rest)
ticking = line(collect_twice)
closures = StateGraph(State).add_node(close_each)
closures = closures.add_conditional_edges(
    START, lambda _: [Send("close_each", n) for n in "123"]
).compile()
lingering = StateGraph(State).add_node(ask_and_linger).add_node(ask_why)
lingering = lingering.add_edge(START, "ask_and_linger").add_edge(START, "ask_why").compile()
shipping = line(charge, ship, interrupt_before=["charge", "ship"])
routed = StateGraph(State).add_node(route).add_node(ship).add_edge(START, "route").compile()
nested = (
    StateGraph(State).add_node("inner", line(charge, linger)).add_edge(START, "inner").compile()
)
