"""The agents of the packed data folders. Stored threads know their steps by these names."""

import operator
import os
import threading
from typing import Annotated, TypedDict

from langchain_core.messages import AnyMessage
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import interrupt

from agentvisor import checkpoint, idempotency_key


def work(step, topic):
    """Write the step and its key in the journal. While a folder is made, "stuck" never pays."""
    with open(os.environ["JOURNAL"], "a") as journal:
        print(os.environ["AGENTVISOR_THREAD_ID"], step, idempotency_key(), file=journal)
    if (step, topic) == ("pay", "stuck") and "IS_RECORDING" in os.environ:
        threading.Event().wait()
    return f"{step} {topic}"


class Review(TypedDict):
    topic: str
    verdict: str


class Case(Review):
    done: Annotated[list[str], operator.add]
    messages: Annotated[list[AnyMessage], add_messages]


def look_up(state):
    return {"done": [work("look_up", state["topic"])], "messages": [("user", state["topic"])]}


def ask(state):
    return {"verdict": interrupt(state["topic"]) if state["topic"].endswith("?") else "unasked"}


def pay(state):
    return {"done": [work("pay", state["topic"])], "messages": [("ai", state["verdict"])]}


review = StateGraph(Review).add_node(ask).add_edge(START, "ask").compile()
steps = [look_up, ("review", review), pay]
graph = StateGraph(Case).add_sequence(steps).add_edge(START, "look_up").compile()


def function(given):
    topic = given["topic"]
    looked_up = checkpoint.once("look_up", work, "look_up", topic)
    verdict = checkpoint.ask(topic) if topic.endswith("?") else "unasked"
    paid = checkpoint.once("pay", work, "pay", topic)
    done = [*(checkpoint.load(key="done") or []), looked_up, paid]
    checkpoint.save("done", done)
    return {"done": done, "verdict": verdict}
