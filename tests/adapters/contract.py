"""What every kind of agent does alike. A subclass names the agents that are held to it."""

import json

import pytest

from tests.adapters.agent_driver import Desk
from tests.api.client import Thread, body_of, kinds

STEPS = ["research", "draft", "pay"]
YES = {"approved": True}


class Contract:
    agents: tuple[str, ...]
    forgetful: tuple[str, ...] = ()
    """Those whose framework keeps nothing from one turn to the next."""

    def pytest_generate_tests(self, metafunc):
        if "desk" in metafunc.fixturenames:
            metafunc.parametrize("desk", self.agents, indirect=True)

    @pytest.fixture
    def desk(self, request, stack):
        return Desk(stack, request.param)

    def test_a_kill_or_a_hand_off_repeats_no_saved_work(self, desk):
        desk.trap("research", "late")
        desk.trap("pay", "kill")

        run = desk.order("tea")

        assert kinds(run) == ["handoff", "crash", "finished"], run
        assert desk.steps() == [*STEPS, "pay"]
        assert desk.keys()[2] == desk.keys()[3]
        assert len(set(desk.keys())) == len(STEPS)
        assert desk.read()["status"] == "idle"
        assert desk.shows("research of tea")
        assert desk.shows("pay of tea")

    def test_an_exception_does_not_restart_and_resume_carries_on(self, desk):
        desk.trap("draft", "raise")

        run = desk.order("tea")

        assert (run["status"], kinds(run)) == ("error", ["agent_error"]), run
        assert "draft went wrong" in run["error"]["message"]
        assert desk.steps() == ["research", "draft"]
        assert kinds(desk.wake("/resume")) == ["finished"]
        assert desk.steps() == ["research", "draft", "draft", "pay"]

    def test_a_pause_survives_a_restart_of_the_stack_and_is_approved_once(self, stack):
        desks = [Desk(stack, agent) for agent in self.agents]
        for desk in desks:
            assert kinds(run := desk.order("refund")) == ["paused"], run
        asked = [desk.open_questions() for desk in desks]

        stack.stop()
        stack.start()

        for desk, [question] in zip(desks, asked, strict=True):
            assert desk.read()["status"] == "interrupted", desk.agent
            assert desk.steps() == ["research", "draft"], desk.agent
            desk.trap("pay", "kill")  # an answer must outlive a crash, too
            run = desk.wake("/approve", YES, interrupt_id=question["id"])
            assert kinds(run) == ["crash", "finished"], run
            assert desk.post("/approve", YES).status_code == 409
            assert desk.steps() == [*STEPS, "pay"], desk.agent
            assert desk.keys()[2] == desk.keys()[3]
            assert desk.shows("pay of refund"), desk.agent

    def test_a_second_turn_remembers_the_first_and_history_shows_both(self, desk):
        desk.order("tea")
        copy = Thread(desk.http, body_of(desk.post("/copy"))["thread_id"])

        assert kinds(run := desk.order("jam")) == ["finished"], run

        assert desk.steps() == STEPS * 2
        assert len(set(desk.keys())) == len(STEPS) * 2
        assert desk.shows("pay of jam")
        assert desk.shows("pay of tea") != (desk.agent in self.forgetful)
        history = desk.read("/history", limit=100)
        assert [s["parent_checkpoint_id"] for s in history[:-1]] == [
            s["checkpoint_id"] for s in history[1:]
        ]
        assert history[0]["next"] == []
        midway = [s for s in history if _holds(s, "research of tea") and s["next"]]
        assert not _holds(midway[-1], "pay of tea")
        copied = copy.read("/state")
        assert _holds(copied, "pay of tea")
        assert copied["checkpoint_id"] in [s["checkpoint_id"] for s in history]


def _holds(state, text):
    return text in json.dumps(state["values"])
