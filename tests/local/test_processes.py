import os
import signal
import subprocess
import sys

import psutil

from agentvisor.local.processes import Child, Service
from tests.support import is_alive, wait_for

STUBBORN = ["sh", "-c", "trap '' TERM; sleep 600 & wait"]


def family(pid):
    process = psutil.Process(pid)
    return [process, *wait_for(process.children)]


def test_children_and_grandchildren_end_when_their_owner_is_killed():
    script = f"""
import os, time
from agentvisor.local.processes import Child
child = Child({STUBBORN}, os.environ)
print(child.pid, flush=True)
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as owner:
        started = family(int(owner.stdout.readline()))
        owner.kill()
    wait_for(lambda: not any(map(is_alive, started)))


def test_a_child_that_ignores_the_request_to_stop_is_killed():
    child = Child(STUBBORN, os.environ)
    started = family(child.pid)
    child.stop(grace=0.05)
    assert child.wait() == -signal.SIGKILL
    wait_for(lambda: not any(map(is_alive, started)))


def test_a_service_is_started_again_without_its_leftovers(caplog):
    service = Service("sleeper", STUBBORN, os.environ)
    first = family(service.pid)
    first[0].kill()
    wait_for(lambda: service.pid != first[0].pid)
    second = family(service.pid)
    service.stop(grace=0)

    wait_for(lambda: not any(map(is_alive, first + second)))
    assert caplog.messages == ["The sleeper ended (signal: killed). Starting it again."]
