"""Continue-as-new, which callers never notice."""

from concurrent.futures import ThreadPoolExecutor

from agentvisor.model.attempts import Kind
from agentvisor.model.runs import RunOrder
from tests.support import wait_for
from tests.support.workflow_harness import kinds


def describe(plane):
    return plane.services.temporal.call(lambda client: plane.handle(client).describe())


def test_a_dormant_thread_keeps_a_short_history_and_nothing_pending(plane):
    plane.threads.create("t")
    first = describe(plane).run_id
    for _ in range(8):
        run = plane.start()
        plane.delivery().begin().end(Kind.PAUSED)
        plane.join(run)
    wait_for(lambda: not describe(plane).raw_description.HasField("pending_workflow_task"))
    description = describe(plane)
    history = plane.services.temporal.call(lambda client: plane.handle(client).fetch_history())
    assert description.run_id != first
    assert description.history_length < 80
    assert not description.raw_description.pending_activities
    assert not any(event.HasField("timer_started_event_attributes") for event in history.events)
    assert (plane.summary().status, plane.summary().run_count) == ("interrupted", 8)


def test_renewal_during_a_run_sheds_nothing(plane, monkeypatch):
    monkeypatch.setattr("agentvisor.workflow.thread._BUSY_HISTORY", 12)
    first, queued = plane.start(key="once"), plane.start()
    executions = set()
    for kind in (Kind.CRASH, Kind.HANDOFF, Kind.CRASH, Kind.CRASH, Kind.CRASH):
        delivery = plane.delivery().begin()
        executions.add(describe(plane).run_id)
        assert plane.start(key="once").id == first.id
        delivery.end(kind)
    plane.delivery().begin().end()
    assert len(executions) >= 3
    assert kinds(plane.join(first)) == ["crash", "handoff", "crash", "crash", "crash"]
    assert (plane.read(first).status, plane.join(queued).status) == ("error", "success")


def test_submissions_that_race_renewal_each_run_once(plane, monkeypatch):
    monkeypatch.setattr("agentvisor.workflow.thread._BUSY_HISTORY", 12)
    monkeypatch.setattr("agentvisor.workflow.thread._DORMANT_HISTORY", 12)
    plane.threads.create("t")

    def submit_and_join(number):
        return plane.join(plane.start(key=f"key-{number // 2}")).id

    with ThreadPoolExecutor(4) as pool:
        submitted = pool.map(submit_and_join, range(24))
        ran = []
        for _ in range(12):
            delivery = plane.delivery().begin()
            ran.append(delivery.ticket.run_id)
            delivery.end()
        assert sorted(ran) == sorted(set(submitted))
    assert plane.summary().run_count == 12


def test_the_carried_state_remembers_what_it_accepted(plane):
    run = plane.start()
    history = plane.services.temporal.call(lambda client: plane.handle(client).fetch_history())
    accepted = next(
        e
        for e in history.events
        if e.HasField("workflow_execution_update_accepted_event_attributes")
    )
    request = accepted.workflow_execution_update_accepted_event_attributes.accepted_request
    order = RunOrder.model_validate_json(request.input.args.payloads[0].data)
    plane.delivery().begin().end()
    plane.join(run)
    plane.services.workflows.update("t", "submit", order, "an id that Temporal has not seen")
    assert (plane.summary().status, plane.summary().run_count) == ("idle", 1)
