"""The worker function's life: woken on demand, gone when idle, and a schedule as the backstop."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from temporalio.worker import Worker

from agentvisor.model.attempts import Kind
from agentvisor.temporal.worker import handler, worker
from agentvisor.workflow import thread
from tests.support import wait_for
from tests.support.workflow_harness import kinds


@pytest.fixture
def plane(configure, monkeypatch):
    plane = configure(functions_worker="worker", temporal_run_restart_initial_interval=1.5)
    monkeypatch.setattr(handler, "shared_services", lambda: plane.services)
    monkeypatch.setattr(handler, "IDLE_SECONDS", 1)
    monkeypatch.setattr(
        "agentvisor.temporal.client._UPDATE_SECONDS", 60
    )  # a cold machine's first task is slow
    return plane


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


def start_waking(plane, lost=0):
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(plane.start)
        for _ in range(lost + 1):
            plane.wakes.get(timeout=30)
        wake_until(lambda: starting.done() and (starting.exception() or not plane.events.empty()))
        run = starting.result()
    plane.wakes.queue.clear()
    return run


def test_a_run_needs_no_worker_while_its_agent_works(plane):
    run = start_waking(plane)
    plane.delivery().begin().end()
    plane.services.workflows.ensure_taken("t")
    plane.wakes.get(timeout=30)
    assert plane.read(run).status == "running"
    wake_until(lambda: plane.read(run).status == "success")


def test_a_worker_that_is_slow_to_start_does_not_leave_before_it_has_polled(plane, monkeypatch):
    def slowly(*arguments, **options):
        time.sleep(2 * handler.IDLE_SECONDS)
        return Worker(*arguments, **options)

    monkeypatch.setattr(worker, "Worker", slowly)
    assert start_waking(plane).status == "running"


def test_an_update_whose_wake_up_was_lost_wakes_the_worker_again(plane, monkeypatch):
    monkeypatch.setattr("agentvisor.temporal.client._WAKE_AGAIN_SECONDS", 0.2)
    assert start_waking(plane, lost=1).status == "running"


def test_the_schedule_leaves_at_once_when_nothing_waits(plane):
    assert invoke({}) == {"polled": False}


def test_the_schedule_makes_up_for_a_lost_wake_up(plane):
    run = start_waking(plane)
    plane.delivery().begin().end()
    wait_for(lambda: invoke({})["polled"] and plane.read(run).status == "success")


def test_the_worker_stays_for_a_restart_that_it_has_scheduled(plane):
    run = start_waking(plane)
    plane.delivery().begin().end(Kind.CRASH)
    wake_until(lambda: kinds(plane.read(run)) == ["crash"])
    assert not plane.events.empty()


def test_the_worker_outstays_the_waits_that_nobody_wakes_it_for():
    waits = thread._CANCEL_PATIENCE, thread.UNTIL_IT_WORKS.maximum_interval
    assert max(waits).total_seconds() + 1 < handler.IDLE_SECONDS


def test_a_worker_that_runs_out_of_time_wakes_its_successor(plane):
    start_waking(plane)
    plane.delivery().begin().end(Kind.CRASH)
    invoke({"wake": True}, seconds=1.5)
    plane.wakes.get(timeout=30)


def test_nobody_is_woken_for_a_task_that_is_taken(plane):
    with plane.working():
        run = plane.start()
        plane.delivery().begin().end()
        plane.join(run)
        woken = threading.Event()
        plane.wake_worker = woken.set
        plane.services.workflows.ensure_taken("t")
    assert not woken.is_set()
