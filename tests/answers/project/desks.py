"""Agents whose questions take one shape of answer, and raise on any other."""

import operator
import os
from itertools import pairwise
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import interrupt
from pydantic import BaseModel

from agentvisor import checkpoint


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    messages: Annotated[list, add_messages]
    amount: int


def check_gate():
    if not Path(os.environ["JOURNALS"], os.environ["AGENTVISOR_THREAD_ID"] + ".gate").exists():
        raise ValueError("the gate is shut")


def verdict(answer):
    if answer.get("gated"):
        check_gate()
    return answer["approved"]


def chain(schema=State, **nodes):
    builder = StateGraph(schema)
    for name, node in nodes.items():
        builder.add_node(name, node)
    for edge in pairwise([START, *nodes]):
        builder.add_edge(*edge)
    return builder


def step(name):
    return lambda state: {"log": [name]}


def ask(state):
    return {"log": [[verdict(interrupt("ok?")), state.get("amount")]]}


def refund():
    return chain(first=step("first"), ask=ask, pay=step("pay"))


def nested():
    return chain(inner=refund().compile())


def function(given):
    return {"log": [verdict(checkpoint.ask("ok?"))]}


def fails_later():
    return chain(ask=ask, pay=lambda state: check_gate())


def gated_factory():
    check_gate()
    return chain(pay=step("pay"))


def gated_function(given):
    check_gate()
    return {"log": [*given["log"], "pay"]}


def stops():
    return chain(first=step("first"), pay=step("pay")).compile(interrupt_before=["pay"])


class Basket(BaseModel):
    items: list[str] = []


def strict():
    return chain(Basket, add=lambda basket: {"items": [*basket.items, interrupt("what?")]})
