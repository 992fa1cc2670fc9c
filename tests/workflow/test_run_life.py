"""What the workflow decides about a run between its arrival and its end."""

import pytest

from agentvisor.maintenance.garbage import Marks, collect
from agentvisor.maintenance.integrity.verify import damage_in
from agentvisor.model.attempts import Ending, Kind
from agentvisor.model.classify import Evidence
from agentvisor.model.errors import (
    ConflictError,
    DamageError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    UnavailableError,
)
from agentvisor.runs.cancel import cancel_run, delete_run
from agentvisor.runs.read import last_spec, unsuccessful_run
from agentvisor.storage import documents, keys
from agentvisor.storage.log.segment import segment_key
from agentvisor.storage.run_documents import read_failure
from agentvisor.threads.edits import keep_latest
from agentvisor.workflow.amendments import Condemn
from tests.support import wait_for
from tests.support.workflow_harness import kinds
from tests.workflow.lives import obey_cancel


def pause(harness, **spec):
    run = harness.start(**spec)
    harness.delivery().begin().save("1").end(Kind.PAUSED)
    return harness.join(run)


def history_length(harness):
    described = harness.services.temporal.call(lambda client: harness.handle(client).describe())
    return described.history_length


def test_a_queued_run_passes_no_breakpoint_without_the_scope(harness):
    first, delivery = harness.start(input={}), harness.delivery().begin().save("1")
    passing = harness.start(lacks_scope="approve")
    delivery.end(Kind.PAUSED)
    passing = harness.join(passing)
    assert (passing.status, passing.attempts) == ("error", ())
    assert "the scope approve" in read_failure(passing.thread.store, passing.record).message
    summary = harness.summary()
    assert (summary.status, summary.last_run, summary.attempt_count) == ("interrupted", first.id, 1)
    with pytest.raises(ForbiddenError):
        harness.start(lacks_scope="approve")
    assert not any(passing.id in line for line in damage_in(passing.thread))


def test_a_delayed_answer_whose_question_has_gone_is_refused(harness):
    pause(harness)
    late = harness.answer(after_seconds=2)
    run = harness.start()
    harness.delivery().begin().save("2").end(Kind.PAUSED)
    harness.join(run)
    late = harness.join(late)
    assert (late.status, late.attempts, harness.summary().status) == ("error", (), "interrupted")


@pytest.mark.parametrize("how", ["scheduled", "queued", "dispatched"])
def test_a_run_that_never_began_leaves_the_agent_as_it_was(harness, how):
    first, delivery = harness.start(), harness.delivery().begin().save("1")
    other = harness.start(agent="b", after_seconds=300 * (how == "scheduled"))
    if how != "dispatched":
        cancel_run(other)
    delivery.end(Kind.PAUSED)
    if how == "dispatched":
        unbegun = harness.delivery()
        cancel_run(other)
        unbegun.token.fail(Evidence(lambda_error="TooManyRequestsException"))
    wait_for(lambda: not harness.summary().unended_runs)
    summary = harness.summary()
    assert (summary.agent, summary.last_run, summary.status) == ("a", first.id, "interrupted")


def test_a_repeat_that_is_accepted_during_a_sweep_keeps_its_request(harness, monkeypatch):
    thread, repeats = harness.start().thread, []
    with monkeypatch.context() as patch:
        patch.setattr("agentvisor.workflow.state.MAX_QUEUED_RUNS", 0)
        with pytest.raises(ConflictError, match="queue is full"):
            harness.start(key="k", input={"n": 1})
    collect(thread)
    marked = documents.require(thread.store, keys.MARKS, Marks).since
    documents.write(thread.store, keys.MARKS, Marks(since=dict.fromkeys(marked, 0)))
    delete = type(thread.store).delete

    def repeat_and_delete(store, doomed):
        repeats.append(harness.start(key="k", input={"n": 1}))
        delete(store, doomed)

    with monkeypatch.context() as patch:
        patch.setattr(type(thread.store), "delete", repeat_and_delete)
        collect(thread)
    run = repeats[0]
    assert thread.store.get(keys.run_request(run.id)) is None
    assert harness.read(run).request.spec.input == {"n": 1}
    assert harness.start(key="k", input={"n": 1}).id == run.id


def test_an_attempt_that_damage_left_open_is_ended_once_the_log_is_whole(harness):
    run, zombie = harness.start(), harness.delivery().begin().save("1").save("2")
    store, key = run.thread.store, segment_key(2)
    whole = store.get(key)
    store.put(key, b"damaged")
    zombie.token.fail(Evidence(lambda_error="Runtime.ExitError"))
    run = harness.join(run)
    assert kinds(run) == ["damage"]
    store.put(key, whole)
    assert "attempt 1 is open" in "".join(damage_in(run.thread))
    keep_latest(run.thread)
    assert damage_in(run.thread.again()) == []
    with pytest.raises(ConflictError):
        zombie.save("late")


def test_carrying_on_needs_the_last_runs_request(harness):
    run = pause(harness, config={"configurable": {"account": "A"}})
    run.thread.store.delete([keys.run_request(run.id)])
    with pytest.raises(DamageError, match=f"{run.id}/request is missing"):
        last_spec(run.thread)


