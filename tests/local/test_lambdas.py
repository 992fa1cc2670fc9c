"""The local Lambda, driven by boto3 as the worker drives the real one."""

import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from agentvisor.local.lambdas.host import LambdaHost
from agentvisor.local.lambdas.invocations import OWN_RUNTIME, Function
from tests.support import is_alive, wait_for

RUNTIMES = {"ours": OWN_RUNTIME}
if sys.platform == "linux":  # AWS builds its client for nothing else
    RUNTIMES["aws"] = (sys.executable, "-m", "awslambdaric")

on_each_runtime = pytest.mark.parametrize("runtime", RUNTIMES.values(), ids=RUNTIMES)


class Probe:
    def __init__(self, handler="probe.handler", **options):
        env = {**os.environ, "PYTHONPATH": str(Path(__file__).with_name("handlers"))}
        self.failures = SimpleQueue()
        function = Function("probe", handler, env, **options)
        self.host = LambdaHost(function, lambda record, _: self.failures.put(record))
        config = Config(retries={"total_max_attempts": 1}, max_pool_connections=50)
        self.client = boto3.client("lambda", endpoint_url=self.host.url, config=config)

    def call(self, **event):
        response = self.client.invoke(FunctionName="probe", Payload=json.dumps(event, default=str))
        result = json.load(response["Payload"])
        assert response.get("FunctionError") == ("Unhandled" if "errorType" in result else None)
        return result

    def send(self, **event):
        response = self.client.invoke(
            FunctionName="probe", InvocationType="Event", Payload=json.dumps(event, default=str)
        )
        assert response["StatusCode"] == 202
        return response["ResponseMetadata"]["RequestId"]

    def failure(self):
        return self.failures.get(timeout=60)


@pytest.fixture
def start():
    with ExitStack() as hosts:

        def start(**options):
            probe = Probe(**options)
            hosts.enter_context(probe.host)
            return probe

        yield start


@pytest.fixture
def arrivals(tmp_path):
    (tmp_path / "arrivals").mkdir()
    return tmp_path / "arrivals"


def arrived(folder, count):
    wait_for(lambda: len(os.listdir(folder)) >= count)
    return [int(name) for name in os.listdir(folder)]


@on_each_runtime
def test_a_sandbox_is_reused_even_after_its_handler_raises(start, runtime):
    probe = start(runtime=runtime, timeout=100)
    first = probe.call(text="naïve")
    assert first["event"] == {"text": "naïve"}
    assert 0 < first["remaining"] <= 100_000

    error = probe.call(end="raise")
    assert (error["errorType"], error["errorMessage"]) == ("KeyError", "'card'")
    assert "probe.py" in error["stackTrace"][-1]
    assert probe.call(end="unmarshallable")["errorType"] == "Runtime.MarshalError"

    second = probe.call()
    assert second["pid"] == first["pid"]
    assert second["request_id"] != first["request_id"]


@on_each_runtime
@pytest.mark.parametrize(
    ("handler", "error_type"),
    [
        ("absent.handler", "Runtime.ImportModuleError"),
        ("probe.absent", "Runtime.HandlerNotFound"),
        ("raises_on_import.handler", "LookupError"),
    ],
)
def test_a_failed_init_fails_each_invocation(start, runtime, handler, error_type):
    probe = start(runtime=runtime, handler=handler)
    assert probe.call()["errorType"] == error_type
    probe.send()
    assert probe.failure()["responsePayload"]["errorType"] == error_type


@pytest.mark.parametrize(
    ("event", "error_type", "message"),
    [
        ({"end": "kill"}, "Runtime.ExitError", "Runtime exited with error: signal: killed"),
        ({"end": "exit", "code": 3}, "Runtime.ExitError", "with error: exit status 3"),
        ({"end": "exit", "code": 0}, "Runtime.ExitError", "without providing a reason"),
        ({"end": "huge"}, "Function.ResponseSizeTooLarge", "(6291556 bytes)."),
    ],
)
def test_a_sandbox_that_fails_is_reported_and_replaced(start, event, error_type, message):
    probe = start()
    error = probe.call(**event)
    assert error["errorType"] == error_type
    assert error["errorMessage"].endswith(message)
    assert "pid" in probe.call()


