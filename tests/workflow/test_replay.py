"""A deploy must not break a thread that has slept for months.

`histories/` holds real histories from released workflows. None is ever changed or removed. To add
one, run this file with `SAVE_HISTORY_AS=name`.
"""

import os
from pathlib import Path

import pytest
from temporalio.api.enums.v1 import EventType
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer
from temporalio.workflow import NondeterminismError

from agentvisor.hosting import marks
from agentvisor.model.attempts import Kind, Report
from agentvisor.model.classify import Evidence
from agentvisor.model.pointer import Proposal
from agentvisor.runs.read import cancel_run
from agentvisor.temporal.worker.activities import Activities
from agentvisor.worker.worker import WORKFLOWS, workflow_runner
from agentvisor.workflow.amendments import Reprieve
from agentvisor.workflow.messages import Discard, Purge
from agentvisor.workflow.thread import ThreadWorkflow
from tests.support import wait_for

HISTORIES = Path(__file__).with_name("histories")
WORKFLOW_NAMES = {workflow.__name__ for workflow in WORKFLOWS}
THREAD_EVENTS = {
    "ACTIVITY_TASK_CANCEL_REQUESTED",
    "ACTIVITY_TASK_FAILED",
    "ACTIVITY_TASK_TIMED_OUT",
    "START_CHILD_WORKFLOW_EXECUTION_INITIATED",
    "TIMER_CANCELED",
    "TIMER_FIRED",
    "UPSERT_WORKFLOW_SEARCH_ATTRIBUTES",
    "WORKFLOW_EXECUTION_CONTINUED_AS_NEW",
    "WORKFLOW_EXECUTION_SIGNALED",
    "WORKFLOW_EXECUTION_UPDATE_COMPLETED",
    "WORKFLOW_PROPERTIES_MODIFIED",
}


async def replay(history):
    replayer = Replayer(
        workflows=WORKFLOWS,
        workflow_runner=workflow_runner(),
        data_converter=pydantic_data_converter,
    )
    await replayer.replay_workflow(history)


def saved():
    paths = sorted(HISTORIES.glob("*.json"))
    assert paths
    return [WorkflowHistory.from_json(path.stem, path.read_text()) for path in paths]


def workflow_of(history):
    return history.events[0].workflow_execution_started_event_attributes.workflow_type.name


async def test_saved_histories_replay():
    for history in saved():
        await replay(history)


def test_the_saved_histories_hold_every_command():
    events = [event for history in saved() for event in history.events]
    scheduled = {e.activity_task_scheduled_event_attributes.activity_type.name for e in events}
    of_threads = {
        EventType.Name(event.event_type).removeprefix("EVENT_TYPE_")
        for history in saved()
        for event in history.events
        if workflow_of(history) == "ThreadWorkflow"
    }
    assert {workflow_of(history) for history in saved()} == WORKFLOW_NAMES
    assert scheduled >= {activity.__name__ for activity in Activities(None).all()}
    assert of_threads >= THREAD_EVENTS


async def test_replay_notices_a_changed_workflow(monkeypatch):
    async def no_pause(_):
        pass

    monkeypatch.setattr(ThreadWorkflow, "_back_off", no_pause)
    with pytest.raises(NondeterminismError):
        await test_saved_histories_replay()


async def test_an_eventful_life_replays(configure, monkeypatch):
    name = os.environ.get("SAVE_HISTORY_AS")
    monkeypatch.setattr("agentvisor.temporal.worker.webhooks.notify", lambda *_: None)
    monkeypatch.setattr("os.getpid", lambda: 1)
    monkeypatch.setattr("socket.gethostname", lambda: "worker")
    # A backoff that is over before its attempt has been recorded starts no timer.
    backoff = "8s" if name else "50ms"
    harness = configure(temporal_run_restart_initial_interval=backoff, storage_gc_grace=1)
    with harness.working():
        _restart_and_roll_back(harness, monkeypatch)
        _cancel_and_notify(harness)
        impatient = configure(temporal_heartbeat_timeout=1, temporal_run_restart_max_elapsed=0)
        thread = harness.join(impatient.start()).thread
        pointer, workflows = thread.summary.pointer, harness.services.workflows
        workflows.publish("t", Proposal(pointer=pointer, replaces=pointer.layout))
        workflows.amend(thread.generation, Reprieve())
        workflows.start_discard(Discard(key="response"), after=0.1)
        workflows.start_purge(Purge(**thread.generation.model_dump(), gc_grace=1, sweeps=(0.1, 2)))
        histories = wait_for(lambda: harness.services.temporal.call(_all_histories(harness), 30))
    for number, history in enumerate(histories, 1):
        await replay(history)
        if name:
            with (HISTORIES / f"{name}-{number}.json").open("x") as file:
                file.write(history.to_json() + "\n")


def _restart_and_roll_back(harness, monkeypatch):
    harness.start()
    harness.delivery().begin().token.fail(Evidence(lambda_error="Runtime.OutOfMemory"))
    harness.delivery().begin().save("1").end(Kind.HANDOFF)
    last, doomed = harness.delivery().begin(), harness.start()
    last.save("2").end(Kind.PAUSED)
    harness.delivery().begin().save("3")
    with monkeypatch.context() as patch:
        patch.setattr("agentvisor.workflow.thread._CANCEL_PATIENCE", 0.1)
        cancel_run(doomed, rollback=True)
        harness.join(doomed)


def _cancel_and_notify(harness):
    cancel_run(harness.start(after_seconds=300))
    run, delivery = harness.start(webhook="http://127.0.0.1/hook"), harness.delivery().begin()
    cancel_run(run)
    delivery.token.complete(Report(ending=marks.ending_of(Evidence(cut="cancel"))))
    harness.join(run)


def _all_histories(harness):
    async def fetch(client):
        query = f"TaskQueue = '{harness.services.settings.temporal.task_queue}'"
        found = [execution async for execution in client.list_workflows(query)]
        is_over = all(each.close_time for each in found)
        if not is_over or {each.workflow_type for each in found} != WORKFLOW_NAMES:
            return None
        return [
            await client.get_workflow_handle(each.id, run_id=each.run_id).fetch_history()
            for each in sorted(found, key=lambda each: each.start_time)
        ]

    return fetch
