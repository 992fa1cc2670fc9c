"""Settling, cancelling and queueing, on a real Temporal server."""

from datetime import UTC, datetime

import pytest

from agentvisor.hosting import marks
from agentvisor.model.attempts import Kind, Pulse, Report
from agentvisor.model.classify import Evidence
from agentvisor.model.errors import ConflictError, NotFoundError
from agentvisor.model.threads import MAX_QUEUED_RUNS
from agentvisor.runs.cancel import cancel_run
from agentvisor.runs.read import list_runs
from agentvisor.storage.events import EventLog
from agentvisor.temporal.invoker import InvokeError
from agentvisor.temporal.tokens import Reply
from tests.support import wait_for
from tests.support.workflow_harness import kinds


def pulse(delivery):
    return delivery.token.heartbeat(
        Pulse(at=datetime.now(UTC), proposal=delivery.pointers.proposal)
    )


def obey_cancel(delivery):
    wait_for(lambda: pulse(delivery) is Reply.CANCELLED)
    delivery.end(Kind.CANCELLED)


def shown(harness):
    return [entry.key[1] for entry in harness.threads.get("t").open_log().view().history()]


def test_the_memo_mirrors_the_pointer_and_the_status(harness):
    run = harness.start()
    delivery = harness.delivery().begin().save("1")
    assert (harness.summary().status, harness.read(run).status) == ("busy", "running")
    delivery.end(Kind.PAUSED)
    assert harness.join(run).status == "success"
    summary = harness.summary()
    assert (summary.status, summary.pointer.position, summary.pointer.head) == (
        "interrupted",
        3,
        "1",
    )
    assert len(summary.pointer.model_dump_json()) < 1024


def test_a_silent_guest_is_fenced_and_its_fold_is_kept(configure):
    with configure(temporal_heartbeat_timeout=1).working() as harness:
        run = harness.start()
        silent = harness.delivery().begin().save("1")
        silent.log.fold()
        pulse(silent)
        harness.delivery().begin().save("2").end()
        with pytest.raises(ConflictError):
            silent.save("late")
        assert kinds(harness.join(run)) == ["infrastructure", "finished"]
        assert harness.summary().pointer.layout == silent.log.layout
        assert shown(harness) == ["2", "1"]


def test_a_guest_whose_stream_is_fenced_can_save_no_step(harness, monkeypatch):
    run, zombie = harness.start(stream_modes=["updates"]), harness.delivery().begin()
    fence, refusals = EventLog.fence, []

    def fence_and_save(log, attempt):
        fence(log, attempt)
        try:
            zombie.save("untold")
        except ConflictError as refusal:
            refusals.append(refusal)

    monkeypatch.setattr(EventLog, "fence", fence_and_save)
    zombie.token.fail(Evidence(lambda_error="Runtime.ExitError"))
    harness.delivery().begin().end()
    harness.join(run)
    assert refusals


@pytest.mark.parametrize("kind", [Kind.AGENT_ERROR, Kind.PAUSED])
def test_an_ending_whose_report_was_lost_is_not_taken_for_a_crash(harness, kind):
    run, delivery = harness.start(), harness.delivery()
    delivery.begin().end(kind, report=False)
    delivery.token.fail(Evidence(lambda_error="Runtime.ExitError"))
    assert kinds(harness.join(run)) == [kind]


def test_settling_commits_an_ending_that_the_supervisor_could_only_report(harness):
    run, delivery = harness.start(), harness.delivery().begin()
    delivery.token.complete(Report(ending=marks.ending_of(Evidence(reported=Kind.AGENT_ERROR))))
    assert kinds(harness.join(run)) == ["agent_error"]
    assert not harness.threads.get("t").open_log().snapshot.attempt.is_open


