"""Pauses and hand-offs among steps that run at once."""

import pytest

from tests.adapters.agent_driver import Desk
from tests.api.client import kinds


def test_parallel_questions_are_answered_apart(stack):
    desk = Desk(stack, "asks_two")
    desk.run("asks_two")
    asked = desk.questions()

    desk.approve("R", interrupt_id=asked["right?"])

    assert desk.questions() == {"left?": asked["left?"]}
    assert desk.approve("L") == ["L", "R"]


@pytest.mark.parametrize("agent", ["gathers", "threads"])
def test_a_hand_off_waits_for_a_step_that_runs_beside_it(stack, agent):
    desk = Desk(stack, agent)
    desk.trap("quick", "late")

    assert kinds(run := desk.order("tea")) == ["handoff", "finished"], run

    assert desk.steps() == ["slow", "quick", "slower"]
    assert desk.read()["values"] == ["slow", "quick of tea"]


@pytest.mark.parametrize("agent", ["gathers", "threads"])
def test_a_pause_waits_for_a_step_that_runs_beside_it(stack, agent):
    desk = Desk(stack, agent)
    assert kinds(run := desk.order("refund")) == ["paused"], run

    assert desk.approve("yes") == ["slow", "yes"]
    assert desk.steps() == ["slow", "slower"]


@pytest.mark.parametrize("agent", ["gathers", "threads"])
def test_an_exception_of_a_step_that_a_hand_off_waits_for_is_not_retried(stack, agent):
    desk = Desk(stack, agent)
    desk.trap("quick", "late")
    desk.trap("slower", "raise")

    assert kinds(run := desk.order("tea")) == ["agent_error"], run


@pytest.mark.parametrize("bare", [True, False])
def test_of_many_steps_that_ask_at_once_the_one_that_is_answered_goes_on(stack, bare):
    desk = Desk(stack, "reviews")
    assert kinds(run := desk.order("tea", bare=bare)) == ["paused"], run
    asked = desk.questions()
    assert len(asked) == 10

    desk.wake("/approve", True, interrupt_id=asked.pop("9?"))

    assert desk.questions() == asked
    assert sorted(desk.steps()) == [*(f"draft{n}" for n in range(10)), "pay9"]


def test_a_step_that_swallows_a_hand_off_is_not_saved(stack):
    desk = Desk(stack, "hides")
    desk.trap("n0", "late")

    assert kinds(run := desk.order("tea")) == ["handoff", "finished"], run

    assert desk.read()["values"] == ["n0 of tea", "n1 of tea"]
    assert desk.steps() == ["n0", "n1"]


def test_a_hand_off_gives_up_a_lock_that_other_steps_wait_for_and_begins_no_more(stack):
    desk = Desk(stack, "queues")
    desk.trap("n0", "late")
    desk.trap("n1", "kill")  # after the hand-off, unless a further step begins before it

    assert kinds(run := desk.order("tea")) == ["handoff", "crash", "finished"], run

    assert desk.steps() == ["n0", "n1", "n1", "n2"]


@pytest.mark.parametrize("asks", [True, False])
def test_tasks_cannot_share_the_name_of_a_step_or_a_question(stack, asks):
    error = Desk(stack, "clashes").order("", asks=asks)["error"]
    assert "give each its own name" in str(error)


@pytest.mark.parametrize("pool", [True, False])
def test_work_on_another_thread_belongs_to_the_step_that_gave_it(stack, pool):
    desk = Desk(stack, "delegates")
    desk.order("tea", pool=pool)

    desk.approve(True)
    desk.approve(False)

    assert desk.approve(True) == ["pay0 of tea", False, "pay2 of tea"]
    assert len(set(desk.keys())) == len(set(desk.steps())) == 5


@pytest.mark.parametrize(
    "how", ["on_a_thread", "on_the_loop", "with_a_timeout", "before_a_sync_step"]
)
def test_a_hand_off_leaves_open_what_a_running_step_uses(stack, how):
    desk = Desk(stack, "shares")
    desk.trap("quick", "late")

    assert kinds(run := desk.order("tea", how=how)) == ["handoff", "finished"], run


def test_a_stop_takes_effect_from_a_task_that_nobody_awaits(stack):
    desk = Desk(stack, "has_workers")
    desk.trap("n0", "late")

    assert kinds(run := desk.order("tea")) == ["handoff", "paused"], run

    assert desk.approve(True) == "done"
    assert desk.steps() == ["n0"]


def test_a_step_can_be_timed_out(stack):
    assert kinds(Desk(stack, "hurries").order("")) == ["finished"]
