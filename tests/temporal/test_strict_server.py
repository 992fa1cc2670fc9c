"""A server with the limits of one on PostgreSQL, and the query checks of one on Elasticsearch."""

import pytest

from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.temporal import temporal_server
from agentvisor.maintenance.doctor.temporal import missing_attributes
from agentvisor.model.errors import UnavailableError
from agentvisor.workflow.attributes import SEARCH_ATTRIBUTES
from tests.support import wait_for
from tests.support.workflow_harness import WorkflowHarness

STRICT = {"limit.maxIDLength": 255, "system.visibilityEnableUnifiedQueryConverter": True}
LONG = "é" * 128


@pytest.fixture(scope="module")
def strict_address(tmp_path_factory):
    [port] = free_ports(1)
    with temporal_server(tmp_path_factory.mktemp("strict"), port, None, SEARCH_ATTRIBUTES, STRICT):
        yield f"{LOOPBACK}:{port}"


@pytest.fixture
def strict(environment, strict_address, monkeypatch):
    monkeypatch.setenv("TEMPORAL_ADDRESS", strict_address)
    return WorkflowHarness()


def lives(harness):
    with harness.working():
        run = harness.start(LONG)
        harness.delivery().begin().end()
        assert harness.join(run).status == "success"
        wait_for(lambda: harness.services.workflows.thread_ids() == [LONG])
        harness.threads.delete(run.thread)
    return harness.threads.find(LONG) is None


def test_the_longest_id_fits(strict, monkeypatch):
    assert lives(strict)
    monkeypatch.setattr("agentvisor.temporal.client._MAX_ID_BYTES", 1000)
    with pytest.raises(UnavailableError, match="exceeds"):
        strict.threads.create(LONG)


def test_a_long_id_that_was_stored_whole_is_still_found(environment, monkeypatch):
    harness = WorkflowHarness()
    with monkeypatch.context() as version1:
        version1.setattr("agentvisor.temporal.client._MAX_ID_BYTES", 1000)
        harness.threads.create(LONG)
    assert lives(harness)


def test_an_attribute_is_missing_only_if_it_is(strict, monkeypatch):
    monkeypatch.setitem(SEARCH_ATTRIBUTES, "Unknown", "Int")
    assert missing_attributes(strict.services.temporal) == {"Unknown": "Int"}
