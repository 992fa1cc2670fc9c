"""One build and one deployed stack, which the tests use in turn."""

import json
import shutil
from pathlib import Path

import pytest

from agentvisor.local.demo import job
from tests.deploy.deployed.cloud import ARCHITECTURE, ROOT, Cloud, Stack

DOTENV_KEY, MODEL_KEY, TEMPORAL_KEY = "key-in-dotenv", "key-of-the-model", "key-of-temporal"


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.timeout(1200))  # the first to run waits for the build


@pytest.fixture(autouse=True)
def unhurried_polling(monkeypatch):
    """Each look goes through ministack, and takes the processor from what it is waiting for."""
    monkeypatch.setattr("tests.support.POLL_SECONDS", 0.25)


@pytest.fixture(scope="session")
def build_dir(cloud, tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    project = shutil.copytree(Path(__file__).with_name("project"), folder / "my agent")
    shutil.copy(job.CONFIG.with_name("fraud_desk.py"), project)
    (project / ".env").write_text(f"MODEL_KEY={DOTENV_KEY}\nOTHER_KEY={DOTENV_KEY}\n")
    arguments = ["--template-file", ROOT / "template.yaml", "--build-dir", "built"]
    cloud.sam("build", *arguments, folder=folder, AGENT_DIR="my agent", ARCHITECTURE=ARCHITECTURE)
    yield folder / "built"
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def cloud(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("cloud")).running() as cloud:
        yield cloud
    for bundle in cloud.folder.glob("unpacked-*"):
        shutil.rmtree(bundle, ignore_errors=True)


@pytest.fixture(scope="session")
def stack(cloud, build_dir, temporal_address):
    return Stack(
        cloud,
        "desk",
        build_dir,
        TemporalAddress=temporal_address,
        TemporalApiKeySecret=cloud.secret("temporal", TEMPORAL_KEY),
        TemporalTls="false",
        AgentSecret=cloud.secret("agent", json.dumps({"MODEL_KEY": MODEL_KEY})),
    ).deploy("--guided")


@pytest.fixture
def http(stack):
    with stack.http(headers={"x-api-key": stack.api_key}) as http:
        yield http
