from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from tests.support.stack import DevStack

PROJECT = Path(__file__).with_name("project")


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    settings = {
        "AGENTVISOR_TEMPORAL_RUN_RESTART_INITIAL_INTERVAL": "50ms",
        "AGENTVISOR_STREAMING_REJOIN_GRACE": "3s",
    }
    with DevStack(PROJECT, tmp_path_factory.mktemp("data"), settings) as stack:
        yield stack


@pytest.fixture
def client(stack):
    with get_sync_client(url=stack.url, api_key=None) as client:
        yield client


@pytest.fixture
def thread_id(client):
    return client.threads.create()["thread_id"]


@pytest.fixture
def steered(tmp_path):
    """An input for the agents that wait for `tmp_path / "gate"`."""
    yield {"log": [], "folder": str(tmp_path)}
    (tmp_path / "gate").touch()
