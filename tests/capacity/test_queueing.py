"""Waiting for a sandbox, and the line of background runs."""

import pytest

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
    holder.open_gate()
    ended = [thread.join(run) for thread, run in zip(threads, runs, strict=True)]
    assert [run["status"] for run in ended] == ["interrupted", "success", "success"]
    first, second = sorted(
        (a["started_at"], a["ended_at"]) for run in ended for a in run["attempts"]
    )
    assert first[1] <= second[0]


def test_a_batch_that_is_sent_again_under_its_key_starts_nothing(rig):
    sent = [body_of(batch_of(rig, 3, headers={"Idempotency-Key": "tonight"})) for _ in range(2)]

    assert len({(run["thread_id"], run["run_id"]) for runs in sent for run in runs}) == 3
    for run in sent[0]:
        assert Thread(rig.http, run["thread_id"]).join(run)["status"] == "success"


@pytest.mark.slow
def test_the_line_keeps_its_order_and_its_limit_as_its_history_is_renewed(rig, monkeypatch):
    monkeypatch.setattr("agentvisor.workflow.background._LONGEST_HISTORY", 20)
    runs = body_of(batch_of(rig, 20))

    ended = [Thread(rig.http, run["thread_id"]).join(run)["attempts"][0] for run in runs]
    moments = [
        at for each in sorted((a["started_at"], a["ended_at"]) for a in ended) for at in each
    ]
    assert moments == sorted(moments)