def test_a_failed_dispatch_is_sent_again_and_cannot_begin_late(configure, monkeypatch):
    with configure(temporal_run_restart_max_attempts=0).working() as harness:

        def throttle(event):
            monkeypatch.undo()
            harness.events.put(event)  # it was queued all the same
            raise InvokeError("TooManyRequestsException", "slow down")

        monkeypatch.setattr(harness, "send_to_guest", throttle)
        run, late, resent = harness.start(), harness.delivery(), harness.delivery()
        assert not marks.begin(late.log, late.ticket)
        resent.begin().end()
        run = harness.join(run)
        assert kinds(run) == ["not_started", "finished"]
        assert "TooManyRequestsException" in run.attempts[0].reason


def test_cancelling_keeps_what_was_saved(harness):
    run, delivery = harness.start(), harness.delivery().begin().save("1")
    cancel_run(run)
    obey_cancel(delivery)
    assert (harness.join(run).status, harness.summary().status) == ("interrupted", "interrupted")
    assert shown(harness) == ["1"]


def test_a_guest_that_ignores_a_cancel_is_cut(harness, monkeypatch):
    monkeypatch.setattr("agentvisor.workflow.thread._CANCEL_PATIENCE", 0.1)
    run, delivery = harness.start(), harness.delivery().begin()
    cancel_run(run)
    assert kinds(harness.join(run)) == ["cancelled"]
    with pytest.raises(ConflictError):
        delivery.save("late")


def test_cancelling_ends_a_wait_for_a_restart(configure):
    with configure(
        temporal_run_restart_initial_interval=300, temporal_run_restart_max_interval=300
    ).working() as harness:
        run = harness.start()
        harness.delivery().begin().end(Kind.CRASH)
        wait_for(lambda: harness.read(run).attempts)
        cancel_run(run)
        run = harness.join(run)
        assert (run.status, kinds(run)) == ("interrupted", ["crash"])


def test_queued_runs_go_in_order_and_a_cancelled_one_is_passed_over(harness):
    first, second, third = (harness.start() for _ in range(3))
    assert harness.read(second).status == "pending"
    cancel_run(second)
    assert harness.read(second).status == "interrupted"
    for expected in first, third:
        delivery = harness.delivery()
        assert delivery.ticket.run_id == expected.id
        delivery.begin().end()
    harness.join(third)
    listed = [(run.id, run.status) for run in list_runs(first.thread.again(), 10)]
    assert listed == [(third.id, "success"), (second.id, "interrupted"), (first.id, "success")]


def test_a_refused_run_leaves_nothing(harness):
    for _ in range(1 + MAX_QUEUED_RUNS):
        run = harness.start()
    stored = list(run.thread.store.list())
    with pytest.raises(ConflictError, match=f"queue is full: it holds {MAX_QUEUED_RUNS}"):
        harness.start()
    with pytest.raises(ConflictError, match="busy"):
        harness.start(strategy="reject")
    assert list(run.thread.store.list()) == stored
    assert len(harness.summary().model_dump_json()) < 2048


@pytest.mark.parametrize(
    ("strategy", "kept"), [("interrupt", ["3", "2", "1"]), ("rollback", ["3", "1"])]
)
def test_a_second_run_displaces_the_first(harness, strategy, kept):
    harness.start()
    harness.delivery().begin().save("1").end()
    first, delivery = harness.start(), harness.delivery().begin().save("2")
    second = harness.start(strategy=strategy)
    obey_cancel(delivery)
    harness.delivery().begin().save("3").end()
    assert harness.join(second).status == "success"
    assert shown(harness) == kept
    if strategy == "rollback":
        with pytest.raises(NotFoundError):
            harness.read(first)
    else:
        assert harness.read(first).status == "interrupted"


def test_only_the_latest_runs_are_shown(configure):
    with configure(temporal_max_run_history=2).working() as harness:
        runs = [harness.start() for _ in range(3)]
        for _ in runs:
            harness.delivery().begin().end()
        thread = harness.join(runs[2]).thread
        assert [run.id for run in list_runs(thread, 10)] == [runs[2].id, runs[1].id]
        with pytest.raises(NotFoundError):
            harness.read(runs[0])
