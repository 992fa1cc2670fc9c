"""Each night it reviews the flagged accounts. Closing one takes two risk officers."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send

from agentvisor import ask, idempotency_key


class Night(TypedDict):
    accounts: list[str]
    closed: Annotated[list[str], operator.add]
    kept: Annotated[list[str], operator.add]


def each_account(night: Night) -> list[Send]:
    return [Send("review", account) for account in night["accounts"]]


def review(account: str) -> dict[str, Any]:
    answer = ask(
        f"Close {account}?",
        approvers=["risk"],
        quorum=2,
        escalate={"8h": ["managers"]},
        deadline="12h",
        default={"approved": False},
    )
    if answer != {"approved": True}:
        return {"kept": [account]}
    # Send this key to the bank. It stays the same if a crash repeats the node.
    print(f"closing {account} with key {idempotency_key()}")
    return {"closed": [account]}


builder = StateGraph(Night)
builder.add_node("review", review)
builder.add_conditional_edges(START, each_account)
graph = builder.compile()
