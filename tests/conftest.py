"""Real servers for every test, and an environment that cannot reach a real account."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from xdist.scheduler import LoadFileScheduling

from agentvisor import aws
from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.temporal import NAMESPACE, temporal_server
from agentvisor.workflow.attributes import SEARCH_ATTRIBUTES
from tests.support.servers import fresh_s3_url, minio_server, moto_server

# These need more than Python, and have targets of their own.
collect_ignore = ["adapters/frameworks", "api/console", "maintenance/postgres", "manual", "peer"]

_FOREIGN_PREFIXES = ("AGENTVISOR_", "TEMPORAL_", "AWS_", "LANGSMITH_", "LANGCHAIN_")
_TEST_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "TEMPORAL_CONFIG_FILE": os.devnull,
    "TEMPORAL_VERSION_CHECK_DISABLED": "1",
    "LANGSMITH_TRACING": "false",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "SAM_CLI_TELEMETRY": "0",
    "DO_NOT_TRACK": "1",
}


def pytest_configure() -> None:
    for name in [name for name in os.environ if name.startswith(_FOREIGN_PREFIXES)]:
        del os.environ[name]
    os.environ.update(_TEST_ENVIRONMENT)


def pytest_xdist_make_scheduler(config: pytest.Config, log: Any) -> LoadFileScheduling | None:
    return _ByFolder(config, log) if config.getvalue("dist") == "loadscope" else None


class _ByFolder(LoadFileScheduling):
    """A folder's tests go to one process, so that the stack which they share starts once."""

    def _split_scope(self, nodeid: str) -> str:
        return nodeid.partition("::")[0].rpartition("/")[0]


@pytest.fixture(scope="session")
def temporal_address(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    [port] = free_ports(1)
    with temporal_server(tmp_path_factory.mktemp("temporal"), port, None, SEARCH_ATTRIBUTES):
        yield f"{LOOPBACK}:{port}"


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    with moto_server(tmp_path_factory.mktemp("moto")) as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def minio_endpoint(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    with minio_server(tmp_path_factory.mktemp("minio")) as endpoint:
        yield endpoint


@pytest.fixture
def s3_url(s3_endpoint: str, monkeypatch: pytest.MonkeyPatch) -> str:
    """An empty prefix on moto, with boto3 pointed at it here and in child processes."""
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3_endpoint)
    return fresh_s3_url()


@pytest.fixture
def secrets_manager(s3_endpoint: str, monkeypatch: pytest.MonkeyPatch) -> Iterator[Any]:
    """The client that this process's code then shares, pointed at moto."""
    monkeypatch.setenv("AWS_ENDPOINT_URL_SECRETS_MANAGER", s3_endpoint)
    aws.secrets_client.cache_clear()
    yield aws.secrets_client()
    aws.secrets_client.cache_clear()


@pytest.fixture
def minio_url(minio_endpoint: str, monkeypatch: pytest.MonkeyPatch) -> str:
    """Like `s3_url`, on MinIO."""
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", minio_endpoint)
    return fresh_s3_url()


@pytest.fixture
def environment(
    temporal_address: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> dict[str, str]:
    """Point this process at the shared Temporal server, with a task queue and store of its own."""
    variables = {
        "TEMPORAL_ADDRESS": temporal_address,
        "TEMPORAL_NAMESPACE": NAMESPACE,
        "AGENTVISOR_TEMPORAL_TASK_QUEUE": f"test-{uuid.uuid4().hex}",
        "AGENTVISOR_STORAGE_URL": (tmp_path / "blobs").as_uri(),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables
