from typing import TypedDict

import world
from langgraph.graph import START, StateGraph
from opentelemetry import trace

from agentvisor import ask, checkpoint

tracer = trace.get_tracer("the agent's own")


class State(TypedDict):
    prompt: str


def work(name, order):
    with tracer.start_as_current_span(f"own {name}", record_exception=False):
        world.act(name, order)


def research(state):
    work("research", state["prompt"])


async def draft(state):
    work("draft", state["prompt"])


def pay(state):
    ask(f"Pay for {state['prompt']}?")
    work("pay", state["prompt"])


graph = StateGraph(State).add_sequence([research, draft, pay]).add_edge(START, "research").compile()


def function(given):
    for name in "research", "draft":
        checkpoint.once(name, work, name, given["prompt"])
    checkpoint.once("pay", pay, given)
