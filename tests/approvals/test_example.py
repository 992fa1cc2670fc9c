"""The bank of `examples/`, run as its README says."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.adapters.examples import EXAMPLES
from tests.api.client import Thread, body_of
from tests.manual.pages import STRICT_SHELL, snippets
from tests.support.stack import DevStack

pytestmark = pytest.mark.slow

BANK = EXAMPLES / "bank"


def test_the_readme(tmp_path):
    _, *commands = (code for _, code in snippets(BANK / "README.md"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with DevStack(BANK, tmp_path) as stack:
        script = STRICT_SHELL + "".join(commands).replace(":8090", f":{stack.port}")
        env = os.environ | {"PATH": path, "AGENTVISOR_URL": stack.url}
        shown = subprocess.check_output(["bash", "-c", script], env=env, text=True)

        assert "Close acct-4471?" in shown
        assert shown.count("approved") >= 3
        assert Thread(stack.http, "tonight").read()["values"]["closed"] == ["acct-4471"]
        assert body_of(stack.http.post("/runs/crons/count", json={})) == 1


def test_its_own_tests_pass():
    command = [sys.executable, "-m", "pytest", "-c", os.devnull, "--rootdir", BANK]
    tested = subprocess.run([*command, "-p", "no:cacheprovider"], cwd=BANK, capture_output=True)
    assert b"2 passed" in tested.stdout, tested.stdout.decode()
