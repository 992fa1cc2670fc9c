import operator
import time
from typing import Annotated, TypedDict

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


class State(TypedDict):
    log: Annotated[list, operator.add]


def in_turn(state=State, **nodes):
    builder = StateGraph(state).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes))).compile()


def repeat(state, config):
    get_stream_writer()(state["log"][-1])
    time.sleep(config["configurable"].get("seconds", 0))
    return {"log": [config["configurable"]["thread_id"]]}


def reply(state):
    return {"messages": [GenericFakeChatModel(messages=iter(["one two"])).invoke("count")]}


ask = in_turn(before=lambda _: {"log": ["before"]}, ask=lambda _: {"log": [interrupt("ok?")]})
echo = in_turn(repeat=repeat)
grow = in_turn(grow=lambda _: {"log": ["x" * 7_000_000]})
chat = in_turn(MessagesState, reply=reply)
