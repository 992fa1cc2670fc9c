"""Waiting for a sandbox, and the line of background runs."""

from datetime import timedelta
from functools import partial

import pytest

from agentvisor.approvals.events import skip_time
from agentvisor.threads.directory import Threads
from tests.api.client import Thread, body_of, kinds, refusal
from tests.support import wait_for

EMPTY = {"log": []}


def holding(rig, **fields):
    """A thread whose run keeps its sandbox until its gate is opened."""
    thread = rig.thread()
    run = thread.start("gated", EMPTY, **fields)
    thread.await_effect("waiting")
    return thread, run


def batch_of(rig, size, **options):
    return rig.http.post(
        "/runs/batch", json=[{"assistant_id": "line", "input": EMPTY}] * size, **options
    )


def test_a_run_that_waits_for_a_sandbox_spends_nothing_and_keeps_its_place(rig):
    holders = [holding(rig) for _ in range(2)]
    strict = {"heartbeat_timeout": 1, "run_restart.max_attempts": 0, "run_restart.max_elapsed": 0}
    early, late = rig.thread(), rig.thread()
    with rig.settings({f"temporal.{name}": value for name, value in strict.items()}):
        run = early.start("line", EMPTY)
    wait_for(lambda: rig.events[early.id])
    later = late.start("line", EMPTY)
    wait_for(lambda: len(rig.events[early.id]) >= 3, what="its heartbeat to time out three times")

    holders[0][0].open_gate()
    run, later = early.join(run), late.join(later)
    holders[1][0].open_gate()

    assert (kinds(run), early.effects()) == (["finished"], ["one", "two"])
    assert run["attempts"][0]["started_at"] < later["attempts"][0]["started_at"]


def test_an_event_that_is_lost_is_sent_again_as_the_same_attempt(rig):
    thread = rig.thread()
    rig.diversions[thread.id] = lambda _: None
    with rig.settings({"temporal.heartbeat_timeout": 2}):
        assert kinds(thread.run("line", EMPTY)) == ["finished"]
    assert len(rig.events[thread.id]) >= 2


def test_background_runs_go_one_at_a_time_and_leave_a_sandbox_for_chat(rig):
    holder, _ = holding(rig, background=True)
    runs = body_of(batch_of(rig, 3))
    wait_for(lambda: rig.services.background.waiting() == 3)

    assert rig.thread().run("line", EMPTY)["status"] == "success"
    threads = [Thread(rig.http, run["thread_id"]) for run in runs]
    assert [thread.read("/runs")[0]["phase"] for thread in threads] == ["queued"] * 3
    with rig.settings({"background.max_waiting": 4}):
        refused = batch_of(rig, 2)
    assert "3 background runs are waiting" in refusal(refused, 429)
    assert refused.headers["Retry-After"]

    body_of(threads[0].post(f"/runs/{runs[0]['run_id']}/cancel", params={"wait": True}))
    wait_for(lambda: rig.services.background.waiting() == 2, what="it to give up its place")
    holder.open_gate()
    ended = [thread.join(run) for thread, run in zip(threads, runs, strict=True)]
    assert [run["status"] for run in ended] == ["interrupted", "success", "success"]
    first, second = sorted(
        (a["started_at"], a["ended_at"]) for run in ended for a in run["attempts"]
    )
    assert first[1] <= second[0]


def test_a_batch_that_is_sent_again_under_its_key_starts_nothing(rig):
    holder, _ = holding(rig, background=True)
    send = partial(batch_of, rig, 3, headers={"Idempotency-Key": "tonight"})
    with rig.settings({"background.max_waiting": 3}):
        sent = [body_of(send())]
        wait_for(lambda: rig.services.background.waiting() == 3)
        sent.append(body_of(send()))
    holder.open_gate()

    assert len({(run["thread_id"], run["run_id"]) for runs in sent for run in runs}) == 3
    for run in sent[0]:
        assert Thread(rig.http, run["thread_id"]).join(run)["status"] == "success"


def test_a_deleted_thread_gives_back_its_turn_without_waiting_for_the_roll_call(rig, monkeypatch):
    monkeypatch.setattr("agentvisor.workflow.background._ROLL_CALL", timedelta(hours=1))
    holder, _ = holding(rig, background=True)
    run = (waiter := rig.thread()).start("line", EMPTY, background=True)
    wait_for(lambda: rig.services.background.waiting() == 1)

    rig.http.delete(f"/threads/{holder.id}").raise_for_status()
    holder.open_gate()
    assert waiter.join(run)["status"] == "success"


def test_a_run_that_waits_in_line_does_not_hold_up_chat_on_its_thread(rig):
    holder, held = holding(rig, background=True)
    (thread := rig.thread()).start("line", EMPTY, background=True)
    wait_for(lambda: rig.services.background.waiting() == 1)

    assert thread.run("line", EMPTY)["status"] == "success"
    assert (thread.effects(), rig.services.background.waiting()) == (["one", "two"] * 2, 0)
    holder.open_gate()
    holder.join(held)


def test_a_run_outlives_the_line_that_it_waited_in(rig, monkeypatch):
    monkeypatch.setattr("agentvisor.workflow.thread._LINE_UP_AGAIN", timedelta(seconds=1))
    holder, held = holding(rig, background=True)
    run = (waiter := rig.thread()).start("line", EMPTY, background=True)
    wait_for(lambda: rig.services.background.waiting() == 1)

    line = f"{rig.services.settings.temporal.task_queue}:background"
    rig.services.temporal.call(lambda client: client.get_workflow_handle(line).terminate())
    assert waiter.join(run)["status"] == "success"
    holder.open_gate()
    holder.join(held)


def test_a_background_run_that_slept_waits_in_line_again(rig):
    sleeper = rig.thread()
    sleeper.run("sleepy", EMPTY, background=True)
    holder, _ = holding(rig, background=True)

    skip_time(Threads(rig.services).get(sleeper.id), 86_400)
    wait_for(lambda: rig.services.background.waiting() == 1)
    holder.open_gate()
    wait_for(lambda: sleeper.read()["status"] == "idle")


@pytest.mark.slow
def test_the_line_keeps_its_order_and_its_limit_as_its_history_is_renewed(rig, monkeypatch):
    monkeypatch.setattr("agentvisor.workflow.background._LONGEST_HISTORY", 20)
    runs = body_of(batch_of(rig, 20))

    ended = [Thread(rig.http, run["thread_id"]).join(run)["attempts"][0] for run in runs]
    moments = [
        at for each in sorted((a["started_at"], a["ended_at"]) for a in ended) for at in each
    ]
    assert moments == sorted(moments)
