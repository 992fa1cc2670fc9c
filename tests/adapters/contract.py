"""What every kind of agent does alike. A subclass names the agents that are held to it."""

import json
from typing import ClassVar

import pytest

from tests.adapters.agent_driver import AgentDriver
from tests.api.client import Thread, body_of, kinds
from tests.support import wait_for

STEPS = ["research", "draft", "pay"]


class Contract:
    agents: tuple[str, ...]
    yes: ClassVar = {"approved": True}
    forgetful: tuple[str, ...] = ()
    """Those whose framework keeps nothing from one turn to the next."""

    def pytest_generate_tests(self, metafunc):
        if "driver" in metafunc.fixturenames:
            metafunc.parametrize("driver", self.agents, indirect=True)

    @pytest.fixture
    def driver(self, request, stack):
        return AgentDriver(stack, request.param)

    def test_a_kill_or_a_hand_off_repeats_no_saved_work(self, driver):
        driver.trap("research", "late")
        driver.trap("pay", "kill")

        run = driver.order("tea")

        assert kinds(run) == ["handoff", "crash", "finished"], run
        assert driver.steps() == [*STEPS, "pay"]
        assert driver.keys()[2] == driver.keys()[3]
        assert len(set(driver.keys())) == len(STEPS)
        assert driver.read()["status"] == "idle"
        assert driver.shows("research of tea")
        assert driver.shows("pay of tea")

    def test_an_exception_does_not_restart_and_resume_carries_on(self, driver):
        driver.trap("draft", "raise")

        run = driver.order("tea")

        assert (run["status"], kinds(run)) == ("error", ["agent_error"]), run
        assert "draft went wrong" in run["error"]["message"]
        assert driver.steps() == ["research", "draft"]
        assert kinds(driver.wake("/resume")) == ["finished"]
        assert driver.steps() == ["research", "draft", "draft", "pay"]

    def test_a_step_that_waits_is_repeated_with_its_event_under_the_same_key(self, driver):
        assert kinds(run := driver.order("later")) == ["paused"], run
        assert [wait["event"] for wait in driver.read()["waits"]] == ["price"]

        body_of(driver.post("/events/price", "a fiver"), 202)

        wait_for(lambda: driver.read()["status"] in ("idle", "error"))
        assert driver.shows("pay of a fiver"), driver.read()
        assert driver.steps() == [*STEPS, "pay"]
        assert driver.keys()[2] == driver.keys()[3]

    @pytest.mark.slow
    def test_a_pause_survives_a_restart_of_the_stack_and_is_approved_once(self, stack):
        drivers = [AgentDriver(stack, agent) for agent in self.agents]
        for driver in drivers:
            assert kinds(run := driver.order("refund")) == ["paused"], run
        asked = [driver.open_questions() for driver in drivers]

        stack.stop()
        stack.start()

        for driver, [question] in zip(drivers, asked, strict=True):
            assert driver.read()["status"] == "interrupted", driver.agent
            assert driver.steps() == ["research", "draft"], driver.agent
            driver.trap("pay", "kill")  # an answer must outlive a crash, too
            run = driver.wake("/approve", self.yes, interrupt_id=question["id"])
            assert kinds(run) == ["crash", "finished"], run
            assert driver.post("/approve", self.yes).status_code == 409
            assert driver.steps() == [*STEPS, "pay"], driver.agent
            assert driver.keys()[2] == driver.keys()[3]
            assert driver.shows("pay of refund"), driver.agent

    def test_a_second_turn_remembers_the_first_and_history_shows_both(self, driver):
        driver.order("tea")
        copy = Thread(driver.http, body_of(driver.post("/copy"))["thread_id"])

        assert kinds(run := driver.order("jam")) == ["finished"], run

        assert driver.steps() == STEPS * 2
        assert len(set(driver.keys())) == len(STEPS) * 2
        assert driver.shows("pay of jam")
        assert driver.shows("pay of tea") != (driver.agent in self.forgetful)
        history = driver.read("/history", limit=100)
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
