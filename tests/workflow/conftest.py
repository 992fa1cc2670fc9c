import pytest

from tests.support.workflow_harness import WorkflowHarness


@pytest.fixture
def configure(environment, monkeypatch):
    def configure(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"AGENTVISOR_{name.upper()}", str(value))
        return WorkflowHarness()

    monkeypatch.setenv("AGENTVISOR_TEMPORAL_RUN_RESTART_INITIAL_INTERVAL", "0")
    return configure


@pytest.fixture
def harness(configure):
    with configure().working() as harness:
        yield harness
