import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support import is_alive, wait_for

FORGETFUL_BANK = """
from agentvisor.cli import main
from agentvisor.local.demo.bank import Bank

Bank.recall = lambda self, key: None
main()
"""


@contextmanager
def demo(tmp_path, program=("-m", "agentvisor"), **env):
    """The command in a process group of its own, as a terminal would run it."""
    with subprocess.Popen(
        [sys.executable, *program, "demo"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path), "COLUMNS": "200"} | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # ignored in the background
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_demo_tells_the_job_and_ignores_the_users_own_settings(tmp_path):
    with demo(tmp_path, AGENTVISOR_STORAGE_URL=(tmp_path / "theirs").as_uri()) as process:
        output, _ = process.communicate()

    assert process.returncode == 0, output
    beats = ["SIGKILL", "knows the key", "pauses", "is stopped", "/approve", "22 calls, 21 effects"]
    assert sorted(beats, key=output.index) == beats
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_demo_fails_if_the_bank_blocks_a_card_twice(tmp_path):
    with demo(tmp_path, program=("-c", FORGETFUL_BANK)) as process:
        output, _ = process.communicate()

    assert process.returncode == 1
    assert "'block card-07' was carried out twice, expected once" in output
    assert "Traceback" not in output


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "sigterm"])
@pytest.mark.slow
def test_an_interrupted_demo_leaves_nothing_behind(tmp_path, signum):
    with demo(tmp_path) as process:
        assert any("SIGKILL" in line for line in process.stdout)
        started = psutil.Process(process.pid).children(recursive=True)
        assert any("temporal" in child.name() for child in started if is_alive(child))
        os.killpg(process.pid, signum)
        output, _ = process.communicate()

    assert process.returncode != 0
    assert "Traceback" not in output
    wait_for(lambda: not any(map(is_alive, started)), what="the demo's processes to end")
    assert list(tmp_path.iterdir()) == []
