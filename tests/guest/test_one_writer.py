"""Fencing, cancelling, and a second run on a busy thread."""

import psutil
import pytest

from agentvisor.model.errors import ConflictError
from agentvisor.model.threads import MAX_QUEUED_RUNS
from agentvisor.storage import keys
from tests.api.client import kinds, refusal
from tests.support import is_alive, wait_for

pytestmark = pytest.mark.slow

FIRST, SECOND = {"log": ["first"]}, {"log": ["second"]}
THROUGH = ["first", "one", "through", "two"]


def start_gated(thread, input=FIRST):
    run = thread.start("gated", input)
    return run, psutil.Process(thread.await_effect("waiting")["pid"])


def await_invocations(rig, thread):
    wait_for(lambda: len(rig.results[thread.id]) >= len(rig.events[thread.id]), what="the guests")


def test_a_guest_whose_heartbeats_stop_is_replaced_and_changes_nothing_when_it_thaws(rig, thread):
    with rig.settings({"temporal.heartbeat_timeout": 5}):
        run, agent = start_gated(thread)
    supervisor = agent.parent().parent()
    supervisor.suspend()
    agent.suspend()
    thread.open_gate()
    run = thread.join(run)
    before = thread.objects()

    agent.resume()  # first, or its supervisor would kill it before it could try to save
    wait_for(lambda: not is_alive(agent), what="the fenced agent to give up")
    supervisor.resume()
    await_invocations(rig, thread)

    lost, last = [a for a in run["attempts"] if a["kind"] != "not_started"]
    assert (lost["kind"], last["kind"]) == ("infrastructure", "finished")
    assert "heartbeats" in lost["reason"]
    assert thread.objects() == before
    assert (thread.log(), thread.effects().count("two")) == (THROUGH, 1)


@pytest.mark.parametrize(("commit", "kind"), [(1, "not_started"), (2, "crash"), (4, "crash")])
def test_a_put_that_was_frozen_on_its_way_is_refused(rig, thread, commit, kind):
    thread.arm("freeze", "before", commit)
    run = thread.start("line", FIRST)
    victims = [psutil.Process(pid) for pid in wait_for(thread.victims)]
    wait_for(lambda: all(victim.status() == psutil.STATUS_STOPPED for victim in victims))
    rig.give_up_on(rig.events[thread.id][0], "Runtime.OutOfMemory")
    run = thread.join(run)
    before = thread.objects()

    for victim in reversed(victims):
        victim.resume()
    await_invocations(rig, thread)

    assert kinds(run) == [kind, "finished"]
    late_note = {keys.STATUS_VIEW: None}  # a cache, which names its attempt and is not believed
    assert thread.objects() | late_note == before | late_note
    assert thread.log() == ["first", "one", "two"]


def test_a_duplicate_delivery_does_nothing_during_the_attempt_or_after_it(rig, thread):
    run, _ = start_gated(thread)
    [event] = rig.events[thread.id]
    assert rig.deliver(event) is None
    thread.open_gate()
    assert kinds(thread.join(run)) == ["finished"]
    before = thread.objects()

    assert rig.deliver(event) is None
    assert thread.objects() == before
    assert thread.effects() == ["one", "waiting", "two"]


def test_of_deliveries_that_race_one_runs(rig, thread):
    send = rig.services.functions.send_to_guest
    rig.diversions[thread.id] = lambda event: [send(event) for _ in range(3)]
    assert kinds(thread.run("line", FIRST)) == ["finished"]
    wait_for(lambda: len(rig.results[thread.id]) == 3)

    assert [result["kind"] for result in rig.results[thread.id]].count("finished") == 1
    assert thread.effects() == ["one", "two"]


def test_a_delivery_that_comes_after_it_was_given_up_does_nothing(rig, thread):
    rig.diversions[thread.id] = lambda event: rig.give_up_on(event, condition="EventAgeExceeded")
    with rig.settings({"temporal.heartbeat_timeout": 8}):  # after which it is sent again
        run, _ = start_gated(thread)

    assert rig.deliver(rig.events[thread.id][0]) is None
    thread.open_gate()
    assert kinds(thread.join(run)) == ["finished"]
    assert thread.effects() == ["one", "waiting", "two"]


def test_an_outside_writer_is_refused_while_an_attempt_is_open(thread):
    run, _ = start_gated(thread)
    with pytest.raises(ConflictError, match=run["run_id"]):
        thread.commit_from_outside()
    thread.open_gate()
    assert kinds(thread.join(run)) == ["finished"]


