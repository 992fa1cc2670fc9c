"""A deploy must not break a thread that has slept for months.

`histories/` holds real histories from released workflows. None is ever changed or removed. To add
one, run this file with `SAVE_HISTORY_AS=name`.
"""

import json
import os
from pathlib import Path
from typing import get_args

import pytest
from temporalio.api.enums.v1 import EventType
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer
from temporalio.workflow import NondeterminismError

from agentvisor.model.runs import RunOrder, Strategy
from agentvisor.runs.cancel import cancel_run
from agentvisor.temporal.worker.activities import Activities
from agentvisor.worker.worker import WORKFLOWS, workflow_runner
from agentvisor.workflow.amendments import Change
from agentvisor.workflow.thread import ThreadWorkflow
from tests.workflow.lives import LIVES, histories_of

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
    paths = sorted(HISTORIES.rglob("*.json"))
    assert paths
    return [WorkflowHistory.from_json(path.stem, path.read_text()) for path in paths]


def workflow_of(history):
    return history.events[0].workflow_execution_started_event_attributes.workflow_type.name


async def test_saved_histories_replay():
    for history in saved():
        await replay(history)


@pytest.mark.parametrize("version", ["version-1", "version-2"])
async def test_a_history_replays_in_which_an_older_worker_ignored_newer_fields(version):
    history = WorkflowHistory.from_json("a", (HISTORIES / version / "answers-1.json").read_text())
    for event in history.events:
        update = event.workflow_execution_update_accepted_event_attributes.accepted_request
        result = event.activity_task_completed_event_attributes.result
        for payload in [*update.input.args.payloads, *result.payloads]:
            if payload.data.startswith(b'{"'):
                payload.data = b'{"is_awaited":true,"is_recorded":true,' + payload.data[1:]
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
    assert scheduled >= {activity.__name__ for activity in Activities(None).all()} | {
        "review",
        "announce",
    }
    assert of_threads >= THREAD_EVENTS


def arguments_of(update):
    requests = (
        event.workflow_execution_update_accepted_event_attributes.accepted_request.input
        for history in saved()
        for event in history.events
    )
    return [json.loads(each.args.payloads[0].data) for each in requests if each.name == update]


def test_the_saved_histories_hold_every_kind_of_order_and_amendment():
    orders = arguments_of("submit")
    assert {order["strategy"] for order in orders} == set(get_args(Strategy))
    for field in RunOrder.model_fields.keys() - {"cancel"}:
        assert any(order.get(field) for order in orders), field
    assert {each["action"] for each in arguments_of("cancel")} == {"interrupt", "rollback"}
    kinds = {change.model_fields["kind"].default for change in get_args(Change)}
    assert {each["change"]["kind"] for each in arguments_of("amend")} == kinds


async def test_replay_notices_a_changed_workflow(monkeypatch):
    async def no_pause(_):
        return True

    monkeypatch.setattr(ThreadWorkflow, "_back_off", no_pause)
    with pytest.raises(NondeterminismError):
        await test_saved_histories_replay()


@pytest.mark.parametrize("life", LIVES, ids=lambda life: life.__name__)
@pytest.mark.slow
async def test_an_eventful_life_replays(life, configure, monkeypatch):
    name = os.environ.get("SAVE_HISTORY_AS")
    monkeypatch.setattr("agentvisor.temporal.worker.webhooks.notify", lambda *_: None)
    monkeypatch.setattr("os.getpid", lambda: 1)
    monkeypatch.setattr("socket.gethostname", lambda: "worker")
    # A backoff that is over before its attempt has been recorded starts no timer.
    backoff = "3s" if name else "50ms"
    harness = configure(
        temporal_run_restart_initial_interval=backoff,
        temporal_run_restart_max_interval=backoff,
        storage_gc_grace=1,
    )
    with harness.working():
        life(harness, configure, monkeypatch)
        histories = histories_of(harness)
    for number, history in enumerate(histories, 1):
        await replay(history)
        if name:
            save(history, HISTORIES / name / f"{life.__name__}-{number}.json")


@pytest.mark.parametrize("update", ["submit", "cancel", "amend"])
async def test_its_first_update_frees_a_thread_that_version_1_left_delayed(
    update, configure, monkeypatch
):
    with configure().working() as harness:
        with monkeypatch.context() as version1:
            version1.setattr("temporalio.workflow.patched", lambda _: False)
            delayed = harness.start(after_seconds=3600)
            assert harness.summary().active_run == delayed.id
        # Version 1 never renewed during a delay, so the history may be of any length.
        monkeypatch.setattr("agentvisor.workflow.thread._FULL_HISTORY", 0)
        if update == "cancel":
            cancel_run(delayed)
            harness.join(delayed)
        elif update == "amend":
            harness.threads.revise(delayed.thread, {"a": 1}, None)
        run = harness.start()
        harness.delivery().begin().end()
        assert harness.join(run).status == "success"
        assert harness.read(delayed).phase == ("ended" if update == "cancel" else "scheduled")
        histories = histories_of(harness)
    for history in histories:
        await replay(history)


def save(history, path):
    path.parent.mkdir(exist_ok=True)
    with path.open("x") as file:
        # A stack trace would hold the paths of the machine that made it.
        events = json.loads(history.to_json(), object_hook=_without_stack_trace)
        file.write(json.dumps(events, separators=(",", ":")) + "\n")


def _without_stack_trace(fields):
    return {name: value for name, value in fields.items() if name != "stackTrace"}
