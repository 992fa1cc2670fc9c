"""Graphs that do next to nothing, so that what is measured is their host. Any host can run them."""

import os
import time
from http.client import HTTPConnection
from typing import TypedDict
from urllib.parse import urlsplit

from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt


class Desk(TypedDict, total=False):
    order: str
    approved: bool
    status: str
    bank: str
    left: int
    seconds: float


def review(desk):
    return {"approved": interrupt(f"Refund order {desk['order']}?")["approved"]}


def pay(desk):
    return {"status": "paid" if desk["approved"] else "declined"}


def call_bank(desk):
    bank = urlsplit(desk["bank"])
    connection = HTTPConnection(bank.netloc)
    headers = {"Idempotency-Key": desk["order"], "X-Pid": str(os.getpid())}
    connection.request("POST", f"{bank.path}/pay/{desk['order']}", headers=headers)
    connection.getresponse().read()
    connection.close()
    return {"status": "paid"}


def count_down(desk):
    time.sleep(desk.get("seconds", 0))
    return {"left": desk["left"] - 1}


refund = StateGraph(Desk).add_sequence([review, pay]).add_edge(START, "review").compile()
errand = StateGraph(Desk).add_node(call_bank).add_edge(START, "call_bank").compile()
steps = (
    StateGraph(Desk)
    .add_node(count_down)
    .add_edge(START, "count_down")
    .add_conditional_edges("count_down", lambda desk: "count_down" if desk["left"] else END)
    .compile()
)
