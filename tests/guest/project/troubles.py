"""Graphs that go wrong, or go on, as their input's `plan` says."""

import ctypes
import os
import signal
import subprocess
import sys
import time

from langgraph.graph import END
from langgraph.types import interrupt
from world import chain, effect, side_by_side, step


def _raise():
    raise ValueError("the ledger does not balance")


_TROUBLES = {
    "raise": _raise,
    "sys.exit": lambda: sys.exit(3),
    "os._exit": lambda: os._exit(3),
    "exit quietly": lambda: os._exit(0),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "segfault": lambda: ctypes.string_at(0),
    "kill fork server": lambda: (os.kill(os.getppid(), signal.SIGKILL), time.sleep(60)),
    "unsaveable": lambda: object(),
    "huge integer": lambda: 2**64,
    "daemon": lambda: subprocess.Popen(["sleep", "60"], start_new_session=True).pid,
    "hang": lambda: time.sleep(600),
}


def troubled():
    """The plan is a trouble, and how many times it strikes."""

    def middle(state):
        trouble, times = state["plan"]
        return {"log": [_TROUBLES[trouble]() if effect("middle") <= times else "middle"]}

    return chain(one=step("one"), middle=middle, two=step("two"))


def careless():
    """Calls a subgraph, and wraps whatever goes wrong in an error of its own."""
    inner = chain(one=step("one")).compile()

    def call(state):
        try:
            return inner.invoke({"log": []})
        except Exception:
            raise RuntimeError("something went wrong") from None

    return chain(call=call)


def slow():
    """The plan is the seconds that each step takes. A list of them is for each try of that step."""

    def node(state):
        number = len(state["log"])
        tries, seconds = effect(f"step {number}"), state["plan"][number]
        time.sleep(seconds[tries - 1] if isinstance(seconds, list) else seconds)
        return {"log": [number]}

    return chain(work=node).add_conditional_edges(
        "work", lambda state: "work" if len(state["log"]) < len(state["plan"]) else END
    )


def nested_slow():
    return chain(inner=slow().compile())


def slow_beside_a_subgraph():
    def sibling(state):
        effect("sibling")
        time.sleep(sum(state["plan"][:2]) + 1)
        return {"log": ["sibling"]}

    inner = slow().compile()
    return side_by_side(inner=lambda state: {"log": inner.invoke(state)["log"]}, sibling=sibling)


def short_then_nested():
    """Two steps, the second of which is killed once, and then the plan in a subgraph."""

    def killed_once(state):
        if effect("killed") == 1:
            _TROUBLES["kill"]()

    return chain(one=lambda state: None, two=killed_once, inner=slow().compile())


def bulky():
    """A hundred steps over a large state, then a large question, then a large error."""

    def ask(state):
        raise ValueError(interrupt(state["plan"]))

    builder = chain(work=lambda state: {"log": [len(state["log"])]}).add_node("ask", ask)
    return builder.add_conditional_edges("work", lambda s: "work" if len(s["log"]) < 100 else "ask")


def telltale():
    """Repeats its plan in its state, in a question, and in an error that quotes the answer."""

    def say(state):
        if effect("say") == 1:
            _TROUBLES["kill"]()
        return {"log": [state["plan"]]}

    def ask(state):
        if answer := interrupt(state["plan"]):
            raise ValueError(answer)

    return chain(say=say, ask=ask)
