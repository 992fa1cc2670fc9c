"""Graphs in two releases. Each factory builds the one that `release.yaml` names."""

import json
import operator
import os
import signal
import time
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel

from agentvisor import idempotency_key


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    amount: int


class Renamed(TypedDict, total=False):
    log: Annotated[list, operator.add]
    total: int


def by_release(old, new):
    return old if Path(__file__).with_name("release.yaml").read_text() == "1" else new


def effect(name):
    journal = Path(os.environ["JOURNALS"], os.environ["AGENTVISOR_THREAD_ID"] + ".journal")
    with journal.open("a") as file:
        print(json.dumps({"name": name, "key": idempotency_key(name)}), file=file)


def asks(*questions, **options):
    def node(_):
        effect("ask")
        return {"log": [{question: interrupt(question, **options) for question in questions}]}

    return node


def does(name):
    def node(_):
        effect(name)
        return {"log": [name]}

    return node


def chain(schema=State, /, **nodes):
    return StateGraph(schema).add_sequence(nodes.items()).add_edge(START, next(iter(nodes)))


def side_by_side(**nodes):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


def _called(builder):
    """From where LangGraph cannot find it, as a tool calls an agent."""
    graphs = [builder.compile()]

    def node(_):
        log = graphs[0].invoke({"log": []})["log"]
        effect("after the call")
        return {"log": log}

    return node


def unchanged(config):
    return chain(approve=asks("Sure?", "Refund?"), pay=does(by_release("pay", "pay anew")))


def timestamped(config):
    return chain(approve=lambda _: {"log": [interrupt(f"Refund? {time.time_ns()}")]})


def preceded(config):
    questions = by_release(["Refund?"], ["Close the account?", "Refund?"])
    return chain(approve=asks(*questions), pay=does("pay"))


def preceded_inside(config):
    return chain(outer=preceded(config).compile())


def preceded_in_a_call(config):
    return chain(outer=_called(preceded(config)))


def preceded_in_a_task(config):
    approve = task(asks(*by_release(["Refund?"], ["Close the account?", "Refund?"])))

    @entrypoint()
    def flow(given):
        return {"log": [*approve(given).result()["log"], "pay"]}

    return flow


def earlier_changed(config):
    return chain(approve=asks(by_release("Sure?", "Close the account?"), "Refund?"))


def schema_changed(config):
    return chain(approve=asks("Refund?", response_schema=by_release(str, str | int)))


def silent(config):
    return chain(approve=by_release(asks("Refund?"), does("approve")), pay=does("pay"))


def silent_inside(config):
    return chain(outer=silent(config).compile())


def parallel(config):
    return side_by_side(left=asks("Left?"), right=asks(by_release("Right?", "Wrong?")))


def node_gone(config):
    return chain(**{by_release("approve", "review"): asks("Refund?")}, pay=does("pay"))


def node_gone_inside(config):
    return chain(outer=node_gone(config).compile())


def node_gone_in_a_call(config):
    return chain(outer=_called(node_gone(config)))


def sent_node_gone(config):
    name = by_release("approve", "review")
    builder = StateGraph(State).add_node(name, asks("Refund?"))
    return builder.add_conditional_edges(START, lambda state: [Send(name, state)])


def key_gone(config):
    return chain(by_release(State, Renamed), approve=asks("Refund?"), pay=does("pay"))


def field_required(config):
    class Old(BaseModel):
        log: Annotated[list, operator.add]
        amount: int

    class New(Old):
        currency: str

    return chain(by_release(Old, New), approve=asks("Refund?"), pay=does("pay"))


def held(config):
    name = by_release("pay", "transfer")
    return chain(look=does("look"), **{name: does("pay")}).compile(interrupt_before=[name])


def overtaken(config):
    def look(_):
        return {"log": ["look"]}

    def die_at_a_deploy(_):
        Path(__file__).with_name("release.yaml").write_text("2")
        os.kill(os.getpid(), signal.SIGKILL)

    return chain(look=look, **by_release({"pay": die_at_a_deploy}, {"transfer": does("pay")}))


def reshaped(config):
    """Release 2 renames two nodes and a key, and keeps money in cents."""

    class InCents(Renamed):
        currency: str

    approve, look, pay = by_release(["approve", "look", "pay"], ["review", "inspect", "transfer"])
    builder = StateGraph(by_release(State, InCents))
    builder.add_node(approve, asks("Refund?")).add_node(look, does("look"))
    builder.add_node(pay, lambda state: {"log": [f"paid {state.get('total')}"]})
    builder.add_edge(START, approve).add_edge(START, look).add_edge([approve, look], pay)
    return builder.compile(interrupt_before=[pay])


def reshaped_inside(config):
    inner = chain(
        by_release(State, Renamed), **{by_release("approve", "review"): asks("Sure?", "Refund?")}
    )
    return chain(by_release(State, Renamed), **{by_release("outer", "desk"): inner.compile()})


def to_cents(state):
    return state | {"total": state["total"] * 100, "currency": "EUR"}


def to_nothing(state):
    raise KeyError("currency")
