"""Graphs that say what they do as they go. `folder` is where a test steers them from."""

import operator
import os
import signal
import time
from pathlib import Path
from typing import Annotated, TypedDict

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import interrupt


class State(TypedDict):
    log: Annotated[list, operator.add]
    folder: str


def say(word):
    def node(state):
        get_stream_writer()(word)
        return {"log": [word]}

    return node


def is_first_time(state):
    mark = Path(state["folder"], "tried")
    return not mark.exists() and not mark.touch()


def await_file(state, name):
    while not Path(state["folder"], name).exists():
        time.sleep(0.01)


def wait_at_gate(state):
    get_stream_writer()("waiting")
    await_file(state, "gate")
    return {"log": ["through"]}


def crash_once(state):
    if is_first_time(state):
        os.kill(os.getpid(), signal.SIGKILL)
    return {"log": ["survived"]}


def crash_after_its_sibling(state):
    if not Path(state["folder"], "tried").exists():
        await_file(state, "gate")
    return crash_once(state)


def hand_off(state):
    """What the host does when Lambda's deadline is near."""
    get_runtime().control.request_drain("deadline")
    return {"log": ["drained"]}


def fail(state):
    get_stream_writer()("about to fail")
    raise ValueError("the ledger does not balance")


def reply(state):
    return {"messages": [GenericFakeChatModel(messages=iter(["one two"])).invoke("count")]}


def in_turn(state=State, **nodes):
    builder = StateGraph(state).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes))).compile()


def at_once(**nodes):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder.compile()


def double(input):
    return {"doubled": 2 * input["number"]}


steps = in_turn(one=say("one"), two=say("two"))
nested = in_turn(inner=steps)
chat = in_turn(MessagesState, reply=reply)
ask = in_turn(ask=lambda state: {"log": [interrupt("ok?")]})
gated = in_turn(one=say("one"), wait=wait_at_gate, two=say("two"))
fails = in_turn(one=say("one"), fail=fail)
crashes = in_turn(one=say("one"), two=say("two"), crash=crash_once, three=say("three"))
crashes_beside = at_once(left=say("left"), right=crash_after_its_sibling)
hands_off = in_turn(one=say("one"), drain=hand_off, two=say("two"))
