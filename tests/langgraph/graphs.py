"""Small real graphs, and helpers for calling a saver directly."""

import operator
from typing import Annotated, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


def extend(state, batches):
    return [*state, *(item for batch in batches for item in batch)]


class Log(TypedDict):
    log: Annotated[list, operator.add]


class Chat(TypedDict):
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=7)]
    messages: Annotated[list, TranscriptChannel]


def says(word):
    return lambda state: {"log": [word]}


def asks(state):
    return {"log": [interrupt("well?")]}


def chain(saver, *nodes, state=Log):
    builder = StateGraph(state).add_sequence([(f"n{i}", node) for i, node in enumerate(nodes)])
    return builder.add_edge(START, "n0").compile(checkpointer=saver)


def parallel(saver, *nodes, state=Log):
    builder = StateGraph(state)
    for i, node in enumerate(nodes):
        builder.add_node(f"n{i}", node, input_schema=state).add_edge(START, f"n{i}")
    return builder.compile(checkpointer=saver)


def chat(saver):
    def reply(state):
        return {"log": ["reply"], "messages": [("ai", f"seen {len(state['messages'])}")]}

    return chain(saver, reply, state=Chat)


def turn(number):
    return {"log": [number], "messages": [("user", f"turn {number}")]}


def plain(values):
    """Without message ids, which are random."""
    return values.get("log"), [message.content for message in values.get("messages", ())]


def on(thread_id, **more):
    return {"configurable": {"thread_id": thread_id, **more}}


def thread_of(config):
    return config["configurable"]["thread_id"]


def put(saver, parent, values=None, metadata=None, id=None):
    checkpoint = empty_checkpoint()
    versions = dict.fromkeys(values or {}, checkpoint["id"])
    checkpoint.update(id=id or checkpoint["id"], channel_values=values or {})
    checkpoint.update(channel_versions=versions)
    return saver.put(parent, checkpoint, metadata or {}, versions)


def stored_files(tmp_path, kind=""):
    return sorted(p for p in (tmp_path / "blobs").rglob("*") if p.is_file() and kind in str(p))
