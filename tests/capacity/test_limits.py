"""Input that is large, and surroundings that fail."""

import errno
import os
import stat
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from botocore.stub import Stubber
from click.testing import CliRunner
from langgraph.graph import StateGraph
from langgraph.types import interrupt
from temporalio.exceptions import ApplicationError

from agentvisor.api.request import _validated
from agentvisor.api.schemas.runs import RunCreate
from agentvisor.api.schemas.threads import ThreadSearch
from agentvisor.cli import main
from agentvisor.guest.agent.failures import failure_of, kind_of
from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.maintenance.doctor.functions import Advice, Deployed
from agentvisor.model import clock
from agentvisor.model.errors import BucketRefusalError, InvalidError
from agentvisor.model.settings import FunctionSettings
from agentvisor.storage.blobs import folder
from agentvisor.temporal.invoker import Functions, InvokeError
from agentvisor.temporal.worker import webhooks
from agentvisor.threads.labels import facts
from tests.api.client import body_of, kinds, refusal
from tests.support import is_alive, wait_for


@pytest.mark.parametrize(
    "check",
    [
        lambda many: _validated(RunCreate, {"assistant_id": "a", "config": {"tags": many}}),
        lambda many: _validated(ThreadSearch, {"select": many}),
        lambda many: facts({"k" * 500_000: many[:2000]}),
    ],
)
def test_a_long_list_of_wrong_items_is_refused_in_little_memory(check):
    many = [7] * 1_000_000
    tracemalloc.start()
    try:
        with pytest.raises(InvalidError):
            check(many)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_an_error_does_not_echo_a_long_name(rig):
    assert len(refusal(rig.http.post("/runs", json={"assistant_id": "a" * 100_000}), 422)) < 200


def test_a_limit_passes_when_either_clock_says_so(monkeypatch):
    clocks = SimpleNamespace(wall=1000, steady=5)
    fake = SimpleNamespace(time=lambda: clocks.wall, clock_gettime=lambda _: clocks.steady)
    monkeypatch.setattr(clock, "time", fake)
    monkeypatch.setattr(clock, "_lead", 0)
    start = clock.now()

    clocks.wall += 60  # a freeze, through which the steady clock stands still
    assert clock.now() - start == 60
    clocks.wall, clocks.steady = 0, 15
    assert clock.now() - start == 70


def test_a_bucket_that_refuses_is_not_the_agents_error():
    host = SimpleNamespace(own_errors=[], own_cursor=SimpleNamespace(failure=None))
    assert kind_of(BucketRefusalError("AccessDenied"), host) == "infrastructure"
    assert "out of memory" in failure_of(MemoryError()).message


def test_slow_receivers_leave_most_of_a_workers_slots_to_runs(monkeypatch):
    release, secret = threading.Event(), "whsec_" + "a2V5" * 8
    monkeypatch.setattr(webhooks, "post", lambda *_: release.wait() and 204)
    with ThreadPoolExecutor(64) as slots:
        sends = [slots.submit(webhooks.send, "url", secret, "id", {}) for _ in range(64)]
        try:
            wait_for(lambda: sum(each.done() for each in sends) == 48)
        finally:
            release.set()
    assert sum(isinstance(each.exception(), ApplicationError) for each in sends) == 48


def test_a_thread_can_be_deleted_from_a_full_disk(rig, monkeypatch):
    thread, sync = rig.thread(), folder._sync
    thread.run("line", {"log": []})

    def refuse_bytes(descriptor):
        found = os.fstat(descriptor)
        if stat.S_ISREG(found.st_mode) and found.st_size:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(folder, "_sync", refuse_bytes)
    assert rig.http.delete(thread.path).status_code == 204
    assert not any(info.size for info in thread.store.list())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to an ancestor")
def test_a_child_in_a_session_of_its_own_ends_with_its_attempt(rig):
    thread = rig.thread()
    thread.join(thread.start_troubled("daemon"))

    wait_for(lambda: not is_alive(thread.log()[1]))


def test_searching_failed_threads_with_large_states_asks_no_guest_twice(rig):
    thread = rig.thread()
    with rig.settings({"temporal.run_restart.max_attempts": 0}):
        run = thread.run("troubled", {"log": [os.urandom(20_000).hex()], "plan": ["kill", 9]})
    assert kinds(run) == ["crash"]

    def search():
        return body_of(rig.http.post("/threads/search", json={"ids": [thread.id]}))

    first, invocations = search(), rig.invocations
    assert (search(), rig.invocations) == (first, invocations)


def test_a_question_that_your_own_process_asked_is_listed(rig):
    def ask(_):
        return interrupt("from outside?")

    with AgentVisorCheckpointer() as saver:
        graph = StateGraph(dict).add_node(ask).set_entry_point("ask").compile(checkpointer=saver)
        graph.invoke({}, {"configurable": {"thread_id": "outside"}})

    wait_for(
        lambda: "from outside?" in [each["value"] for each in body_of(rig.http.get("/approvals"))],
        10,
    )


def test_doctor_advises_an_account_with_a_small_quota():
    deployed = Deployed("desk")
    with Stubber(deployed._lambda) as aws:
        for quota in 10, 1000:
            aws.add_response(
                "get_account_settings", {"AccountLimit": {"ConcurrentExecutions": quota}}
            )
        with pytest.raises(Advice, match="only 10 functions"):
            deployed.has_capacity()
        assert "1,000" in deployed.has_capacity()


def test_a_guest_that_lambda_has_put_to_sleep_is_said_to_be_waking():
    functions = Functions(FunctionSettings(guest="desk-guest"))
    with Stubber(functions._client) as aws:
        aws.add_client_error("invoke", "ResourceNotReadyException", http_status_code=502)
        with pytest.raises(InvokeError, match="desk-guest is waking"):
            functions.ask_guest({})


def test_doctor_runs_its_probe_and_leaves_nothing(rig):
    result = CliRunner().invoke(main, ["doctor", "--live", "--url", str(rig.http.base_url)])

    assert (result.exit_code, result.output.count("ok      live: ")) == (0, 9), result.output
    assert "crash, lost sandbox, hand-off" in result.output
    assert not [
        each
        for each in rig.services.workflows.thread_ids()
        if rig.services.workflows.describe(each) and "doctor" in each
    ]
