"""From a person's answer to the run's result, against `langgraph dev`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from statistics import median

import httpx

from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.processes import Child
from benchmarks.stack.hosted import PROJECT, dev_stack, interleaved, spread, time_approval
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table
from tests.support import is_alive, wait_for

_PEER = "langgraph dev"
_PEER_PACKAGES = ("langgraph-cli[inmem]==0.4.40", "langgraph-api==0.16.7")


def run(lab: Lab) -> Iterator[Table | Measure]:
    with ExitStack() as servers:
        peer = servers.enter_context(_langgraph_dev(lab))  # first, since it may fail to install
        hosts = {
            "agentvisor dev": servers.enter_context(dev_stack(lab, on_minio=False)).http,
            "agentvisor dev on MinIO": servers.enter_context(dev_stack(lab, on_minio=True)).http,
            _PEER: peer,
        }
        trials = {name: partial(time_approval, http) for name, http in hosts.items()}
        times = interleaved(trials, lab.scaled(30))
    shares = {name: median(taken) / median(times[_PEER]) for name, taken in times.items()}
    rows = [(name, *spread(taken), f"{shares[name]:.2f}") for name, taken in times.items()]
    yield Table("Approve to result", ("Host", "Median", "Slowest", f"Against {_PEER}"), rows)
    del shares[_PEER]
    for name, share in shares.items():
        yield Measure(f"Approve to result, {name} against {_PEER}", share, "x", must=0.5, aim=0.2)


@contextmanager
def _langgraph_dev(lab: Lab) -> Iterator[httpx.Client]:
    """In an environment of its own, since it needs an older protobuf than the one we pin."""
    folder, [port] = lab.folder(), free_ports(1)
    uv, venv = [sys.executable, "-m", "uv", "--quiet"], folder / "venv"
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    packages = [*_PEER_PACKAGES, f"langgraph=={version('langgraph')}"]
    subprocess.run([*uv, "pip", "install", "--python", venv, *packages], check=True)
    project = shutil.copytree(PROJECT, folder / "project")  # it keeps its state beside the agent

    command = [str(venv / "bin" / "langgraph"), "dev", "--no-browser", "--no-reload"]
    command += ["--host", LOOPBACK, "--port", str(port)]
    env = os.environ | {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    log = folder / "server.log"
    with log.open("wb") as output:
        server = Child(command, env, cwd=project, output=output)

    def is_ready() -> bool:
        assert is_alive(server.pid), log.read_text()
        with suppress(httpx.TransportError):
            return http.get("/ok").is_success
        return False

    try:
        with httpx.Client(
            base_url=f"http://{LOOPBACK}:{port}", timeout=60, trust_env=False
        ) as http:
            wait_for(is_ready, 180, _PEER)
            yield http
    finally:
        server.kill()
