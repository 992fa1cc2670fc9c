"""Settling, cancelling and queueing, on a real Temporal server."""

from datetime import UTC, datetime

import pytest

from agentvisor.hosting import marks
from agentvisor.model.attempts import Kind, Pulse, Report
from agentvisor.model.classify import Evidence
from agentvisor.model.errors import ConflictError, NotFoundError
from agentvisor.model.threads import MAX_QUEUED_RUNS
from agentvisor.runs.read import cancel_run, list_runs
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


def shown(plane):
    return [entry.key[1] for entry in plane.threads.get("t").open_log().view().history()]


def test_the_memo_mirrors_the_pointer_and_the_status(plane):
    run = plane.start()
    delivery = plane.delivery().begin().save("1")
    assert (plane.summary().status, plane.read(run).status) == ("busy", "running")
    delivery.end(Kind.PAUSED)
    assert plane.join(run).status == "success"
    summary = plane.summary()
    assert (summary.status, summary.pointer.position, summary.pointer.head) == (
        "interrupted",
        3,
        "1",
    )
    assert len(summary.pointer.model_dump_json()) < 1024


def test_a_silent_guest_is_fenced_and_its_fold_is_kept(configure):
    with configure(temporal_heartbeat_timeout=1).working() as plane:
        run = plane.start()
        silent = plane.delivery().begin().save("1")
        silent.log.fold()
        pulse(silent)
        plane.delivery().begin().save("2").end()
        with pytest.raises(ConflictError):
            silent.save("late")
        assert kinds(plane.join(run)) == ["infrastructure", "finished"]
        assert plane.summary().pointer.layout == silent.log.layout
        assert shown(plane) == ["2", "1"]


def test_a_guest_whose_stream_is_fenced_can_save_no_step(plane, monkeypatch):
    run, zombie = plane.start(stream_modes=["updates"]), plane.delivery().begin()
    fence, refusals = EventLog.fence, []

    def fence_and_save(log, attempt):
        fence(log, attempt)
        try:
            zombie.save("untold")
        except ConflictError as refusal:
            refusals.append(refusal)

    monkeypatch.setattr(EventLog, "fence", fence_and_save)
    zombie.token.fail(Evidence(lambda_error="Runtime.ExitError"))
    plane.delivery().begin().end()
    plane.join(run)
    assert refusals


@pytest.mark.parametrize("kind", [Kind.AGENT_ERROR, Kind.PAUSED])
def test_an_ending_whose_report_was_lost_is_not_taken_for_a_crash(plane, kind):
    run, delivery = plane.start(), plane.delivery()
    delivery.begin().end(kind, report=False)
    delivery.token.fail(Evidence(lambda_error="Runtime.ExitError"))
    assert kinds(plane.join(run)) == [kind]


def test_settling_commits_an_ending_that_the_supervisor_could_only_report(plane):
    run, delivery = plane.start(), plane.delivery().begin()
    delivery.token.complete(Report(ending=marks.ending_of(Evidence(reported=Kind.AGENT_ERROR))))
    assert kinds(plane.join(run)) == ["agent_error"]
    assert not plane.threads.get("t").open_log().snapshot.attempt.is_open


def test_a_failed_dispatch_is_sent_again_and_cannot_begin_late(configure, monkeypatch):
    with configure(temporal_run_restart_max_attempts=0).working() as plane:

        def throttle(event):
            monkeypatch.undo()
            plane.events.put(event)  # it was queued all the same
            raise InvokeError("TooManyRequestsException", "slow down")

        monkeypatch.setattr(plane, "send_to_guest", throttle)
        run, late, resent = plane.start(), plane.delivery(), plane.delivery()
        assert not marks.begin(late.log, late.ticket)
        resent.begin().end()
        run = plane.join(run)
        assert kinds(run) == ["not_started", "finished"]
        assert "TooManyRequestsException" in run.attempts[0].reason


def test_cancelling_keeps_what_was_saved(plane):
    run, delivery = plane.start(), plane.delivery().begin().save("1")
    cancel_run(run)
    obey_cancel(delivery)
    assert (plane.join(run).status, plane.summary().status) == ("interrupted", "interrupted")
    assert shown(plane) == ["1"]


def test_a_guest_that_ignores_a_cancel_is_cut(plane, monkeypatch):
    monkeypatch.setattr("agentvisor.workflow.thread._CANCEL_PATIENCE", 0.1)
    run, delivery = plane.start(), plane.delivery().begin()
    cancel_run(run)
    assert kinds(plane.join(run)) == ["cancelled"]
    with pytest.raises(ConflictError):
        delivery.save("late")


def test_cancelling_ends_a_wait_for_a_restart(configure):
    with configure(
        temporal_run_restart_initial_interval=300, temporal_run_restart_max_interval=300
    ).working() as plane:
        run = plane.start()
        plane.delivery().begin().end(Kind.CRASH)
        wait_for(lambda: plane.read(run).attempts)
        cancel_run(run)
        run = plane.join(run)
        assert (run.status, kinds(run)) == ("interrupted", ["crash"])


def test_queued_runs_go_in_order_and_a_cancelled_one_is_passed_over(plane):
    first, second, third = (plane.start() for _ in range(3))
    assert plane.read(second).status == "pending"
    cancel_run(second)
    assert plane.read(second).status == "interrupted"
    for expected in first, third:
        delivery = plane.delivery()
        assert delivery.ticket.run_id == expected.id
        delivery.begin().end()
    plane.join(third)
    listed = [(run.id, run.status) for run in list_runs(first.thread.again(), 10)]
    assert listed == [(third.id, "success"), (second.id, "interrupted"), (first.id, "success")]


def test_a_refused_run_leaves_nothing(plane):
    for _ in range(1 + MAX_QUEUED_RUNS):
        run = plane.start()
    stored = list(run.thread.store.list())
    with pytest.raises(ConflictError, match=f"queue is full: it holds {MAX_QUEUED_RUNS}"):
        plane.start()
    with pytest.raises(ConflictError, match="busy"):
        plane.start(strategy="reject")
    assert list(run.thread.store.list()) == stored
    assert len(plane.summary().model_dump_json()) < 2048


@pytest.mark.parametrize(
    ("strategy", "kept"), [("interrupt", ["3", "2", "1"]), ("rollback", ["3", "1"])]
)
def test_a_second_run_displaces_the_first(plane, strategy, kept):
    plane.start()
    plane.delivery().begin().save("1").end()
    first, delivery = plane.start(), plane.delivery().begin().save("2")
    second = plane.start(strategy=strategy)
    obey_cancel(delivery)
    plane.delivery().begin().save("3").end()
    assert plane.join(second).status == "success"
    assert shown(plane) == kept
    if strategy == "rollback":
        with pytest.raises(NotFoundError):
            plane.read(first)
    else:
        assert plane.read(first).status == "interrupted"


def test_only_the_latest_runs_are_shown(configure):
    with configure(temporal_max_run_history=2).working() as plane:
        runs = [plane.start() for _ in range(3)]
        for _ in runs:
            plane.delivery().begin().end()
        thread = plane.join(runs[2]).thread
        assert [run.id for run in list_runs(thread, 10)] == [runs[2].id, runs[1].id]
        with pytest.raises(NotFoundError):
            plane.read(runs[0])
