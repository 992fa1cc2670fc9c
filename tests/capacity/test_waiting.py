"""What a waiting caller asks of Temporal and of the bucket, and what it does when they are away."""

import asyncio
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest

from agentvisor.api.streaming.delivery import Cut, Delivery
from agentvisor.model.errors import UnavailableError
from agentvisor.runs.read import get_run
from agentvisor.runs.watching import Watch
from agentvisor.storage.blobs.folder import FolderStore
from agentvisor.temporal.client import Workflows
from agentvisor.temporal.services import shared_services
from agentvisor.threads.directory import Threads
from tests.api.client import body_of, refusal
from tests.support import wait_for

GATED = {"assistant_id": "gated", "input": {"log": []}}


def counting(monkeypatch, owner, name, fails=lambda: False):
    """Counts the calls of a method by their first argument."""
    counts, real = Counter(), getattr(owner, name)

    def count(self, first, *rest, **options):
        counts[first] += 1
        if fails():
            raise UnavailableError("it is away")
        return real(self, first, *rest, **options)

    monkeypatch.setattr(owner, name, count)
    return counts


def polls(gets):
    return sum(times for key, times in gets.copy().items() if key.endswith("/record"))


def joining(thread, route):
    """A call that joins a new run, and so has no news of it."""
    run = thread.start("gated", {"log": []}, stream_mode=["values"], stream_resumable=True)
    return partial(thread.http.get, f"{thread.path}/runs/{run['run_id']}/{route}")


@pytest.mark.parametrize("route", ["wait", "stream"])
def test_whoever_started_a_run_hears_of_its_end_without_polling(rig, monkeypatch, route):
    thread, gets = rig.thread(), counting(monkeypatch, FolderStore, "get")
    describes = counting(monkeypatch, Workflows, "describe")
    looks = counting(monkeypatch, Watch, "sleep")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(thread.post, f"/runs/{route}", GATED)
        thread.await_effect("waiting")
        wait_for(lambda: looks.total() >= 2)
        thread.open_gate()
        assert "through" in waiting.result().text
    assert (describes[thread.id], polls(gets)) == (1, 0)


@pytest.mark.parametrize("route", ["join", "stream"])
def test_temporal_is_not_asked_while_the_run_goes_on(rig, monkeypatch, route):
    thread, gets = rig.thread(), counting(monkeypatch, FolderStore, "get")
    join = joining(thread, route)
    thread.await_effect("waiting")
    describes = counting(monkeypatch, Workflows, "describe")
    with ThreadPoolExecutor(1) as pool:
        before, waiting = polls(gets), pool.submit(join)
        wait_for(lambda: polls(gets) >= before + 3)
        assert describes[thread.id] == 1
        thread.open_gate()
        assert "through" in waiting.result().text
    assert not any(
        event.HasField("timer_started_event_attributes") for event in thread.histories()[0]
    )


def test_a_run_updates_its_search_attributes_as_it_starts_and_ends_and_not_between(rig):
    thread = rig.thread()
    thread.run("line", {"log": []})

    def upserts():
        name = "upsert_workflow_search_attributes_event_attributes"
        return sum(event.HasField(name) for event in thread.histories()[0])

    before = upserts()
    thread.run("line", {"log": []})
    assert upserts() - before == 2


@pytest.mark.parametrize("route", ["wait", "stream"])
@pytest.mark.parametrize(("part", "method"), [(FolderStore, "get"), (Workflows, "describe")])
def test_a_caller_outwaits_an_outage(rig, monkeypatch, route, part, method):
    thread = rig.thread()
    if part is Workflows:  # which ends the long poll too
        monkeypatch.setattr("agentvisor.temporal.updates._POLL_SECONDS", 0)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(thread.post, f"/runs/{route}", GATED)
        thread.await_effect("waiting")
        with monkeypatch.context() as outage:
            refused = counting(outage, part, method, fails=lambda: True)
            thread.open_gate()
            wait_for(lambda: refused.total() >= 3)
        assert "through" in waiting.result().text


def test_a_wait_that_runs_out_of_time_ends_with_an_error_that_names_its_run(rig):
    run = (thread := rig.thread()).start("gated", {"log": []})
    found = get_run(Threads(rig.services).get(thread.id), run["run_id"])
    out_of_time = SimpleNamespace(run=found, seconds_left=0, cancel_on_disconnect=False)

    with pytest.raises(Cut) as cut:
        list(Delivery._awaited(out_of_time, "/join"))
    thread.open_gate()
    assert json.loads(cut.value.args[0])["__error__"]["run_id"] == run["run_id"]


def test_a_waiter_learns_that_its_thread_is_deleted(rig):
    thread = rig.thread()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(thread.post, "/runs/wait", GATED)
        thread.await_effect("waiting")
        rig.http.delete(thread.path)
        assert "was deleted" in waiting.result(timeout=20).text
    thread.open_gate()


def test_a_slow_start_is_refused_within_the_requests_time_and_names_its_run(rig, monkeypatch):
    thread = rig.thread()
    monkeypatch.setattr("agentvisor.api.request.GATEWAY_SECONDS", 2)
    monkeypatch.setattr("temporalio.client.WorkflowHandle.execute_update", never_answer)
    monkeypatch.setattr("agentvisor.temporal.client._UPDATE_SECONDS", 3600)

    assert "run_id" in body_of(thread.post("/runs", GATED), 503)


async def never_answer(*_, **__):
    await asyncio.Event().wait()


def test_a_guest_that_is_slow_to_answer_is_left_behind_at_the_deadline(rig, monkeypatch):
    monkeypatch.setattr("agentvisor.api.request.GATEWAY_SECONDS", 2)
    monkeypatch.setattr(shared_services().functions, "_invoke", lambda *_: time.sleep(5))

    assert "in time" in refusal(rig.http.post("/runs", json={"assistant_id": "unseen"}), 503)


def test_a_page_of_runs_reads_records_in_step_with_its_length(rig, monkeypatch):
    thread = rig.thread()
    runs = [thread.run("line", {"log": []})["run_id"] for _ in range(12)]
    gets = counting(monkeypatch, FolderStore, "get")

    assert [run["run_id"] for run in thread.read("/runs", limit=1)] == runs[-1:]
    assert polls(gets) <= 5
    assert [run["run_id"] for run in thread.read("/runs", limit=3, offset=8)] == runs[3:0:-1]
