import os
import signal
from typing import Any, TypedDict
from urllib.parse import urlparse, urlsplit

from kinds import InSchema, Own
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class State(TypedDict):
    text: str
    answer: Any
    declared: InSchema
    loose: list


def question(state):
    return {"answer": interrupt(f"about {state.get('text')}?")}


def fail(state):
    raise ValueError(state["text"])


def crash(state):
    os.kill(os.getpid(), signal.SIGKILL)


def pack(state):
    return {"declared": InSchema(1), "loose": [Own(2), urlsplit("listed"), urlparse("not")]}


def unpack(state):
    return {"answer": [type(value).__name__ for value in (state["declared"], *state["loose"])]}


def in_turn(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile()


ask = in_turn(question)
fails = in_turn(fail)
crashes = in_turn(crash)
parcels = in_turn(pack, question, unpack).with_config(tags=["configured"])
