"""A graph with a delta channel, and a subgraph that asks a person."""

import operator
from typing import Annotated, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt


def extend(notes, batches):
    return [*(notes or []), *(note for batch in batches for note in batch)]


class Review(TypedDict):
    topic: str
    verdict: str


class Case(Review):
    notes: Annotated[list, DeltaChannel(extend, snapshot_frequency=7)]
    trail: Annotated[list, operator.add]


def build(saver):
    review = StateGraph(Review)
    review.add_node("draft", lambda state: {"verdict": "draft"})
    review.add_node("ask", lambda state: {"verdict": interrupt(f"approve {state['topic']}?")})
    review.add_edge(START, "draft").add_edge("draft", "ask")

    def note(state):
        return {"notes": [state["topic"] * 40], "trail": [state["topic"] * 30]}

    case = StateGraph(Case)
    case.add_node("note", note).add_node("review", review.compile())
    case.add_edge(START, "note")
    case.add_conditional_edges("note", lambda s: "review" if s["topic"].endswith("?") else END)
    return case.compile(checkpointer=saver)


graph = build(None)
