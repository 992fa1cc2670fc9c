"""Pauses and hand-offs among steps that run at once."""

import pytest

from tests.adapters.agent_driver import AgentDriver
from tests.api.client import kinds

pytestmark = pytest.mark.slow


def test_parallel_questions_are_answered_apart(stack):
    driver = AgentDriver(stack, "asks_two")
    driver.run("asks_two")
    asked = driver.questions()

    driver.approve("R", interrupt_id=asked["right?"])

    assert driver.questions() == {"left?": asked["left?"]}
    assert driver.approve("L") == ["L", "R"]


@pytest.mark.parametrize("agent", ["gathers", "threads"])
def test_a_hand_off_waits_for_a_step_that_runs_beside_it(stack, agent):
    driver = AgentDriver(stack, agent)
    driver.trap("quick", "late")

    assert kinds(run := driver.order("tea")) == ["handoff", "finished"], run

    assert driver.steps() == ["slow", "quick", "slower"]
    assert driver.read()["values"] == ["slow", "quick of tea"]


@pytest.mark.parametrize("agent", ["gathers", "threads"])
def test_a_pause_waits_for_a_step_that_runs_beside_it(stack, agent):
    driver = AgentDriver(stack, agent)
    assert kinds(run := driver.order("refund")) == ["paused"], run

    assert driver.approve("yes") == ["slow", "yes"]
    assert driver.steps() == ["slow", "slower"]


@pytest.mark.parametrize("agent", ["gathers", "threads"])
def test_an_exception_of_a_step_that_a_hand_off_waits_for_is_not_retried(stack, agent):
    driver = AgentDriver(stack, agent)
    driver.trap("quick", "late")
    driver.trap("slower", "raise")

    assert kinds(run := driver.order("tea")) == ["agent_error"], run


@pytest.mark.parametrize("bare", [True, False])
def test_of_many_steps_that_ask_at_once_the_one_that_is_answered_goes_on(stack, bare):
    driver = AgentDriver(stack, "reviews")
    assert kinds(run := driver.order("tea", bare=bare)) == ["paused"], run
    asked = driver.questions()
    assert len(asked) == 10

    driver.wake("/approve", True, interrupt_id=asked.pop("9?"))

    assert driver.questions() == asked
    assert sorted(driver.steps()) == [*(f"draft{n}" for n in range(10)), "pay9"]


def test_a_step_that_swallows_a_hand_off_is_not_saved(stack):
    driver = AgentDriver(stack, "hides")
    driver.trap("n0", "late")

    assert kinds(run := driver.order("tea")) == ["handoff", "finished"], run

    assert driver.read()["values"] == ["n0 of tea", "n1 of tea"]
    assert driver.steps() == ["n0", "n1"]


def test_a_hand_off_gives_up_a_lock_that_other_steps_wait_for_and_begins_no_more(stack):
    driver = AgentDriver(stack, "queues")
    driver.trap("n0", "late")
    driver.trap("n1", "kill")  # after the hand-off, unless a further step begins before it

    assert kinds(run := driver.order("tea")) == ["handoff", "crash", "finished"], run

    assert driver.steps() == ["n0", "n1", "n1", "n2"]


@pytest.mark.parametrize("asks", [True, False])
def test_tasks_cannot_share_the_name_of_a_step_or_a_question(stack, asks):
    error = AgentDriver(stack, "clashes").order("", asks=asks)["error"]
    assert "give each its own name" in str(error)


@pytest.mark.parametrize("pool", [True, False])
def test_work_on_another_thread_belongs_to_the_step_that_gave_it(stack, pool):
    driver = AgentDriver(stack, "delegates")
    driver.order("tea", pool=pool)

    driver.approve(True)
    driver.approve(False)

    assert driver.approve(True) == ["pay0 of tea", False, "pay2 of tea"]
    assert len(set(driver.keys())) == len(set(driver.steps())) == 5


@pytest.mark.parametrize(
    "how", ["on_a_thread", "on_the_loop", "with_a_timeout", "before_a_sync_step"]
)
def test_a_hand_off_leaves_open_what_a_running_step_uses(stack, how):
    driver = AgentDriver(stack, "shares")
    driver.trap("quick", "late")

    assert kinds(run := driver.order("tea", how=how)) == ["handoff", "finished"], run


def test_a_stop_takes_effect_from_a_task_that_nobody_awaits(stack):
    driver = AgentDriver(stack, "has_workers")
    driver.trap("n0", "late")

    assert kinds(run := driver.order("tea")) == ["handoff", "paused"], run

    assert driver.approve(True) == "done"
    assert driver.steps() == ["n0"]


def test_a_step_can_be_timed_out(stack):
    assert kinds(AgentDriver(stack, "hurries").order("")) == ["finished"]
