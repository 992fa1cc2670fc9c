"""The servers that benchmarks share. Each is fetched and started when it is first asked for."""

import os
import sys
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.processes import Child
from agentvisor.local.temporal import NAMESPACE, temporal_server
from agentvisor.workflow.attributes import SEARCH_ATTRIBUTES
from tests.conftest import pytest_configure as isolate_environment
from tests.support.servers import fresh_s3_url, minio_server, moto_server


class Lab(ExitStack):
    """Whatever is entered into it is stopped when the last benchmark ends."""

    def __init__(
        self,
        output: Path,
        *,
        quick: bool,
        conversations: Path | None = None,
        timeline: bool = False,
        checkout: Path | None = None,
        against: Path | None = None,
    ) -> None:
        super().__init__()
        self.output = output
        self.quick = quick
        self.conversations = conversations
        self.timeline = timeline
        self.checkout = checkout
        self.against = against

    def __enter__(self) -> Self:
        isolate_environment()
        self._root = self.enter_context(tempfile.TemporaryDirectory(prefix="agentvisor-bench-"))
        return self

    def scaled(self, size: int) -> int:
        return max(size // 10, 1) if self.quick else size

    def folder(self) -> Path:
        """A new, empty one."""
        return Path(tempfile.mkdtemp(dir=self._root))

    @cached_property
    def minio(self) -> str:
        return self.enter_context(minio_server(self.folder()))

    @cached_property
    def moto(self) -> str:
        return self.enter_context(moto_server(self.folder()))

    @cached_property
    def postgres(self) -> str:
        from tests.support.postgres import postgres_server  # only its users need the driver

        return self.enter_context(postgres_server())

    def connect(self) -> None:
        """Point this process and its children at MinIO and Temporal, with a worker running."""
        os.environ.update(self._environment)

    @cached_property
    def _environment(self) -> dict[str, str]:
        [port] = free_ports(1)
        self.enter_context(temporal_server(self.folder(), port, None, SEARCH_ATTRIBUTES))
        variables = {
            "TEMPORAL_ADDRESS": f"{LOOPBACK}:{port}",
            "TEMPORAL_NAMESPACE": NAMESPACE,
            "AWS_ENDPOINT_URL_S3": self.minio,
            "AGENTVISOR_STORAGE_URL": fresh_s3_url(),
            "AGENTVISOR_TEMPORAL_MAX_CHECKPOINT_HISTORY": "0",
        }
        with (self.folder() / "worker.log").open("wb") as output:
            command = [sys.executable, "-m", "agentvisor", "worker"]
            worker = Child(command, os.environ | variables, output=output)
        self.callback(worker.kill)
        return variables
