"""Works through a plan, and shows the bank on every call the past that it is building on.

A step adds one entry to the trail, with a random memo. A step that is lost and done again
therefore leaves a different trail, however alike the two look from outside.
"""

import hashlib
import json
import operator
import os
import secrets
from http.client import HTTPConnection
from itertools import takewhile
from typing import Annotated, TypedDict
from urllib.parse import quote, urlsplit

from langgraph.config import get_config
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send, interrupt

from agentvisor import idempotency_key

EDITION = 0


class Desk(TypedDict):
    bank: str
    plan: Annotated[list[dict], operator.add]
    trail: Annotated[list[dict], operator.add]


class PlannedError(Exception):
    pass


def work(task):
    step, settings = task["step"], get_config()["configurable"]

    def tell_bank(action, note=None):
        past = hashlib.sha256(json.dumps(task["past"], sort_keys=True).encode()).hexdigest()[:12]
        subject = [settings["thread_id"], step["number"], len(task["past"]), past, note]
        return post(task["bank"], action, json.dumps(subject))

    if step["raises"] and settings.get("mended", -1) < step["number"]:
        tell_bank(f"raise {settings['run_id']}")
        raise PlannedError(step["number"])
    answers = []
    for question in step["questions"]:
        tell_bank(f"ask {question}")
        answers.append(interrupt(question))
        tell_bank(f"obey {question}", answers[-1])
    entry = {"number": step["number"], "receipt": tell_bank("pay"), "answers": answers}
    return {"trail": [entry | {"memo": secrets.token_hex(100), "edition": EDITION}]}


def delegate(desk):
    done = len(desk["trail"])
    steps = [step | {"way": "alone"} for step in stretch(desk)]
    result = assistant.invoke(desk | {"plan": desk["plan"][:done] + steps})
    return {"trail": result["trail"][done:]}


def route(desk):
    if not (steps := stretch(desk)):
        return END
    if steps[0]["way"] == "nested":
        return "delegate"
    at_once = steps if steps[0]["way"] == "together" else steps[:1]
    return [Send("work", {"bank": desk["bank"], "past": desk["trail"], "step": s}) for s in at_once]


def stretch(desk):
    """The next steps that are taken in the same way."""
    left = desk["plan"][len(desk["trail"]) :]
    return list(takewhile(lambda step: step["way"] == left[0]["way"], left))


def post(bank, action, subject):
    url = urlsplit(bank)
    headers = {"Idempotency-Key": idempotency_key(action), "X-Pid": str(os.getpid())}
    connection = HTTPConnection(url.netloc)
    connection.request("POST", f"{url.path}/{quote(action)}/{quote(subject)}", headers=headers)
    reply = json.load(connection.getresponse())
    connection.close()
    if "error" in reply:
        raise RuntimeError(reply["error"])
    return reply["receipt"]


def build():
    builder = StateGraph(Desk)
    builder.add_node(work)
    builder.add_node(delegate)
    builder.add_node("review", lambda desk: None)
    builder.add_edge("work", "review")
    builder.add_edge("delegate", "review")
    builder.add_conditional_edges(START, route)
    builder.add_conditional_edges("review", route)
    return builder.compile()


graph, assistant = build(), build()
