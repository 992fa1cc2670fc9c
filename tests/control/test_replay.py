"""A deploy must not break a thread that has slept for months.

`histories/` holds real histories from released workflows. None is ever changed or removed. To add
one, run this file with `SAVE_HISTORY_AS=name`.
"""

import asyncio
import os
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer
from temporalio.workflow import NondeterminismError

from agentvisor.control.worker import WORKFLOWS, workflow_runner
from agentvisor.control.workflow import ThreadWorkflow
from agentvisor.model.attempts import Kind
from agentvisor.model.classify import Evidence
from agentvisor.model.pointer import Proposal
from agentvisor.threads.runs import cancel_run
from tests.support import wait_for

HISTORIES = Path(__file__).with_name("histories")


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


async def test_saved_histories_replay():
    for history in saved():
        await replay(history)


async def test_replay_notices_a_changed_workflow(monkeypatch):
    async def always_pause(_):
        await asyncio.sleep(1)

    monkeypatch.setattr(ThreadWorkflow, "_back_off", always_pause)
    with pytest.raises(NondeterminismError):
        await test_saved_histories_replay()


async def test_an_eventful_life_replays(configure, monkeypatch):
    monkeypatch.setattr("agentvisor.control.workflow._CANCEL_PATIENCE", 0.1)
    monkeypatch.setattr("os.getpid", lambda: 1)
    monkeypatch.setattr("socket.gethostname", lambda: "worker")
    with configure(temporal_run_restart_initial_interval="2s").working() as plane:
        first = plane.start()
        plane.delivery().begin().token.fail(Evidence(lambda_error="Runtime.OutOfMemory"))
        plane.delivery().begin().save("1").end(Kind.HANDOFF)
        last, doomed = plane.delivery().begin(), plane.start()
        last.save("2").end(Kind.PAUSED)
        plane.delivery().begin().save("3")
        cancel_run(doomed, rollback=True)
        plane.join(doomed)
        pointer = plane.summary().pointer
        plane.services.workflows.publish("t", Proposal(pointer=pointer, replaces=pointer.layout))
        resumed = plane.start()
        plane.delivery().begin().end(Kind.PAUSED)
        plane.join(resumed)
        plane.threads.delete(first.thread.again())
        histories = wait_for(lambda: plane.services.temporal.call(_all_histories(plane), 30))
    for number, history in enumerate(histories, 1):
        await replay(history)
        if name := os.environ.get("SAVE_HISTORY_AS"):
            with (HISTORIES / f"{name}-{number}.json").open("x") as file:
                file.write(history.to_json() + "\n")


def _all_histories(plane):
    async def fetch(client):
        query = f"TaskQueue = '{plane.services.settings.temporal.task_queue}'"
        found = [history async for history in client.list_workflows(query).map_histories()]
        is_purging = (h.events[-1].HasField("timer_started_event_attributes") for h in found)
        return found[::-1] if len(found) >= 3 and any(is_purging) else None

    return fetch
