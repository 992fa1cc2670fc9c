"""Continue-as-new, which callers never notice."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from agentvisor.model.attempts import Kind
from agentvisor.model.runs import RunOrder
from tests.support import wait_for
from tests.support.workflow_harness import asking, kinds


def describe(harness):
    return harness.services.temporal.call(lambda client: harness.handle(client).describe())


def test_a_dormant_thread_keeps_a_short_history_and_nothing_pending(harness, monkeypatch):
    monkeypatch.setattr("agentvisor.runs.questions.pending.locate", asking)
    harness.threads.create("t")
    first = describe(harness).run_id
    for _ in range(8):
        run = harness.start()
        harness.delivery().begin().end(Kind.PAUSED)
        harness.join(run)
    wait_for(lambda: not describe(harness).raw_description.HasField("pending_workflow_task"))
    description = describe(harness)
    history = harness.services.temporal.call(lambda client: harness.handle(client).fetch_history())
    assert description.run_id != first
    assert description.history_length < 80
    assert not description.raw_description.pending_activities
    assert not any(event.HasField("timer_started_event_attributes") for event in history.events)
    assert (harness.summary().status, harness.summary().run_count) == ("interrupted", 8)


def test_renewal_during_a_run_sheds_nothing(harness, monkeypatch):
    monkeypatch.setattr("agentvisor.workflow.thread._BUSY_HISTORY", 12)
    first, queued = harness.start(key="once"), harness.start()
    executions = set()
    for kind in (Kind.CRASH, Kind.HANDOFF, Kind.CRASH, Kind.CRASH, Kind.CRASH):
        delivery = harness.delivery().begin()
        executions.add(describe(harness).run_id)
        assert harness.start(key="once").id == first.id
        delivery.end(kind)
    harness.delivery().begin().end()
    assert len(executions) >= 3
    assert kinds(harness.join(first)) == ["crash", "handoff", "crash", "crash", "crash"]
    assert (harness.read(first).status, harness.join(queued).status) == ("error", "success")


@pytest.mark.slow
def test_submissions_that_race_renewal_each_run_once(harness, monkeypatch):
    monkeypatch.setattr("agentvisor.workflow.thread._BUSY_HISTORY", 12)
    monkeypatch.setattr("agentvisor.workflow.thread._DORMANT_HISTORY", 12)
    harness.threads.create("t")

    def submit_and_join(number):
        return harness.join(harness.start(key=f"key-{number // 2}")).id

    with ThreadPoolExecutor(4) as pool:
        submitted = pool.map(submit_and_join, range(24))
        ran = []
        for _ in range(12):
            delivery = harness.delivery().begin()
            ran.append(delivery.ticket.run_id)
            delivery.end()
        assert sorted(ran) == sorted(set(submitted))
    assert harness.summary().run_count == 12


def test_the_carried_state_remembers_what_it_accepted(harness):
    run = harness.start()
    history = harness.services.temporal.call(lambda client: harness.handle(client).fetch_history())
    accepted = next(
        e
        for e in history.events
        if e.HasField("workflow_execution_update_accepted_event_attributes")
    )
    request = accepted.workflow_execution_update_accepted_event_attributes.accepted_request
    order = RunOrder.model_validate_json(request.input.args.payloads[0].data)
    harness.delivery().begin().end()
    harness.join(run)
    harness.services.workflows.update("t", "submit", order, "an id that Temporal has not seen")
    assert (harness.summary().status, harness.summary().run_count) == ("idle", 1)
