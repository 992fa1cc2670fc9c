"""LangGraph's own suite, on S3: with a Temporal server that has no worker, and with none."""

import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.conformance.capabilities import Capability


@pytest.mark.parametrize("capability", [capability.value for capability in Capability])
async def test_conformance(capability, open_saver, minio_url, monkeypatch):
    monkeypatch.setenv("AGENTVISOR_STORAGE_URL", minio_url)

    @checkpointer_test(name="AgentVisorCheckpointer")
    async def factory():
        yield open_saver()

    result = (await validate(factory, capabilities={capability})).results[capability]

    assert result.failures == []
    assert result.tests_passed > 0
