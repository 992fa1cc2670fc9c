"""LangGraph's own server, from the environment that `make bench` installs for it."""

import os
import random
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.processes import Child
from benchmarks.support.lab import Lab
from tests.peer.servers import PEER as PROGRAM
from tests.support import is_alive, wait_for

PEER = "langgraph dev"


@contextmanager
def langgraph_dev(lab: Lab, project: Path) -> Iterator[httpx.Client]:
    folder, [port] = lab.folder(), free_ports(1)
    copy = shutil.copytree(project, folder / "project")  # it keeps its state beside the agent
    command = [str(PROGRAM), "dev", "--no-browser", "--no-reload", "--allow-blocking"]
    command += ["--host", LOOPBACK, "--port", str(port)]
    log = folder / "server.log"
    with log.open("wb") as output:
        server = Child(command, os.environ, cwd=copy, output=output)

    def is_ready() -> bool:
        assert is_alive(server.pid), log.read_text()
        with suppress(httpx.TransportError):
            return http.get("/ok").is_success
        return False

    try:
        with httpx.Client(
            base_url=f"http://{LOOPBACK}:{port}", timeout=60, trust_env=False
        ) as http:
            wait_for(is_ready, 180, PEER)
            yield http
    finally:
        server.kill()


def out_of_step() -> None:
    """A host that polls its queue would otherwise be met at the same phase every time."""
    time.sleep(random.uniform(0.1, 0.6))
