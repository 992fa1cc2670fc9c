from pathlib import Path

import pytest

from tests.api import sdk
from tests.api.client import Thread
from tests.support.stack import DevStack

SETTINGS = {
    "AGENTVISOR_CORS_ALLOW_ORIGINS": "https://app.example, https://*.pages.example",
    "AGENTVISOR_WEBHOOKS_ALLOWED_HOSTS": "127.0.0.1:*",
    "AGENTVISOR_WEBHOOKS_SECRET": "whsec_" + "dGVzdGluZyEh" * 4,
}


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    project, data = Path(__file__).with_name("project"), tmp_path_factory.mktemp("data")
    with DevStack(project, data, SETTINGS) as stack:
        yield stack


@pytest.fixture
def http(stack):
    return stack.http


@pytest.fixture
def thread(http):
    return Thread.create(http)


@pytest.fixture
def paused(thread):
    """A thread whose one open question is "ok?"."""
    thread.run("ask", {"log": []})
    return thread


@pytest.fixture
def gate(tmp_path):
    """The `gated` agent stays busy until this file exists."""
    gate = tmp_path / "gate"
    yield gate
    gate.touch()


@pytest.fixture
def client(request, stack):
    with sdk.connect(stack.url, getattr(request, "param", "sync")) as client:
        yield client
