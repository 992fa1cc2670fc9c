"""The real handlers in cold sandboxes, under AWS's own runtime client where it exists: Linux."""

import sys

import psutil
import pytest

from agentvisor.local.lambdas.invocations import OWN_RUNTIME
from tests.api.client import kinds
from tests.guest.memory_cap import memory_cap
from tests.support import is_alive

RUNTIME = (sys.executable, "-m", "awslambdaric") if sys.platform == "linux" else OWN_RUNTIME
MEMORY_CAP = 300 * 2**20


@pytest.fixture(scope="module")
def function():
    return {"runtime": RUNTIME}


@pytest.mark.parametrize(
    ("victim", "reason"), [("agent", "SIGKILL"), ("supervisor", "Runtime.ExitError")]
)
def test_running_out_of_memory_is_a_crash_whichever_process_is_chosen(thread, victim, reason):
    run = thread.start_troubled("memory", times=1)
    agent = psutil.Process(thread.await_effect("middle")["pid"])
    sandbox = [agent, agent.parent(), agent.parent().parent()]
    with memory_cap(sandbox if victim == "agent" else sandbox[::-1], MEMORY_CAP) as cap:
        thread.open_gate()
        cap.await_kill()
    run = thread.join(run)

    assert kinds(run) == ["crash", "finished"]
    assert reason in run["attempts"][0]["reason"]
    assert thread.effects() == ["one", "middle", "middle", "two"]
    assert not is_alive(agent)


def test_lambdas_own_timeout_is_a_deadline(rig, thread):
    thread.run("line", {"log": []})  # warms the sandbox, so that the short timeout is not its start
    with rig.function_timeout(6):
        run = thread.start_troubled("hang", times=1)
        agent = psutil.Process(thread.await_effect("middle")["pid"])
    agent.parent().parent().suspend()  # or the supervisor would cut the step first
    run = thread.join(run)

    assert "Sandbox.Timedout" in [result.get("errorType") for result in rig.results[thread.id]]
    assert kinds(run) == ["deadline", "finished"]
    assert thread.log() == ["one", "two", "one", "middle", "two"]
    assert not is_alive(agent)
