"""Ordinary LangGraph projects run unchanged."""

import json
from pathlib import Path

import pytest

from tests.api.client import Thread, kinds
from tests.support.stack import DevStack

PROJECT = Path(__file__).with_name("graphs")
AGENTS = json.loads((PROJECT / "langgraph.json").read_text())["graphs"]
STARTER = Path(__file__).parents[2] / "agentvisor/local/starter"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with DevStack(PROJECT, tmp_path_factory.mktemp("data")) as stack:
        yield stack


@pytest.mark.parametrize("agent", AGENTS)
def test_it_pauses_and_takes_its_answer(stack, agent):
    thread = Thread.create(stack.http)
    run = thread.run(agent, {"log": ["in"]})
    assert kinds(run) == ["paused"], run
    [key_before_pause] = thread.questions()

    result = thread.approve("yes")

    assert result["log"] == ["in", "hello", "yes"]
    greeting_key, key_after_pause = result["keys"]
    assert greeting_key != key_after_pause == key_before_pause
    assert thread.read("/state")["values"] == result


@pytest.mark.slow
def test_the_starter(tmp_path):
    with DevStack(STARTER, tmp_path) as stack:
        small, approved, declined = (Thread.create(stack.http) for _ in range(3))
        for thread, amount in ((small, 20), (approved, 250), (declined, 250)):
            thread.run("refund", {"order": "17", "amount": amount})

        assert small.read()["values"]["status"] == "paid"
        assert approved.approve({"approved": True})["status"] == "paid"
        assert declined.approve({"approved": False})["status"] == "declined"
