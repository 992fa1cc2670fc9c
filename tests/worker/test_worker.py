"""The worker function's life: woken on demand, gone when idle, and a schedule as the backstop."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from temporalio.api.workflowservice.v1 import DescribeTaskQueueResponse
from temporalio.service import WorkflowService
from temporalio.worker import Worker

from agentvisor.model.approvals.policy import Policy
from agentvisor.model.approvals.terms import Terms
from agentvisor.model.attempts import Kind
from agentvisor.model.runs import Question, StatusView
from agentvisor.temporal.lease import WorkerLease
from agentvisor.threads.status_view import Located
from agentvisor.worker import handler, worker
from agentvisor.workflow import thread
from tests.support import wait_for
from tests.support.workflow_harness import kinds


@pytest.fixture
def harness(configure, monkeypatch):
    harness = configure(functions_worker="worker", temporal_run_restart_initial_interval=1.5)
    monkeypatch.setattr(handler, "shared_services", lambda: harness.services)
    monkeypatch.setattr(handler, "IDLE_SECONDS", 1)
    monkeypatch.setattr(
        "agentvisor.temporal.client._UPDATE_SECONDS", 60
    )  # a cold machine's first task is slow
    return harness


def invoke(event, seconds=120):
    context = SimpleNamespace(
        get_remaining_time_in_millis=lambda: seconds * 1000,
        function_name="worker",
        memory_limit_in_mb=512,
        invoked_function_arn="arn",
        aws_request_id="id",
    )
    return handler.handler(event, context)


def wake_until(condition):
    """On a slow machine, a worker with a second's patience can leave before its task reaches it."""
    wait_for(lambda: invoke({"wake": True})["polled"] and condition())


def start_waking(harness, lost=0):
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(harness.start)
        for _ in range(lost + 1):
            harness.wakes.get(timeout=30)
        wake_until(lambda: starting.done() and (starting.exception() or not harness.events.empty()))
        run = starting.result()
    harness.wakes.queue.clear()
    return run


def test_a_run_needs_no_worker_while_its_agent_works(harness):
    run = start_waking(harness)
    harness.delivery().begin().end()
    harness.services.ensure_worker()
    harness.wakes.get(timeout=30)
    assert harness.read(run).status == "running"
    wake_until(lambda: harness.read(run).status == "success")


def test_a_worker_that_is_slow_to_start_does_not_leave_before_it_has_polled(harness, monkeypatch):
    def slowly(*arguments, **options):
        time.sleep(2 * handler.IDLE_SECONDS)
        return Worker(*arguments, **options)

    monkeypatch.setattr(worker, "Worker", slowly)
    assert start_waking(harness).status == "pending"


def test_an_update_whose_wake_up_was_lost_wakes_the_worker_again(harness, monkeypatch):
    monkeypatch.setattr("agentvisor.temporal.client._WAKE_AGAIN_SECONDS", 0.2)
    assert start_waking(harness, lost=1).status == "pending"


def test_the_schedule_leaves_at_once_when_nothing_waits(harness):
    assert invoke({}) == {"polled": False}


def test_the_schedule_makes_up_for_a_lost_wake_up(harness):
    run = start_waking(harness)
    harness.delivery().begin().end()
    wait_for(lambda: invoke({})["polled"] and harness.read(run).status == "success")


def test_the_worker_stays_for_a_restart_that_it_has_scheduled(harness):
    run = start_waking(harness)
    harness.delivery().begin().end(Kind.CRASH)
    wake_until(lambda: kinds(harness.read(run)) == ["crash"])
    assert not harness.events.empty()


def test_a_sleep_that_ends_while_no_worker_runs_is_found_by_the_schedule(harness, monkeypatch):
    terms = Terms(kind="sleep", asked_at=datetime.now(UTC), policy=Policy(deadline=8.0))

    def sleeping(thread, *_):
        view = StatusView(questions=[Question(id="q", terms=terms)])
        return Located(view, thread.summary.pointer.position)

    monkeypatch.setattr("agentvisor.runs.questions.pending.locate", sleeping)
    monkeypatch.setattr("agentvisor.approvals.activities._WORTH_STAYING_FOR", timedelta(0))
    run = start_waking(harness)
    harness.delivery().begin().end(Kind.PAUSED)
    wake_until(lambda: harness.read(run).status == "success")

    wait_for(lambda: invoke({}) and not harness.events.empty())
    assert harness.delivery().ticket.issued_at >= terms.due_at


def test_the_worker_outstays_the_waits_that_nobody_wakes_it_for():
    waits = thread._CANCEL_PATIENCE, thread.UNTIL_IT_WORKS.maximum_interval
    assert max(waits).total_seconds() + 1 < handler.IDLE_SECONDS


def test_a_worker_that_runs_out_of_time_wakes_its_successor(harness):
    start_waking(harness)
    harness.delivery().begin().end(Kind.CRASH)
    invoke({"wake": True}, seconds=1.5)
    harness.wakes.get(timeout=30)


def test_under_steady_traffic_one_worker_stays_and_nobody_wakes_another(harness, monkeypatch):
    monkeypatch.setattr(worker._WatchedPool, "idle_for", lambda _: 0 if is_busy else 99)
    is_busy, lease = True, WorkerLease(harness.services.store)
    with ThreadPoolExecutor(3) as pool:
        try:
            workers = [pool.submit(invoke, {"wake": True}) for _ in range(3)]
            wait_for(lambda: sum(each.done() for each in workers) == 2)
            harness.services.ensure_worker()
            assert (lease.is_held(), harness.wakes.empty()) == (True, True)
        finally:
            is_busy = False
    assert not lease.is_held()


def test_the_lease_of_a_worker_that_was_killed_lapses(harness, monkeypatch):
    dead, next_one = WorkerLease(harness.services.store), WorkerLease(harness.services.store)
    assert (dead.take(), next_one.take()) == (True, False)
    later = time.time() + 60
    monkeypatch.setattr("agentvisor.temporal.lease.time", SimpleNamespace(time=lambda: later))
    assert (next_one.take(), dead.take()) == (True, False)


def test_the_schedule_polls_where_the_server_cannot_tell_its_backlog(harness, monkeypatch):
    async def no_stats(*_, **__):
        return DescribeTaskQueueResponse()

    monkeypatch.setattr(WorkflowService, "describe_task_queue", no_stats)
    assert invoke({}) == {"polled": True}
