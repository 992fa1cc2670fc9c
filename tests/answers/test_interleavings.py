"""Pauses, edits, right and wrong answers, kills and deploys, in seeded orders.

`SEEDS=50` tries more of them.
"""

import json
import operator
import os
import random
from dataclasses import dataclass
from itertools import count, pairwise
from types import SimpleNamespace
from typing import Annotated, TypedDict

import pytest
from langgraph import types
from langgraph.graph import START, StateGraph

from agentvisor.langgraph import patches
from agentvisor.langgraph.deploys.asking import Guard
from agentvisor.langgraph.hosted import refusing
from agentvisor.langgraph.hosted.agent import GraphAgent
from agentvisor.project import version
from tests.answers.forked import ForkedThread

MOVES = {"right": 4, "wrong": 2, "edit": 2, "deploy": 2, "resume": 1}
LENGTH = 8


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    amount: int
    note: int


@dataclass(frozen=True)
class Code:
    """What a deploy may change."""

    wording: str = "refund"
    asks_first: bool = False
    suffix: str = ""


CODES = [Code(), Code(wording="close"), Code(asks_first=True), Code(suffix="_renamed")]


def build(shape, code, journal):
    def asking(*topics):
        def node(state):
            got = []
            for topic in ("sure", *topics) if code.asks_first else topics:
                question = f"{code.wording} {topic} {state['amount']}?"
                answer = types.interrupt(question)
                with journal.open("a") as lines:
                    print(json.dumps([answer["token"], question]), file=lines)
                got.append(answer["token"] if answer["fits"] else 1 / 0)
            return {"log": got}

        return node

    def graph_of(*steps):
        builder = StateGraph(State)
        for step in steps:
            for name, node in step.items():
                builder.add_node(name, node)
        for before, after in pairwise([[START], *steps]):
            for name in after:
                builder.add_edge(list(before) if len(before) > 1 else next(iter(before)), name)
        return builder.compile()

    start, pay = {"start": lambda _: {}}, {"pay": lambda _: {"log": ["paid"]}}
    ask = f"ask{code.suffix}"
    steps = {
        "in a row": [{ask: asking("a")}, {"again": asking("b")}],
        "twice in a node": [{ask: asking("a", "b")}],
        "side by side": [{ask: asking("a"), "beside": asking("b")}],
    }[shape.removeprefix("nested, ")]
    if shape.startswith("nested"):
        steps = [{"inner": graph_of(start, *steps)}]
    return graph_of(start, *steps, pay)


class Story:
    def __init__(self, folder, shape, seed):
        self.random = random.Random(f"{shape}/{seed}")
        self.shape, self.code, self.journal = shape, Code(), folder / "journal"
        self.journal.touch()
        self.thread = ForkedThread(folder / "log", self.load)
        self.tokens, self.shown, self.used = count(), {}, set()
        # Once here, so that no process has to import what a first run does.
        build(shape, self.code, self.journal).invoke({"amount": 1})
        self.run(input={"log": [], "amount": 1})

    def load(self):
        patches.prepare_to_observe()
        version.current = SimpleNamespace(value=repr(self.code))
        return GraphAgent("agent", build(self.shape, self.code, self.journal))

    def run(self, **spec):
        kill = self.random.randint(1, 3), self.random.choice(["before", "after"])
        ending, failure = self.thread.run([kill] * (self.random.random() < 0.4), **spec)
        print(self.code, spec, ending.kind, ending.used_answers, failure and failure.message)
        self.look()
        if ending.kind == "finished":
            assert self.view.values["log"].count("paid") == 1, "it succeeded, and did not pay"
        return ending, failure

    def look(self):
        self.view, self.state = self.thread.look()
        for line in self.journal.read_text().splitlines():
            token, question = json.loads(line)
            assert self.shown[token] == question, "an answer reached another question"
        for log in logs_in(self.state):
            saved = [token for token in log if token != "paid"]
            assert len(set(saved)) == len(saved), "an answer applied twice"
            assert set(saved) <= self.used, "an answer that is marked unused was saved"

    def answer(self, fits):
        if not self.view.questions:
            return self.resume()
        question, token = self.random.choice(self.view.questions), next(self.tokens)
        self.shown[token] = question.value
        self.used.add(token)  # so that `look` allows it, until the run has said
        ending, failure = self.run(answers={question.id: {"token": token, "fits": fits}})
        if ending.used_answers:
            assert fits
            assert f"[{token}, " in self.journal.read_text(), "it is marked used, and was not"
            return None
        assert ending.kind == "agent_error", "it succeeded with its answer unused"
        self.used.remove(token)
        if failure.error == "ZeroDivisionError":
            assert question.id in [each.id for each in self.view.questions], "the question is gone"
        return None

    def right(self):
        self.answer(fits=True)

    def wrong(self):
        self.answer(fits=False)

    def resume(self):
        self.run()

    def deploy(self):
        self.code = self.random.choice(CODES)

    def edit(self):
        if self.code.suffix or any("renamed" in str(task) for task in self.state["tasks"]):
            return
        values = {self.random.choice(["amount", "note"]): self.random.randint(1, 3)}
        inner = self.state["tasks"][0]["state"] if self.random.random() < 0.8 else None
        namespace = inner["checkpoint"]["checkpoint_ns"] if inner else ""
        print("edit", values, namespace)
        update = {"values": values, "as_node": "start"}
        self.thread.edit(supersteps=[[update]], namespace=namespace)
        self.look()


def logs_in(state):
    yield state["values"].get("log", [])
    for task in state["tasks"]:
        yield from logs_in(task["state"]) if task["state"] else ()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1))))
@pytest.mark.parametrize("nesting", ["", "nested, "])
@pytest.mark.parametrize("shape", ["in a row", "twice in a node", "side by side"])
def test_an_answer_reaches_the_question_shown_once_or_is_marked_unused(
    tmp_path, shape, nesting, seed
):
    tell(Story(tmp_path, nesting + shape, seed))


@pytest.mark.parametrize("verdict", ["reached another question", "succeeded"])
def test_the_oracle_catches_answers_that_go_by_position(tmp_path_factory, monkeypatch, verdict):
    """As plain LangGraph hands them out, and as release 0.1.0 did."""

    async def no_refusal(*_):
        return None

    monkeypatch.setattr(refusing, "refusal", no_refusal)
    for check in ("verdict", "resuming", "_void_if_changed", "_refuse_if_unasked"):
        monkeypatch.setattr(Guard, check, lambda *_: None)
    change = Code(wording="close") if "question" in verdict else Code(suffix="_renamed")
    monkeypatch.setitem(globals(), "CODES", [change])
    monkeypatch.setitem(globals(), "MOVES", {"right": 1, "deploy": 1})
    stories = (Story(tmp_path_factory.mktemp("story"), "in a row", seed) for seed in range(10))
    with pytest.raises(AssertionError, match=verdict):
        list(map(tell, stories))


def tell(story):
    for move in story.random.choices(list(MOVES), list(MOVES.values()), k=LENGTH):
        if story.view.waiting:
            getattr(story, move)()

    # Whatever has happened, right answers finish the thread under code that has its nodes.
    story.code = Code(suffix="_renamed" if "ask_renamed" in str(story.state["tasks"]) else "")
    for _ in range(8):
        if story.view.waiting:
            story.right()
    assert not story.view.waiting
    assert story.view.values["log"][-1] == "paid"
