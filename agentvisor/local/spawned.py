"""`agentvisor dev` as a child process on free ports, apart from the user's own stacks."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from agentvisor.client import Api
from agentvisor.local.data_dir import DataDir
from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.processes import Child
from agentvisor.model.errors import UnavailableError
from agentvisor.model.settings import variable_for

# The first start on a machine may have to download Temporal.
_START_TIMEOUT = 600
_TIMEOUT = 60
_POLL_INTERVAL = 0.05


class SpawnedStack:
    def __init__(self, child: Child, port: int, log: Path, env_file: Path) -> None:
        self.env_file = env_file
        self.url = f"http://{LOOPBACK}:{port}"
        self.api = Api(self.url)
        self._until_exit = threading.Thread(target=child.wait, daemon=True)
        self._until_exit.start()
        self._log = log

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
            return bool(self.api.get("/ok")["ok"])
        except UnavailableError:
            return False

    def _failure(self, message: str) -> UnavailableError:
        last_words = self._log.read_text(errors="replace").splitlines()[-15:]
        return UnavailableError("\n  ".join([message, *last_words]))


@contextmanager
def running_stack(
    config: Path, folder: Path, variables: Mapping[str, str] | None = None
) -> Iterator[SpawnedStack]:
    """Only what the stack leaves in `folder` outlives the block."""
    port, temporal_port, ui_port = free_ports(3)
    data_dir, log = DataDir(folder / "data"), folder / "dev.log"
    command = [sys.executable, "-m", "agentvisor", "dev", f"--config={config}"]
    command += [f"--port={port}", f"--temporal-port={temporal_port}", f"--ui-port={ui_port}"]
    command += [f"--data-dir={data_dir.path}"]
    # The user's settings may name a real bucket, cluster or tracing service.
    theirs = ("AGENTVISOR_", "TEMPORAL_", "LANGSMITH_", "LANGCHAIN_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    env |= {variable_for("storage.url"): data_dir.blobs_url, **(variables or {})}
    with log.open("wb") as output:
        child = Child(command, env, cwd=folder, output=output)
    try:
        stack = SpawnedStack(child, port, log, data_dir.env_file)
        stack.wait_until("it was ready", stack.is_ready, _START_TIMEOUT)
        yield stack
    finally:
        child.stop(grace=_TIMEOUT)