def test_a_runtime_that_dies_before_it_speaks_is_reported(start):
    error = start(runtime=("sh", "-c", "exit 7")).call()
    assert error["errorMessage"].endswith("exit status 7")


@on_each_runtime
def test_a_timeout_kills_the_whole_group_and_reaches_the_destination(start, runtime, tmp_path):
    probe = start(runtime=runtime, timeout=1)
    event = {"spawn": str(tmp_path / "child"), "until": str(tmp_path / "never")}
    request_id = probe.send(**event)

    record = probe.failure()
    assert record["requestPayload"] == event
    assert record["requestContext"]["requestId"] == request_id
    assert record["requestContext"]["condition"] == "RetriesExhausted"
    assert record["responseContext"]["functionError"] == "Unhandled"
    assert record["responsePayload"] == {
        "errorType": "Sandbox.Timedout",
        "errorMessage": f"RequestId: {request_id} Error: Task timed out after 1.00 seconds",
    }
    wait_for(lambda: not is_alive(int((tmp_path / "child").read_text())))


def test_a_sandbox_that_died_while_idle_costs_no_invocation(start, tmp_path):
    probe = start()
    pid = probe.call(spawn=tmp_path / "child")["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not is_alive(int((tmp_path / "child").read_text())))
    assert probe.call()["pid"] != pid


def test_events_queue_at_the_cap_and_never_starve_calls(start, arrivals, tmp_path):
    probe = start(max_events=2)
    for _ in range(2):
        probe.send(arrive=arrivals, until=tmp_path / "go")
    busy = arrived(arrivals, 2)
    probe.send(end="raise")

    assert probe.call()["pid"] not in busy
    assert probe.failures.empty()
    (tmp_path / "go").touch()
    assert probe.failure()["requestPayload"] == {"end": "raise"}


def test_an_event_that_is_too_old_never_runs(start, arrivals):
    probe = start(max_event_age=0)
    probe.send(arrive=arrivals)
    record = probe.failure()
    assert record["requestContext"]["condition"] == "EventAgeExceeded"
    assert "responsePayload" not in record
    assert not os.listdir(arrivals)


def test_many_callers_each_get_their_own_answer_from_a_few_sandboxes(start):
    probe = start(max_calls=3)
    with ThreadPoolExecutor(50) as callers:
        results = list(callers.map(lambda n: probe.call(n=n), range(300)))
    assert [result["event"]["n"] for result in results] == list(range(300))
    assert len({result["pid"] for result in results}) <= 3


def test_idle_sandboxes_retire_except_the_last(start, arrivals, tmp_path):
    probe = start(max_idle=0.1)
    for _ in range(3):
        probe.send(arrive=arrivals, until=tmp_path / "go")
    pids = arrived(arrivals, 3)
    (tmp_path / "go").touch()
    wait_for(lambda: sum(map(is_alive, pids)) == 1)
    assert probe.call()["pid"] in pids


def test_closing_reports_what_it_cuts_short(start, arrivals, tmp_path):
    probe = start(max_events=1)
    probe.send(arrive=arrivals, until=tmp_path / "never")
    probe.send(queued=True)
    [pid] = arrived(arrivals, 1)

    probe.host.close()
    assert not is_alive(pid)
    assert probe.failure()["responsePayload"]["errorType"] == "Runtime.ExitError"
    assert probe.failure()["requestPayload"] == {"queued": True}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"FunctionName": "other"}, "ResourceNotFoundException"),
        ({"Payload": b"{"}, "InvalidRequestContentException"),
        ({"Payload": b" " * 2**20 + b"1", "InvocationType": "Event"}, "RequestTooLargeException"),
    ],
)
def test_bad_invocations_get_the_errors_of_aws(start, arguments, code):
    with pytest.raises(ClientError, match=code):
        start().client.invoke(**{"FunctionName": "probe", **arguments})
