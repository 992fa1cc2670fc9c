"""What the agents act on, and what they are made of."""

import json
import operator
import os
import time
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph

from agentvisor import idempotency_key


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    plan: Any


def _file(suffix):
    return Path(os.environ["JOURNALS"], os.environ["AGENTVISOR_THREAD_ID"] + suffix)


def effect(name):
    """Note a side effect, and return how many times it has now happened."""
    line = json.dumps({"name": name, "key": idempotency_key(name), "pid": os.getpid()})
    with _file(".journal").open("a") as journal:
        journal.write(line + "\n")
    return _file(".journal").read_text().count(f'"name": "{name}"')


def await_gate():
    while not _file(".gate").exists():
        time.sleep(0.05)


def step(name):
    def node(state):
        effect(name)
        return {"log": [name]}

    return node


def chain(**nodes):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node)
    for edge in pairwise([START, *nodes]):
        builder.add_edge(*edge)
    return builder


def side_by_side(**nodes):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder
