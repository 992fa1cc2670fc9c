"""Graphs whose values are of classes that no schema names."""

from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar
from urllib.parse import urlsplit

from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel, Field, computed_field, field_serializer

T = TypeVar("T")


class Quote(BaseModel):
    price: int


@task
def quote() -> Quote:
    return Quote(price=5)


@entrypoint()
def quotes(_):
    made = quote().result()
    interrupt("buy?")
    return {"price": made.price}


@task
def address():
    return urlsplit("https://example.com")


@entrypoint()
def times(_):
    found = address().result()
    interrupt("go?")
    return found.netloc


class Item(BaseModel):
    name: str


class Box(BaseModel, Generic[T]):
    item: T


@dataclass
class Job:
    count: int
    box: Any
    note: Any


def ships():
    @dataclass
    class Note:
        text: str

    class State(TypedDict, total=False):
        box: Box[Item]
        seen: list

    def ship(job):
        interrupt("ship?")
        return {"seen": [job.count, job.box.item.name, job.note.text]}

    builder = StateGraph(State).add_node(ship)
    builder.add_node("pack", lambda state: {"box": Box[Item](item=Item(name="bolt"))})
    builder.add_edge(START, "pack")
    return builder.add_conditional_edges(
        "pack", lambda state: [Send("ship", Job(3, state["box"], Note("local")))]
    )


class Card(BaseModel):
    number: str
    pin: str = Field("", exclude=True)

    @field_serializer("number", when_used="json")
    def mask(self, number):
        return f"****{number[-4:]}"

    @computed_field
    def last(self) -> str:
        return self.number[-1]


class Payment(TypedDict, total=False):
    card: Card


masks = StateGraph(Payment).add_node(
    "pay", lambda state: {"card": Card(number="4" * 12 + "4242", pin="1")}
)
masks.set_entry_point("pay")
