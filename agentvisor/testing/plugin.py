"""The pytest plugin. It is loaded wherever AgentVisor is installed, so it imports little."""

from collections.abc import Iterator

import pytest

from agentvisor.testing.crashes import CrashTest, crash_testing


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("agentvisor_config", "The file that lists the agents", default="langgraph.json")


@pytest.fixture(scope="session")
def crash_test(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[CrashTest]:
    """`crash_test(agent, input, kill_at=step)` kills the agent there, and checks its recovery."""
    config = pytestconfig.rootpath / pytestconfig.getini("agentvisor_config")
    with crash_testing(config, tmp_path_factory.mktemp("agentvisor")) as tester:
        yield tester
