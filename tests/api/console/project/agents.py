import operator
import os
import signal
import time
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt


class Asking(TypedDict):
    questions: list[dict[str, Any]]
    answers: Annotated[list[Any], operator.add]


def put(question):
    return {"answers": [interrupt(question["value"], response_schema=question.get("schema"))]}


ask = (
    StateGraph(Asking)
    .add_node(put)
    .add_conditional_edges(START, lambda state: [Send("put", each) for each in state["questions"]])
    .compile()
)


class Refund(TypedDict):
    order: str
    amount: int
    fee: int
    approved: bool
    paid: int


def assess(state):
    return {"fee": state["amount"] // 10}


def review(state):
    question = f"Refund ${state['amount']} for order {state['order']}?"
    return {"approved": interrupt({"question": question, "fee": state["fee"]})["approved"]}


def pay(state):
    return {"paid": state["amount"] - state["fee"] if state["approved"] else 0}


refund = StateGraph(Refund).add_sequence([assess, review, pay]).add_edge(START, "assess").compile()


class Ledger(TypedDict):
    folder: str
    posted: bool


def post(state):
    """Files in the folder say how to go wrong."""
    folder = Path(state["folder"])
    if (folder / "crash").exists():
        (folder / "crash").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    if (folder / "raise").exists():
        raise ConnectionError("the ledger refused the connection")
    while (folder / "hang").exists():
        time.sleep(0.05)
    return {"posted": True}


ledger = StateGraph(Ledger).add_node(post).add_edge(START, "post").compile()
