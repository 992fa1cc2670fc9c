"""Graphs that report what they are given."""

import os
import signal
from dataclasses import dataclass
from typing import Any, TypedDict

from langgraph.config import get_store
from langgraph.graph import StateGraph
from langgraph.types import interrupt


class State(TypedDict, total=False):
    seen: Any


@dataclass
class Context:
    model: str = "small"
    limit: int = 10


def _look(state, config, runtime):
    server = runtime.server_info
    return {
        "seen": {
            "configurable": {k: v for k, v in config["configurable"].items() if k[0] != "_"},
            "metadata": config["metadata"],
            "context": repr(runtime.context),
            "server": [server.assistant_id, server.graph_id, server.user and server.user.org.name],
        }
    }


looks = StateGraph(State, context_schema=Context).add_node("look", _look).set_entry_point("look")


def dies_once():
    def node(state, config):
        if config["metadata"]["run_attempt"] == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return {"seen": config["metadata"]["run_attempt"]}

    return StateGraph(State).add_node(node).set_entry_point("node")


def for_a_user(runtime):
    name = runtime.ensure_user().identity
    return StateGraph(State).add_node(name, lambda state: {}).set_entry_point(name)


class Answer(TypedDict):
    answer: str


class Working(Answer):
    scratch: str


def discreet():
    builder = StateGraph(Working, output_schema=Answer)
    builder.add_node("work", lambda state: {"answer": "42", "scratch": "private"})
    builder.add_node("ask", lambda state: {"answer": interrupt("sure?")})
    return builder.set_entry_point("work").add_edge("work", "ask")


async def remembering(config):
    await get_store().aput(("made",), "for", {"user": "ann"})
    item = await get_store().aget(("made",), "for")
    builder = StateGraph(dict).add_node("tell", lambda _: item.value)
    return builder.set_entry_point("tell")
