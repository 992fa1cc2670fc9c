"""Puts each case to two officers, waits for its payment, and pays out if it was approved."""

import hashlib
import json
import operator
import time
from typing import Annotated, TypedDict

from clerk import post
from langgraph.config import get_config
from langgraph.graph import START, StateGraph

from agentvisor import ask, wait_for


class Counter(TypedDict):
    bank: str
    case: dict
    approved: bool
    closed: Annotated[list[dict], operator.add]


def tell_bank(state, verb, note=None):
    past = hashlib.sha256(json.dumps(state["closed"]).encode()).hexdigest()[:12]
    thread_id, number = get_config()["configurable"]["thread_id"], state["case"]["number"]
    return post(state["bank"], verb, json.dumps([thread_id, number, number, past, note]))


def decide(state):
    tell_bank(state, "ask")
    terms = {"approvers": ["risk"], "quorum": 2, "default": {"approved": False}}
    answer = ask(f"case {state['case']['number']}", deadline=state["case"]["deadline"], **terms)
    time.sleep(state["case"]["dawdle"])
    # A decision may be cancelled after this, and another made, so each verdict has its own key.
    tell_bank(state, f"obey {answer['approved']}", answer["approved"])
    return answer


def close(state):
    tell_bank(state, "await")
    tell_bank(state, "take", payment := wait_for("payment"))
    if state["approved"]:
        tell_bank(state, "pay")
    return {"closed": [{"approved": state["approved"], "payment": payment}]}


graph = StateGraph(Counter).add_sequence([decide, close]).add_edge(START, "decide").compile()
