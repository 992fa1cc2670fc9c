"""Firings on the real workflows, with the test in the guest's place."""

import os
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from temporalio.client import ScheduleBackfill, ScheduleOverlapPolicy
from temporalio.testing import ActivityEnvironment

from agentvisor.crons.directory import Crons
from agentvisor.crons.firing import CronActivities
from agentvisor.crons.records import Cron, Timing
from agentvisor.model.attempts import Kind
from agentvisor.model.errors import UnavailableError
from agentvisor.model.runs import RunSpec
from agentvisor.model.threads import assistant_id
from agentvisor.runs.read import list_runs
from agentvisor.runs.start import digest
from agentvisor.storage import keys
from agentvisor.worker import handler
from agentvisor.workflow.cron import Firing
from tests.support import wait_for
from tests.workflow.test_replay import HISTORIES, replay, save

SECRET = "the-quarterly-figures"
YEARLY = "0 0 1 1 *"
NEW_YEAR = datetime(datetime.now(UTC).year, 1, 1, tzinfo=UTC)


def create(harness, schedule=YEARLY, thread=None, given=SECRET, **fields):
    now = datetime.now(UTC)
    cron = Cron(
        id=str(uuid.uuid4()),
        created_at=now,
        updated_at=now,
        timing=Timing(schedule=schedule),
        assistant_id=assistant_id("a"),
        spec=RunSpec(agent="a", input=given, metadata={"about": SECRET}),
        payload={"input": given},
        thread_id=thread and thread.id,
        generation=thread and thread.generation.generation,
        on_run_completed=None if thread else "delete",
    )
    return Crons(harness.services).create(cron.evolve(**fields))


def fire(harness, cron, attempt=1):
    environment = ActivityEnvironment()
    environment.info = replace(environment.info, attempt=attempt)
    firing = Firing(cron_id=cron.id, due_at=NEW_YEAR)
    return environment.run(CronActivities(harness.services).fire, firing)


def have_temporal_fire(harness, cron):
    name = harness.services.schedules.schedule_id(cron.id)
    span = NEW_YEAR.replace(year=NEW_YEAR.year - 1, month=2), NEW_YEAR.replace(month=2)
    backfill = ScheduleBackfill(*span, ScheduleOverlapPolicy.ALLOW_ALL)
    harness.services.temporal.call(lambda c: c.get_schedule_handle(name).backfill(backfill), 60)
    return f"{name}-{NEW_YEAR:%Y-%m-%dT%H:%M:%SZ}"


def runs_of(harness, thread_id):
    return list_runs(harness.threads.get(thread_id), 100)


def test_a_repeat_of_a_firing_starts_no_second_run_even_after_an_edit(harness):
    cron = create(harness)
    first = fire(harness, cron)
    harness.delivery().begin().end()
    Crons(harness.services).revise(cron.id, lambda c: c.evolve(spec=c.spec.evolve(input="new")))

    assert fire(harness, cron, attempt=2) is None
    [run] = runs_of(harness, first.thread_id)
    assert (run.id, run.request.spec.input) == (first.run_id, SECRET)
    assert harness.events.empty()


def test_a_firing_does_not_run_on_a_thread_that_another_made_under_its_id(harness, caplog):
    cron = create(harness)
    foreseen = digest(f"cron/{cron.id}/{int(NEW_YEAR.timestamp())}")
    harness.threads.create(foreseen, {"cron_id": cron.id, "owner": "bob"})

    assert fire(harness, cron) is None
    assert runs_of(harness, foreseen) == []
    assert "someone else has made its thread" in caplog.text


@pytest.mark.parametrize("is_applied", [False, True])
def test_a_firing_whose_submission_went_unanswered_runs_once(harness, monkeypatch, is_applied):
    cron, update = (
        create(harness, thread=harness.threads.create("t")),
        harness.services.workflows.update,
    )

    def unanswered(*arguments):
        if is_applied:
            update(*arguments)
        raise UnavailableError("no answer in time")

    with monkeypatch.context() as patch:
        patch.setattr(harness.services.workflows, "update", unanswered)
        with pytest.raises(UnavailableError):
            fire(harness, cron)
    fire(harness, cron, attempt=2)

    assert len(runs_of(harness, "t")) == 1


