"""Graphs of the shapes that the protocol treats differently."""

import asyncio
import operator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from langchain_core.language_models import GenericFakeChatModel
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt
from typing_extensions import TypedDict


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    gate: str


def in_turn(state=State, **nodes):
    builder = StateGraph(state).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes))).compile()


def say(word):
    def node(state, runtime: Runtime):
        runtime.stream_writer({"saying": word})
        return {"log": [word]}

    return node


def asking(question):
    return lambda state: {"log": [interrupt(question)]}


async def wait_at_gate(state):
    gate = Path(__file__).with_name(state["gate"])
    gate.with_suffix(".reached").touch()
    while not gate.exists():
        await asyncio.sleep(0.05)
    return {"log": ["passed"]}


def fail(state):
    raise ValueError("no such order")


async def reply(state):
    model = GenericFakeChatModel(messages=iter(["good morning"]))
    return {"messages": [await model.ainvoke(state["messages"])]}


steps = in_turn(one=say("one"), two=say("two"))
ask = in_turn(ask=asking("ok?"), two=say("two"))
nested = in_turn(one=say("one"), inner=ask)
gated = in_turn(one=say("one"), wait=wait_at_gate)
fails = in_turn(one=say("one"), fail=fail)
chat = in_turn(MessagesState, reply=reply)
ask_both = (
    StateGraph(State)
    .add_node("left", asking("left?"))
    .add_node("right", asking("right?"))
    .add_edge(START, "left")
    .add_edge(START, "right")
    .compile()
)


class Question(TypedDict):
    question: str


class Answer(TypedDict):
    answer: str


class Draft(Question, Answer):
    notes: str


@dataclass
class Style:
    tone: str = "plain"
    words: int = 10


def answer(state, runtime: Runtime[Style]):
    return {"answer": repr(runtime.context), "notes": "private"}


typed = (
    StateGraph(Draft, Style, input_schema=Question, output_schema=Answer)
    .add_node(answer)
    .add_edge(START, "answer")
    .compile()
)


@task
def double(number):
    return number * 2


@entrypoint()
def functional(order: dict, *, previous=None):
    doubled = double(order["n"]).result()
    return {"doubled": doubled, "approved": interrupt("ok?"), "previous": previous}
