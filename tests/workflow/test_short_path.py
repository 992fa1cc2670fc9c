"""The update that is answered at a run's end, and the record that a guest stores early."""

import pytest

from agentvisor.model.attempts import Kind
from agentvisor.model.classify import Evidence
from agentvisor.model.errors import ConflictError
from agentvisor.model.runs import RunRecord, RunSpec
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.cancel import cancel_run
from agentvisor.runs.start import start_run
from agentvisor.storage import documents, keys
from agentvisor.threads.agents import Agents
from tests.support.workflow_harness import kinds
from tests.workflow.lives import histories_of, obey_cancel

CRASH = Evidence(lambda_error="Runtime.OutOfMemory")


def stored(run):
    return documents.require(run.thread.store, keys.run_record(run.id), RunRecord)


def news(run):
    return run.news.summary.result(60)


def test_each_clean_run_is_one_activity_and_its_caller_gets_news_across_renewals(harness):
    for _ in range(9):
        run = harness.start(stays=True)
        harness.delivery().begin().record_early().end()
        assert news(run).last_record == stored(run) == harness.join(run).record

    histories = histories_of(harness)
    scheduled = [
        event.activity_task_scheduled_event_attributes.activity_type.name
        for history in histories
        for event in history.events
        if event.HasField("activity_task_scheduled_event_attributes")
    ]
    assert (scheduled, len(histories) > 1) == (["dispatch"] * 9, True)


def test_a_caller_goes_on_waiting_through_a_restart(harness):
    run = harness.start(stays=True)
    harness.delivery().begin().token.fail(CRASH)
    assert news(run).active_run == run.id
    harness.delivery().begin().record_early().end()

    assert kinds(harness.join(run)) == [Kind.CRASH, Kind.FINISHED]
    assert not stored(run).is_early


def test_a_caller_who_loses_a_race_is_refused_or_queued(harness):
    free, agents = harness.threads.get_or_create("t"), Agents(harness.services)
    first = harness.start()

    def start(strategy):
        return start_run(free, agents, RunSpec(agent="a", strategy=strategy), RunCaller(stays=True))

    with pytest.raises(ConflictError, match=first.id):
        start("reject")
    queued = start("enqueue")
    assert news(queued).queued_runs == (queued.id,)
    for _ in first, queued:
        harness.delivery().begin().end()
    assert harness.join(queued).status == "success"


def test_an_early_record_whose_commit_never_came_is_not_believed(harness):
    run = harness.start()
    doomed = harness.delivery().begin().record_early()
    assert stored(run).status == "success"
    assert (harness.read(run).status, harness.read(run).attempts) == ("running", ())

    doomed.token.fail(CRASH)
    second = harness.delivery().begin()
    assert stored(run).status == "running"
    second.end(Kind.AGENT_ERROR)
    assert harness.join(run).status == stored(run).status == "error"


def test_an_early_record_that_comes_late_changes_nothing(harness):
    run, frozen = harness.start(), harness.delivery().begin()
    cancel_run(run)
    obey_cancel(frozen)
    harness.join(run)

    frozen.record_early()
    assert stored(run).status == "interrupted"


def test_a_rollback_overrides_an_early_record(harness):
    run, delivery = harness.start(stays=True), harness.delivery().begin().save("1")
    cancel_run(run, rollback=True)
    delivery.record_early().end()

    assert harness.join(run).record.rolled_back
    assert stored(run).rolled_back