def cancel(thread, run, action="interrupt"):
    response = thread.post(f"/runs/{run['run_id']}/cancel", params={"action": action})
    assert response.status_code == 202, response.text
    wait_for(lambda: thread.summary().active_run != run["run_id"], what="the cancel")


def test_cancelling_stops_the_agent_and_keeps_its_steps(thread):
    run, agent = start_gated(thread)
    cancel(thread, run)
    run = thread.join(run)

    assert (run["status"], kinds(run)) == ("interrupted", ["cancelled"])
    wait_for(lambda: not is_alive(agent), what="the agent to die")
    assert thread.log() == ["first", "one"]
    thread.open_gate()
    assert kinds(thread.wake("/resume")) == ["finished"]
    assert (thread.log(), thread.effects().count("one")) == (THROUGH, 1)


def test_enqueue_waits_its_turn_in_a_bounded_queue_and_reject_does_not(thread):
    first, _ = start_gated(thread)
    second = thread.start("line", SECOND)
    for _ in range(MAX_QUEUED_RUNS):
        thread.start("line", SECOND, after_seconds=3600)
    body = {"assistant_id": "line", "input": SECOND}

    assert "full" in refusal(thread.post("/runs", body | {"after_seconds": 3600}), 409)
    assert "busy" in refusal(thread.post("/runs", body | {"multitask_strategy": "reject"}), 409)
    assert second["status"] == "pending"
    thread.open_gate()
    assert [kinds(thread.join(run)) for run in (first, second)] == [["finished"]] * 2
    assert thread.log() == [*THROUGH, "second", "one", "two"]


def test_interrupt_builds_on_what_the_first_run_had_saved(thread):
    first, _ = start_gated(thread)
    second = thread.run("line", SECOND, multitask_strategy="interrupt")

    assert (kinds(thread.join(first)), kinds(second)) == (["cancelled"], ["finished"])
    assert thread.log() == ["first", "one", "second", "one", "two"]


@pytest.mark.parametrize("earlier", [[], ["earlier", "one", "two"]], ids=["new", "used"])
def test_rollback_builds_on_what_was_there_before_the_first_run(thread, earlier):
    if earlier:
        thread.run("line", {"log": ["earlier"]})
    first, _ = start_gated(thread)
    thread.run("line", SECOND, multitask_strategy="rollback")

    assert thread.log() == [*earlier, "second", "one", "two"]
    assert thread.get(f"/runs/{first['run_id']}").status_code == 404
    assert "first" not in str(thread.read("/history", limit=100))


def new_input(thread):
    thread.run("ask_then_wait", FIRST)
    return "/runs", {"assistant_id": "gated", "input": SECOND}


def branch(thread):
    thread.run("gated", FIRST, interrupt_before=["wait"])
    [early] = [state for state in thread.read("/history") if state["next"] == ["one"]]
    return "/runs", {"assistant_id": "gated", "checkpoint_id": early["checkpoint_id"]}


def carry_on(thread):
    thread.run("gated", FIRST, interrupt_before=["one"])
    return "/resume", None


def update(thread):
    thread.run("gated", FIRST, interrupt_before=["wait"])
    return "/runs", {"assistant_id": "gated", "command": {"update": SECOND}}


@pytest.mark.parametrize("prepare", [new_input, branch, carry_on, update])
def test_rolling_back_restores_the_thread_exactly(thread, prepare):
    def shown():
        now, state = thread.read(), thread.read("/state")
        return (
            now["status"],
            state["values"],
            state["next"],
            state["tasks"],
            thread.read("/history"),
        )

    route, body = prepare(thread)
    before = shown()
    run = thread.post(route, body).json()
    thread.await_effect("waiting")
    cancel(thread, run, "rollback")

    assert shown() == before


def test_only_the_latest_runs_are_shown_and_the_state_is_whole(rig, thread):
    with rig.settings({"temporal.max_run_history": 2}):
        oldest, *kept = [thread.run("line", {"log": []})["run_id"] for _ in range(3)]

        assert [run["run_id"] for run in thread.read("/runs")] == kept[::-1]
        assert oldest in refusal(thread.get(f"/runs/{oldest}"), 404)
    with rig.settings({"temporal.max_run_history": 0}):
        assert len(thread.read("/runs")) == 3
    assert thread.log() == ["one", "two"] * 3
