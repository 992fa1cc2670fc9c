"""Most of these make the calls that their input lists, each as `[name, argument, options]`."""

import operator
from datetime import datetime
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt

import agentvisor
from agentvisor import checkpoint, idempotency_key


class State(TypedDict, total=False):
    calls: list
    at_once: bool
    got: Annotated[list, operator.add]
    keys: Annotated[list, operator.add]
    user: Any


def make(name, argument, options=None):
    if name == "sleep_until":
        return agentvisor.sleep(datetime.fromisoformat(argument))
    if name == "fail":
        raise ConnectionError(argument)
    try:
        return getattr(agentvisor, name)(argument, **options or {})
    except TimeoutError as error:
        return f"TimeoutError: {error}"


async def work(state):
    return {"got": [make(*call) for call in state["calls"]], "keys": [idempotency_key()]}


def spread(state):
    if state.get("at_once"):
        return [Send("work", {"calls": [call]}) for call in state["calls"]]
    return "work"


def review(_, config):
    answer = interrupt({"question": "Refund 250?", "order": "<b>17</b>"})
    user = config["configurable"].get("langgraph_auth_user")
    return {"got": [answer], "user": user and user["identity"]}


def pay(_, config):
    return {"got": [config["configurable"].get("to")]}


def function(given):
    first_key = checkpoint.once("first", lambda: idempotency_key())
    got = [make(*call) for call in given["calls"]]
    return {"got": got, "keys": [first_key, idempotency_key()]}


graph = StateGraph(State).add_node(work).add_conditional_edges(START, spread).compile()
nested = StateGraph(State).add_node("inner", graph).set_entry_point("inner").compile()
payment = StateGraph(State).add_sequence([work, pay]).set_entry_point("work").compile()
refund = StateGraph(State).add_node(review).set_entry_point("review").compile()