@pytest.mark.parametrize("saves", [True, False])
def test_an_ending_says_whether_its_attempt_saved_a_step(harness, saves):
    run, delivery = harness.start(), harness.delivery().begin()
    if saves:
        delivery.save("1")
    delivery.token.fail(Evidence(lambda_error="Runtime.ExitError"))
    ending = harness.delivery().log.snapshot.attempt.ending
    assert Ending.model_validate_json(ending).progressed == saves
    assert kinds(harness.read(run)) == ["crash"]


@pytest.mark.parametrize("by", ["cancel", "a new run"])
def test_rollback_overrides_interrupt(harness, by):
    run, delivery = harness.start(), harness.delivery().begin().save("1")
    cancel_run(run)
    assert harness.read(run).phase == "stopping"
    if by == "cancel":
        cancel_run(run, rollback=True)
    else:
        harness.start(strategy="rollback", after_seconds=300)
    obey_cancel(delivery)
    thread = harness.join(run).thread
    assert list(thread.open_log().view().history()) == []
    with pytest.raises(NotFoundError):
        harness.read(run)


def test_rollback_is_refused_once_the_run_has_ended(harness):
    run, delivery = harness.start(), harness.delivery().begin().save("1")
    cancel_run(run)
    obey_cancel(delivery)
    harness.join(run)
    with pytest.raises(NotFoundError):
        cancel_run(run, rollback=True)


def test_a_deleted_run_is_no_longer_the_threads_failure(harness):
    run = harness.start()
    harness.delivery().begin().end(Kind.AGENT_ERROR)
    run = harness.join(run)
    assert unsuccessful_run(run.thread.again()).id == run.id
    delete_run(run)
    assert unsuccessful_run(run.thread.again()) is None


def test_a_scheduled_run_does_not_hold_its_thread(harness):
    thread = pause(harness).thread
    delayed = harness.start(after_seconds=3600)
    assert (delayed.status, delayed.phase) == ("pending", "scheduled")
    summary = harness.summary()
    assert summary.status == "interrupted"
    with pytest.raises(ConflictError):
        harness.services.workflows.amend(thread.generation, Condemn(idle_since=summary.updated_at))
    answer = harness.answer(strategy="reject")
    harness.delivery().begin().end()
    assert (harness.join(answer).status, harness.read(delayed).status) == ("success", "pending")
    cancel_run(delayed)
    delete_run(harness.read(delayed))


def test_scheduled_runs_join_the_queue_as_they_fall_due(harness):
    holder, delivery = harness.start(), harness.delivery().begin()
    later, sooner = harness.start(after_seconds=2), harness.start(after_seconds=1)
    wait_for(lambda: harness.read(later).phase == "queued")
    delivery.end()
    for expected in sooner, later:
        delivery = harness.delivery()
        assert delivery.ticket.run_id == expected.id
        delivery.begin().end()
    assert harness.join(holder).status == harness.join(later).status == "success"


def test_the_order_of_keys_is_no_part_of_a_call(harness):
    run = harness.start(key="k", input={"a": 1, "b": {"c": 2, "d": 3}})
    assert harness.start(key="k", input={"b": {"d": 3, "c": 2}, "a": 1}).id == run.id
    with pytest.raises(InvalidError):
        harness.start(key="k", input={"a": 2})


def test_a_fingerprint_of_format_version_1_is_still_known(harness):
    run = harness.start(key="k", input={"b": 1, "a": 2})
    stored = run.request.evolve(fingerprint="e6ccbf8a-81bb-46fb-bd9c-1d9886887c46")
    documents.write(run.thread.store, keys.run_request(run.id), stored)
    assert harness.start(key="k", input={"b": 1, "a": 2}).id == run.id


@pytest.mark.parametrize("wait", ["scheduled", "retrying"])
def test_every_wait_allows_a_renewal(configure, monkeypatch, wait):
    monkeypatch.setattr("agentvisor.workflow.thread._BUSY_HISTORY", 60)
    slow = {f"temporal_run_restart_{bound}_interval": 300 for bound in ("initial", "max")}
    with configure(**slow).working() as harness:
        run = harness.start(after_seconds=3600 * (wait == "scheduled"))
        if wait == "retrying":
            harness.delivery().begin().end(Kind.CRASH)
        thread = run.thread
        for number in range(20):
            thread = harness.threads.revise(thread, {"number": number}, None)
            assert history_length(harness) < 80
        assert harness.read(run).phase == wait


def test_changes_during_an_attempt_leave_room_for_a_cancel(harness, monkeypatch):
    monkeypatch.setattr("agentvisor.workflow.thread._FULL_HISTORY", 0)
    run, delivery = harness.start(), harness.delivery().begin()
    with pytest.raises(UnavailableError, match="too many changes"):
        harness.threads.revise(run.thread, {"a": 1}, None)
    cancel_run(run)
    obey_cancel(delivery)
    assert harness.join(run).status == "interrupted"


def test_the_record_keeps_the_attempts_that_the_workflow_lets_go(harness):
    run = harness.start()
    for _ in range(7):
        harness.delivery().begin().end(Kind.HANDOFF)
    harness.delivery().begin().end()
    assert [attempt.number for attempt in harness.join(run).attempts] == list(range(1, 9))
