"""Each server, hosting its own copy of a project."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.processes import Child
from tests.support import is_alive, wait_for
from tests.support.stack import DevStack

PROJECTS = Path(__file__).with_name("projects")
PEER = Path(__file__).parents[2] / ".tools/peer/bin/langgraph"


class Server(NamedTuple):
    url: str
    project: Path


@contextmanager
def ours(project: str, folder: Path) -> Iterator[Server]:
    copy = shutil.copytree(PROJECTS / project, folder / "project")
    with DevStack(copy, folder / "data") as stack:
        yield Server(stack.url, copy)


@contextmanager
def peer(project: str, folder: Path) -> Iterator[Server]:
    copy, log = shutil.copytree(PROJECTS / project, folder / "project"), folder / "log"
    [port] = free_ports(1)
    url = f"http://{LOOPBACK}:{port}"
    command = [str(PEER), "dev", f"--host={LOOPBACK}", f"--port={port}", "--no-browser"]
    command += ["--no-reload", "--allow-blocking", "--n-jobs-per-worker=20"]
    with log.open("wb") as output:
        server = Child(command, os.environ, cwd=copy, output=output)

    def is_ready() -> bool:
        assert is_alive(server.pid), log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/ok", trust_env=False).is_success
        return False

    try:
        wait_for(is_ready, timeout=120, what="langgraph dev")
        yield Server(url, copy)
    finally:
        server.kill()