@pytest.mark.parametrize(("lacks_scope", "runs"), [("approve", 1), (None, 2)])
def test_a_cron_passes_a_pause_only_with_the_approve_scope(harness, lacks_scope, runs):
    paused = harness.start(input="go")
    harness.delivery().begin().save("1").end(Kind.PAUSED)
    thread = harness.join(paused).thread

    fire(harness, create(harness, thread=thread, given=None, lacks_scope=lacks_scope))

    assert len(runs_of(harness, "t")) == runs


def test_a_firing_removes_a_schedule_that_has_outlived_its_cron_or_thread(harness):
    crons, thread = Crons(harness.services), harness.threads.create("t")
    deleted = create(harness)
    harness.services.store.delete([keys.CRONS + deleted.id])
    harness.threads.delete(thread)
    harness.threads.create("t")
    of_an_earlier_life = create(harness, thread=thread)

    for cron in deleted, of_an_earlier_life:
        fire(harness, cron)
        assert (crons.find(cron.id), crons.is_scheduled(cron)) == (None, False)
    assert runs_of(harness, "t") == []


def test_an_edit_that_temporal_does_not_hear_of_changes_nothing(harness, monkeypatch):
    def unavailable(*_):
        raise UnavailableError("no answer in time")

    crons, cron = Crons(harness.services), create(harness)
    monkeypatch.setattr(harness.services.schedules, "put", unavailable)
    with pytest.raises(UnavailableError):
        crons.revise(cron.id, lambda c: c.evolve(timing=Timing(schedule="@daily")))

    assert crons.get(cron.id) == cron


def test_the_one_minute_schedule_finds_a_firing_while_no_worker_polls(configure, monkeypatch):
    harness = configure(functions_worker="worker")
    monkeypatch.setattr(handler, "shared_services", lambda: harness.services)
    monkeypatch.setattr(handler, "IDLE_SECONDS", 1)
    context = SimpleNamespace(
        get_remaining_time_in_millis=lambda: 120_000,
        function_name="worker",
        memory_limit_in_mb=512,
        invoked_function_arn="arn",
        aws_request_id="id",
    )
    have_temporal_fire(harness, create(harness, on_run_completed="keep"))

    wait_for(lambda: handler.handler({}, context)["polled"] and not harness.events.empty())

    assert len(runs_of(harness, harness.delivery().ticket.thread_id)) == 1


async def test_a_firings_thread_goes_when_its_run_ends_and_temporal_sees_no_content(
    configure, monkeypatch
):
    monkeypatch.setattr("os.getpid", lambda: 1)
    monkeypatch.setattr("socket.gethostname", lambda: "worker")
    with configure().working() as harness:
        cron, call = create(harness), harness.services.temporal.call
        workflow_id = have_temporal_fire(harness, cron)
        delivery = harness.delivery().begin()
        thread_id = delivery.ticket.thread_id
        histories = [call(lambda client: harness.handle(client, thread_id).fetch_history())]
        delivery.end()
        call(lambda client: client.get_workflow_handle(workflow_id).result(), 120)

    assert harness.threads.find(thread_id) is None
    name = harness.services.schedules.schedule_id(cron.id)
    schedule = call(lambda client: client.get_schedule_handle(name).describe()).raw_description
    histories.append(call(lambda client: client.get_workflow_handle(workflow_id).fetch_history()))
    seen = [schedule, *(event for history in histories for event in history.events)]
    assert SECRET.encode() not in b"".join(each.SerializeToString() for each in seen)
    await replay(histories[-1])
    if name := os.environ.get("SAVE_HISTORY_AS"):
        save(histories[-1], HISTORIES / name / "firing.json")
