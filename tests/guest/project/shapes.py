"""Graphs that behave, for the tests to break. Each is a factory, so only one is ever built."""

from typing import Annotated

from langgraph.func import entrypoint, task
from langgraph.types import interrupt
from pydantic import AfterValidator
from world import await_gate, chain, effect, side_by_side, step

from agentvisor import sleep


def asking(*questions):
    def node(state):
        effect(f"before {questions[0]}")
        answers = [{question: interrupt(question)} for question in questions]
        effect(f"after {questions[0]}")
        return {"log": answers}

    return node


def line():
    return chain(one=step("one"), two=step("two"))


def parallel():
    return side_by_side(left=step("left"), right=step("right"))


def ask():
    return chain(ask=asking("ok?"), done=step("done"))


def ask_twice():
    return chain(ask=asking("first?", "second?"))


def ask_both():
    return side_by_side(left=asking("left?"), right=asking("right?"))


def nested_questions():
    return chain(inner=chain(first=asking("first?"), second=asking("second?")).compile())


def nested_ask_both():
    return chain(inner=ask_both().compile())


def nested_ask_twice():
    return chain(inner=ask_twice().compile())


def breakpoints():
    builder = chain(one=step("one"), two=step("two"), three=step("three"))
    return builder.compile(interrupt_after=["one"], interrupt_before=["three"])


def nested_breakpoints():
    return chain(inner=breakpoints())


def functional():
    @task
    def work(name):
        effect(name)
        return name

    @entrypoint()
    def main(state):
        return {
            "log": [*state["log"], work("one").result(), interrupt("ok?"), work("two").result()]
        }

    return main


def typed():
    def even(number):
        if number % 2:
            raise ValueError("it must be even")
        return number

    def node(state):
        schema = Annotated[int, AfterValidator(even)]
        return {"log": [interrupt("how many?", response_schema=schema)]}

    return chain(ask=node)


def _wait(state):
    effect("waiting")
    await_gate()
    return {"log": ["through"]}


def gated():
    return chain(one=step("one"), wait=_wait, two=step("two"))


def sleepy():
    return chain(nap=lambda _: sleep("1d"), two=step("two"))


def ask_then_wait():
    return chain(ask=asking("ok?"), wait=_wait)


def refund():
    def node(state):
        effect("hold")
        if interrupt("Refund it?")["approved"]:
            effect("pay")

    return chain(refund=node)
