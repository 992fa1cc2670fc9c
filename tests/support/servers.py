"""S3 servers on loopback. Each runs in its own process, which ends with the test run."""

import os
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import boto3
import httpx

from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.processes import Child
from agentvisor.local.programs import Program
from tests.support import is_alive, wait_for

BUCKET = "agentvisor-tests"
MINIO = Program("minio", "minio-server", "2025.01.20.14.49.07")


def moto_server(folder: Path) -> AbstractContextManager[str]:
    [port] = free_ports(1)
    command = [sys.executable, "-m", "moto.server", "--host", LOOPBACK, "--port", str(port)]
    return _s3_server(command, {}, folder, port, health_path="/moto-api/")


def minio_server(folder: Path, port: int | None = None) -> AbstractContextManager[str]:
    port = port or free_ports(1)[0]
    command = [str(MINIO.find()), "server", str(folder / "data"), "--quiet"]
    command += ["--address", f"{LOOPBACK}:{port}", "--certs-dir", str(folder / "certs")]
    env = {
        "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    return _s3_server(command, env, folder, port, health_path="/minio/health/cluster")


def fresh_s3_url() -> str:
    """An empty prefix in the bucket that both servers have."""
    return f"s3://{BUCKET}/{uuid.uuid4().hex}"


@contextmanager
def _s3_server(
    command: Sequence[str], env: Mapping[str, str], folder: Path, port: int, health_path: str
) -> Iterator[str]:
    endpoint = f"http://{LOOPBACK}:{port}"
    log_file = folder / "server.log"
    with log_file.open("ab") as output:
        server = Child(command, {**os.environ, **env}, output=output)

    def is_ready() -> bool:
        assert is_alive(server.pid), log_file.read_text()
        try:
            return httpx.get(endpoint + health_path, trust_env=False).is_success
        except httpx.TransportError:
            return False

    try:
        wait_for(is_ready, what=endpoint)
        s3 = boto3.client("s3", endpoint_url=endpoint)
        if not s3.list_buckets()["Buckets"]:
            s3.create_bucket(Bucket=BUCKET)
        yield endpoint
    finally:
        server.kill()
