"""`agentvisor dev` as a child process, and the little HTTP that the demo speaks to it."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.processes import Child
from agentvisor.model.errors import AgentVisorError

# The first start on a machine may have to download Temporal.
_START_TIMEOUT = 600
_TIMEOUT = 60
_POLL_INTERVAL = 0.05


class DemoError(AgentVisorError):
    """The job did not go as promised."""


class Stack:
    """A client of a running stack."""

    def __init__(self, child: Child, port: int, log: Path) -> None:
        self._until_exit = threading.Thread(target=child.wait, daemon=True)
        self._until_exit.start()
        self._port = port
        self._log = log

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self._port}"

    def get(self, path: str) -> Any:
        return self._request("GET", path, None)

    def post(self, path: str, body: object) -> Any:
        return self._request("POST", path, json.dumps(body))

    def wait_until(self, what: str, holds: Callable[[], bool], timeout: float = _TIMEOUT) -> None:
        deadline = time.monotonic() + timeout
        while not holds():
            if not self._until_exit.is_alive():
                raise self._failure(f"agentvisor dev exited before {what}")
            if time.monotonic() > deadline:
                raise self._failure(f"{timeout:.0f} s passed before {what}")
            time.sleep(_POLL_INTERVAL)

    def is_ready(self) -> bool:
        try:
            return bool(self.get("/ok")["ok"])
        except DemoError:
            return False

    def _request(self, method: str, path: str, body: str | None) -> Any:
        try:
            with closing(HTTPConnection(LOOPBACK, self._port, timeout=_TIMEOUT)) as connection:
                connection.request(method, path, body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                text = response.read().decode()
        except OSError as error:
            raise self._failure(f"{method} {path} failed: {error}") from None
        if response.status >= 300:
            raise self._failure(f"{method} {path} answered {response.status}: {text}")
        return json.loads(text)

    def _failure(self, message: str) -> DemoError:
        last_words = self._log.read_text(errors="replace").splitlines()[-15:]
        return DemoError("\n  ".join([message, *last_words]))


@contextmanager
def running_stack(config: Path, folder: Path) -> Iterator[Stack]:
    """Run a stack on free ports. Only what it leaves in `folder` outlives the block."""
    port, temporal_port, ui_port = free_ports(3)
    command = [sys.executable, "-m", "agentvisor", "dev", f"--config={config}"]
    command += [f"--port={port}", f"--temporal-port={temporal_port}", f"--ui-port={ui_port}"]
    command += [f"--data-dir={folder / 'data'}"]
    log = folder / "dev.log"
    with log.open("wb") as output:
        child = Child(command, _neutral_environment(), cwd=folder, output=output)
    try:
        stack = Stack(child, port, log)
        stack.wait_until("it was ready", stack.is_ready, _START_TIMEOUT)
        yield stack
    finally:
        child.stop(grace=_TIMEOUT)


def _neutral_environment() -> dict[str, str]:
    """The user's settings may name a real bucket or cluster, which a demo must not touch."""
    theirs = ("AGENTVISOR_", "TEMPORAL_", "LANGSMITH_", "LANGCHAIN_")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
