from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from tests.support.front import BUFFERED, front_door
from tests.support.servers import fresh_s3_url
from tests.support.stack import DevStack

collect_ignore = ["js"]  # `make test-js` names it, once it has installed the client


@pytest.fixture(scope="package")
def stack(tmp_path_factory, minio_endpoint):
    settings = {
        "AWS_ENDPOINT_URL_S3": minio_endpoint,
        "AGENTVISOR_STORAGE_URL": fresh_s3_url(),
        "AGENTVISOR_TEMPORAL_RUN_RESTART_INITIAL_INTERVAL": "50ms",
        "AGENTVISOR_TEMPORAL_HEARTBEAT_TIMEOUT": "2m",  # which a wait for a sandbox spends
    }
    project, data = Path(__file__).with_name("project"), tmp_path_factory.mktemp("data")
    # Few sandboxes, so that each serves many threads, which is how data could cross.
    with DevStack(project, data, settings, concurrency=2) as stack:
        yield stack


@pytest.fixture(scope="package")
def buffered_url(stack):
    with front_door(stack, BUFFERED) as url:
        yield url


@pytest.fixture
def client(stack):
    with get_sync_client(url=stack.url, api_key=None) as client:
        yield client


@pytest.fixture
def thread_id(client):
    return client.threads.create()["thread_id"]
