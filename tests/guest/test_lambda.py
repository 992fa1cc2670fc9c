"""The real handlers in cold sandboxes, under AWS's own runtime client where it exists: Linux."""

import sys

import psutil
import pytest

from agentvisor.local.lambdas.invocations import OWN_RUNTIME
from tests.api.client import kinds
from tests.support import is_alive

pytestmark = pytest.mark.slow

RUNTIME = (sys.executable, "-m", "awslambdaric") if sys.platform == "linux" else OWN_RUNTIME


@pytest.fixture(scope="module")
def function():
    return {"runtime": RUNTIME}


@pytest.mark.parametrize(
    ("victim", "reason"), [("agent", "SIGKILL"), ("supervisor", "Runtime.ExitError")]
)
def test_the_oom_killers_signal_is_a_crash_whichever_process_gets_it(thread, victim, reason):
    """The test sends the SIGKILL: to provoke the kernel's, it would have to alter the host."""
    run = thread.start_troubled("hang", times=1)
    agent = psutil.Process(thread.await_effect("middle")["pid"])
    (agent if victim == "agent" else agent.parent().parent()).kill()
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
