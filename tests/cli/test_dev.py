"""`agentvisor dev` as a person runs it."""

import json
import os
import signal
import socket
import uuid

import psutil
import pytest

from tests.support import is_alive, wait_for
from tests.support.stack import DevStack

pytestmark = pytest.mark.slow

AGENT = """
import os, time
from typing import TypedDict

from langgraph.graph import START, StateGraph

class State(TypedDict):
    said: str

def say(state):
    while os.path.exists("hold"):
        open("held", "w").close()
        time.sleep(0.01)
    return {"said": "%s " + os.environ.get("NAME", "nobody")}

builder = StateGraph(State)
builder.add_node(say)
builder.add_edge(START, "say")
graph = builder.compile()
"""


def write_project(folder, *agents):
    graphs = {name: f"./{name}.py:graph" for name in agents}
    config = {"dependencies": ["."], "graphs": graphs, "env": ".env"}
    (folder / "langgraph.json").write_text(json.dumps(config))
    (folder / ".env").write_text("")
    (folder / "greeter.py").write_text(AGENT % "hello")
    (folder / "broken.py").write_text("import a_missing_library")
    return DevStack(folder, folder / "the data")


def start_run(stack, thread_id):
    runs = f"/threads/{thread_id}/runs"
    stack.http.post("/threads", json={"thread_id": thread_id}).raise_for_status()
    run = stack.http.post(runs, json={"assistant_id": "greeter", "input": {"said": ""}})
    return f"{runs}/{run.raise_for_status().json()['run_id']}"


def ended(stack, run):
    wait_for(lambda: stack.http.get(run).json()["status"] not in ("pending", "running"))
    return stack.http.get(run).json()


def greet(stack, thread_id):
    assert ended(stack, start_run(stack, thread_id))["status"] == "success"
    return said(stack, thread_id)


def said(stack, thread_id):
    return stack.http.get(f"/threads/{thread_id}/state").raise_for_status().json()["values"]["said"]


def refusal(stack):
    assert stack.launch().wait(120) == 1, stack.output
    assert "Traceback" not in stack.output
    return stack.output


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = write_project(tmp_path_factory.mktemp("project"), "greeter", "broken")
    (stack.project_dir / ".env").write_text("AGENTVISOR_TEMPORAL_TASK_QUEUE=from-dotenv")
    stack.extra_env["PYTHONDONTWRITEBYTECODE"] = ""
    with stack:
        yield stack


def test_it_prints_its_urls_and_warns_of_an_agent_that_does_not_load(stack):
    wait_for(lambda: "Environment" in stack.output)
    assert stack.url in stack.output
    assert f"http://127.0.0.1:{stack.ui_port}" in stack.output
    assert "Warning:" in stack.output
    assert "a_missing_library" in stack.output


def test_the_env_file_points_at_the_stack(stack):
    assert stack.env["TEMPORAL_ADDRESS"] == f"127.0.0.1:{stack.temporal_port}"
    assert stack.env["AGENTVISOR_STORAGE_URL"] == (stack.data_dir / "blobs").resolve().as_uri()
    assert stack.env["AGENTVISOR_TEMPORAL_TASK_QUEUE"] == "from-dotenv"


def test_it_listens_only_on_loopback(stack):
    processes = [psutil.Process(stack.process.pid), psutil.Process(stack.temporal_pid())]
    sockets = [connection for process in processes for connection in process.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_new_run_sees_edited_code_and_variables(stack):
    assert greet(stack, "before") == "hello nobody"
    # The same length and the same second: what a cached .pyc would not notice.
    source = stack.project_dir / "greeter.py"
    before = source.stat()
    source.write_text(AGENT % "howdy")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns + 1))
    with (stack.project_dir / ".env").open("a") as dotenv:
        dotenv.write("\nNAME=Ada")
    assert greet(stack, "after") == "howdy Ada"


@pytest.mark.parametrize("find", [DevStack.worker_pid, DevStack.temporal_pid])
def test_a_part_that_dies_is_started_again(stack, find):
    victim = find(stack)
    os.kill(victim, signal.SIGKILL)
    wait_for(lambda: not is_alive(victim) and find(stack) != victim)
    wait_for(lambda: stack.http.get(f"/threads/{uuid.uuid4()}").status_code == 404)
    assert greet(stack, str(uuid.uuid4()))


def test_a_second_stack_on_the_same_data_is_refused(stack):
    assert "another `agentvisor dev` is using" in refusal(
        DevStack(stack.project_dir, stack.data_dir)
    )
    assert stack.env["TEMPORAL_ADDRESS"] == f"127.0.0.1:{stack.temporal_port}"


def test_threads_outlive_every_way_of_stopping_and_no_process_does(tmp_path):
    stack = write_project(tmp_path, "greeter")
    with stack:
        greet(stack, "kept")
        assert stack.stop(signal.SIGKILL) == -signal.SIGKILL
        assert said(stack.start(), "kept") == "hello nobody"
        assert stack.stop(signal.SIGINT) == 0
    with DevStack(tmp_path, stack.data_dir) as on_other_ports:
        assert said(on_other_ports, "kept") == "hello nobody"
        assert on_other_ports.stop(signal.SIGTERM) == 0
    assert "Traceback" not in stack.output + on_other_ports.output


def test_a_run_cut_by_a_stop_carries_on_and_the_lambda_timeout_holds(tmp_path):
    stack = write_project(tmp_path, "greeter")
    # So long that only the stack's own report of the dead guest can bring on the restart.
    stack.extra_env["AGENTVISOR_TEMPORAL_HEARTBEAT_TIMEOUT"] = "10m"
    stack.extra_env["AGENTVISOR_TEMPORAL_RUN_RESTART_INITIAL_INTERVAL"] = "0"
    (tmp_path / "hold").touch()
    with stack:
        run = start_run(stack, "cut")
        wait_for((tmp_path / "held").exists)
        assert stack.guest_pids()
        stack.stop()
        stack.lambda_timeout = 8
        attempts = ended(stack.start(), run)["attempts"]
    assert (attempts[0]["kind"], attempts[-1]["kind"]) == ("crash", "timeout")


def test_a_missing_bucket_is_named(tmp_path, s3_url):
    stack = write_project(tmp_path, "greeter")
    stack.extra_env["AGENTVISOR_STORAGE_URL"] = "s3://no-such-bucket"
    assert "no-such-bucket" in refusal(stack)


def test_a_taken_port_is_named(tmp_path):
    stack = write_project(tmp_path, "greeter")
    with socket.create_server(("127.0.0.1", stack.ui_port)):
        message = f"Error: port {stack.ui_port} is in use; choose another with --ui-port\n"
        assert refusal(stack) == message
    assert not stack.data_dir.exists()


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("langgraph.json", "{", "langgraph.json"),
        ("agentvisor.toml", "[temporal]\nrun_timout = 5", "did you mean temporal.run_timeout"),
        (".env", "AGENTVISOR_STORAGE_URL=ftp://files", "ftp://files"),
        ("greeter.py", "import a_missing_library", "a_missing_library"),
    ],
)
def test_a_broken_project_gets_one_message_and_leaves_nothing(tmp_path, file, text, cause):
    stack = write_project(tmp_path, "greeter")
    (tmp_path / file).write_text(text)
    assert cause in refusal(stack)
    assert not stack.data_dir.exists()
