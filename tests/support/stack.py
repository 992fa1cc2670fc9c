"""The real `agentvisor dev`, as a subprocess on free ports."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import httpx
import psutil

from agentvisor.environment import read_env_file
from agentvisor.local.ports import LOOPBACK, free_ports
from tests.support import is_alive, wait_for


class DevStack:
    """Can be stopped and started again: it keeps its data directory, ports and output."""

    def __init__(
        self,
        project_dir: Path,
        data_dir: Path,
        env: Mapping[str, str] | None = None,
        lambda_timeout: float | None = None,
        concurrency: int | None = None,
        python: str = sys.executable,
    ) -> None:
        self.python = python
        self.project_dir = Path(project_dir)
        self.data_dir = Path(data_dir)
        self.port, self.temporal_port, self.ui_port = free_ports(3)
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.extra_env = dict(env or {})
        self.lambda_timeout = lambda_timeout
        self.concurrency = concurrency
        self.process: subprocess.Popen[bytes] | None = None
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (read after the stack stops)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
        print(self.output)  # pytest shows it beside a failure

    def launch(self) -> subprocess.Popen[bytes]:
        """Start the command without waiting for it to be ready."""
        flags = {
            "--port": self.port,
            "--temporal-port": self.temporal_port,
            "--ui-port": self.ui_port,
            "--data-dir": self.data_dir,
            "--lambda-timeout": self.lambda_timeout,
            "--concurrency": self.concurrency,
        }
        arguments = [f"{flag}={value}" for flag, value in flags.items() if value is not None]
        self.process = subprocess.Popen(
            [self.python, "-m", "agentvisor", "dev", *arguments],
            cwd=self.project_dir,
            env=os.environ | self.extra_env,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
        )
        return self.process

    def start(self) -> Self:
        process = self.launch()

        def is_ready() -> bool:
            assert process.poll() is None, f"agentvisor dev exited:\n{self.output}"
            try:
                return self.http.get("/ok").is_success
            except httpx.TransportError:
                return False

        try:
            wait_for(is_ready, timeout=120, what="agentvisor dev")
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self, signum: int = signal.SIGTERM) -> int | None:
        """Signal the command alone, wait until all it started has ended, and return its status."""
        if self.process is None:
            return None
        started = self.descendants()
        self.process.send_signal(signum)
        try:
            status = self.process.wait(60)
            wait_for(lambda: not any(map(is_alive, started)), 20, "the stack's processes to end")
        finally:
            self.process.kill()
            for leftover in started:
                with suppress(psutil.NoSuchProcess):
                    leftover.kill()
        return status

    @property
    def output(self) -> str:
        """Everything that the stack and its agents have printed, over all starts."""
        descriptor = self._output.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    @property
    def env(self) -> dict[str, str]:
        """The variables that point another process at this stack."""
        return read_env_file(self.data_dir / "env")

    def command(self, *arguments: str, timeout: float = 120) -> subprocess.CompletedProcess[str]:
        """Run another `agentvisor` command, pointed at this stack."""
        return subprocess.run(
            [self.python, "-m", "agentvisor", *arguments],
            cwd=self.project_dir,
            env=os.environ | self.env,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def descendants(self, recursive: bool = True) -> list[psutil.Process]:
        if self.process is None or self.process.poll() is not None:
            return []
        return psutil.Process(self.process.pid).children(recursive)

    def worker_pid(self) -> int:
        return wait_for(lambda: self._children_with("worker"), what="the worker")[0]

    def temporal_pid(self) -> int:
        return wait_for(lambda: self._children_with("start-dev"), what="the Temporal server")[0]

    def guest_pids(self) -> list[int]:
        """The sandbox processes, busy or idle. Each is the supervisor of the attempt it runs."""
        return self._children_with("agentvisor.guest.handler.handler")

    def _children_with(self, argument: str) -> list[int]:
        pids = []
        for child in self.descendants(recursive=False):
            with suppress(psutil.Error):
                if argument in child.cmdline():
                    pids.append(child.pid)
        return pids
