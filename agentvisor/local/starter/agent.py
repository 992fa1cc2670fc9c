"""Pays small refunds at once, and asks a person about large ones. Replace it with your own."""

from typing import Any, Literal, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from agentvisor import idempotency_key

APPROVAL_THRESHOLD = 100


class Refund(TypedDict):
    order: str
    amount: float
    status: str
    payment_key: str


def review(state: Refund) -> Command[Literal["pay", "decline"]]:
    if state["amount"] <= APPROVAL_THRESHOLD:
        return Command(goto="pay")
    # The process exits here. The answer, whenever it comes, reruns this node from its first line.
    answer = interrupt({"question": f"Refund {state['amount']} for order {state['order']}?"})
    return Command(goto="pay" if answer == {"approved": True} else "decline")


def pay(state: Refund) -> dict[str, Any]:
    # Send this key to the payment provider. It stays the same if a crash repeats the node.
    return {"status": "paid", "payment_key": idempotency_key()}


def decline(state: Refund) -> dict[str, Any]:
    return {"status": "declined"}


builder = StateGraph(Refund)
builder.add_node(review)
builder.add_node(pay)
builder.add_node(decline)
builder.add_edge(START, "review")
graph = builder.compile()
