"""Blocks stolen cards one by one, then asks a person before closing the thief's account.

An ordinary LangGraph graph. Its one concession to being killed is the key that it gives the bank.
"""

import json
import operator
import os
from typing import Annotated, Any, Literal, TypedDict
from urllib.request import ProxyHandler, Request, build_opener

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from agentvisor import idempotency_key


class Case(TypedDict):
    bank: str
    cards: list[str]
    account: str
    blocked: Annotated[list[str], operator.add]
    closed: bool


def block_card(state: Case) -> dict[str, Any]:
    card = state["cards"][len(state["blocked"])]
    call_bank(state["bank"], "block", card)
    return {"blocked": [card]}


def close_account(state: Case) -> dict[str, Any]:
    answer = interrupt({"question": f"Close account {state['account']}? This cannot be undone."})
    if answer["approved"]:
        call_bank(state["bank"], "close", state["account"])
    return {"closed": answer["approved"]}


def next_task(state: Case) -> Literal["block_card", "close_account"]:
    return "block_card" if len(state["blocked"]) < len(state["cards"]) else "close_account"


def call_bank(bank: str, action: str, subject: str) -> str:
    headers = {"Idempotency-Key": idempotency_key(), "X-Pid": str(os.getpid())}
    request = Request(f"{bank}/{action}/{subject}", headers=headers, method="POST")
    with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
        return str(json.load(response)["receipt"])


builder = StateGraph(Case)
builder.add_node(block_card)
builder.add_node(close_account)
builder.add_conditional_edges(START, next_task)
builder.add_conditional_edges("block_card", next_task)
graph = builder.compile()
