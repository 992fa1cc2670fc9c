"""The bucket alone is enough."""

import pytest

from tests.api.client import Thread
from tests.maintenance.sample_threads import PROJECT
from tests.support.stack import DevStack

pytestmark = pytest.mark.slow


def test_a_paused_thread_is_approved_after_temporals_database_is_deleted(s3_url, tmp_path):
    settings = {"AGENTVISOR_STORAGE_URL": s3_url, "AGENTVISOR_STORAGE_GC_GRACE": "0"}
    stack = DevStack(PROJECT, tmp_path, env=settings)
    with stack:
        thread = Thread.create(stack.http)
        thread.run("case", {"topic": "folded"})
        assert stack.command("compact", thread.id).returncode == 0
        thread.run("case", {"topic": "cards?"})
        before = thread.read("/history"), thread.read("/runs"), thread.read()["metadata"]

    lost = list(tmp_path.glob("temporal*.db*"))
    assert lost
    for path in lost:
        path.unlink()

    with stack:
        assert "verify --rebuild" in thread.post("/approve", "yes").text
        assert stack.command("verify").returncode == 1
        assert stack.command("verify", "--rebuild").stdout.endswith("0 damaged, 1 rebuilt.\n")
        assert (thread.read("/history"), thread.read("/runs"), thread.read()["metadata"]) == before
        assert list(thread.questions()) == ["approve cards??"]
        result = thread.approve("yes")
        assert (result["verdict"], len(result["notes"])) == ("yes", 2)
