"""A graph of one step, which asks a person."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Refund(TypedDict, total=False):
    order: str
    status: str


def pay(refund):
    answer = interrupt(f"Refund order {refund['order']}?")
    return {"status": "paid" if answer["approved"] else "declined"}


graph = StateGraph(Refund).add_node(pay).add_edge(START, "pay").compile()
