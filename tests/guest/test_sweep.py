"""The crash sweep: kill the agent, and the supervisor, before and after each commit.

A story is a few runs on one thread. It is told once in peace, and then with a kill at the same
commit of each of its runs. Whatever a caller or the outside world sees must be the same.

`make test-slow` gives each commit one of the four kills. `make sweep` gives it all of them.
"""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from tests.api.client import kinds
from tests.support import is_alive, wait_for

pytestmark = pytest.mark.slow

ACTIONS, MOMENTS = ("kill agent", "kill supervisor"), ("before", "after")
IS_FULL = os.environ.get("SWEEP") == "full"


def start(agent):
    return lambda thread: thread.run(agent, {"log": ["input"]})


def answer(question):
    return lambda thread: thread.wake(
        "/approve", f"yes to {question}", interrupt_id=thread.questions()[question]
    )


def carry_on(thread):
    return thread.wake("/resume")


def branch(thread):
    [midway] = [state for state in thread.read("/history") if state["next"] == ["two"]]
    return thread.wake("/resume", {"checkpoint_id": midway["checkpoint_id"]})


def answer_and_update(thread):
    return thread.run("ask", command={"resume": "yes", "update": {"log": ["update"]}})


STORIES = {
    "branch": [start("line"), branch],
    "update": [start("ask"), answer_and_update],
    "parallel": [start("parallel")],
    "ask twice": [start("ask_twice"), answer("first?"), answer("second?")],
    "subgraph": [start("nested_questions"), answer("first?"), answer("second?")],
    "breakpoints in a subgraph": [start("nested_breakpoints"), carry_on, carry_on],
    "entrypoint": [start("functional"), answer("ok?")],
}
if IS_FULL:
    STORIES |= {
        "two turns": [start("line"), start("line")],
        "breakpoints": [start("breakpoints"), carry_on, carry_on],
        "ask both": [start("ask_both"), answer("right?"), answer("left?")],
        "ask both in a subgraph": [start("nested_ask_both"), answer("right?"), answer("left?")],
        "ask twice in a subgraph": [start("nested_ask_twice"), answer("first?"), answer("second?")],
    }


class Telling:
    def __init__(self, rig, story, kill=None, commit=0):
        thread = rig.thread()
        self.seen, self.commits, self.kills = [], [], 0
        for act in story:
            before = thread.position()
            if kill:
                thread.arm(*kill, commit)
            run = act(thread)
            thread.disarm()
            self.commits.append(thread.position() - before)
            self.seen.append(self._observe(thread, run))
            # A trap is passed by only if the run made fewer commits than it waited for.
            assert not kill or thread.victims() or self.commits[-1] < commit
            if agents := thread.victims()[1:]:
                wait_for(lambda: not any(map(is_alive, agents)), what="the agent to die")
            self.kills += bool(thread.victims())
            if self.seen[-1]["run"][0] != "success":
                break

    @staticmethod
    def _observe(thread, run):
        shown = thread.read()
        keys = {(effect["name"], effect["key"]) for effect in thread.journal()}
        assert len(run["attempts"]) <= 2, run
        return {
            "run": (run["status"], kinds(run)[-1], run["error"]),
            "thread": shown["status"],
            "values": shown["values"],
            # LangGraph gathers a subgraph's questions from a set, so their order varies.
            "questions": sorted(q["value"] for each in shown["interrupts"].values() for q in each),
            # Keys differ from thread to thread. One that changed on a repeat would count twice.
            "effects": Counter(name for name, _ in keys),
        }


@pytest.mark.timeout(1800 if IS_FULL else 300)
@pytest.mark.parametrize("name", STORIES)
def test_a_kill_at_any_commit_changes_nothing(rig, name):
    story, turn = STORIES[name], list(STORIES).index(name)
    peace = Telling(rig, story)
    assert peace.seen[-1]["run"] == ("success", "finished", None)
    cases = [
        (kill, commit)
        for commit in range(1, max(peace.commits) + 1)
        for kill in product(ACTIONS, MOMENTS)
        if IS_FULL or kill == (ACTIONS[commit % 2], MOMENTS[turn % 2])
    ]

    with ThreadPoolExecutor(4) as pool:
        tellings = list(pool.map(lambda case: Telling(rig, story, *case), cases))

    print(f"{name}: {sum(telling.kills for telling in tellings)} kills")
    wrong = {case: t.seen for case, t in zip(cases, tellings, strict=True) if t.seen != peace.seen}
    assert not wrong, "\n".join(map(str, [peace.seen, *wrong.items()]))
