"""`storage.attempt_role`, on MinIO's STS."""

import json

import pytest

from agentvisor import aws
from agentvisor.model.errors import BucketRefusalError
from agentvisor.storage import keys
from agentvisor.storage.blobs import open_store
from agentvisor.store.keys import STORE
from agentvisor.temporal.lending import Lender
from tests.api.client import Thread, kinds
from tests.guest.rig import PROJECT
from tests.support.stack import DevStack

pytestmark = pytest.mark.slow

ROLE = "arn:aws:iam::123456789012:role/attempt"


@pytest.fixture
def env(minio_url, minio_endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", minio_endpoint)
    return {"AGENTVISOR_STORAGE_URL": minio_url, "AGENTVISOR_STORAGE_ATTEMPT_ROLE": ROLE}


def test_lent_keys_reach_one_thread_and_the_store(env, monkeypatch):
    store = open_store(env["AGENTVISOR_STORAGE_URL"])
    own, others = keys.thread_prefix("own"), keys.thread_prefix("other")
    for prefix in own, others:
        store.put(f"{prefix}log", b"secret")
    monkeypatch.setattr(aws, "lent_keys", Lender(ROLE, store).keys_for("own"))

    for prefix in own, STORE:
        assert (store.get(f"{prefix}new"), store.create(f"{prefix}new", b"x")) == (None, True)
        assert f"{prefix}new" in [info.key for info in store.list(prefix)]
    for refused in (
        lambda: store.get(f"{others}log"),
        lambda: store.put(f"{others}log", b""),
        lambda: store.put(f"{keys.AUDIT}row", b""),
        lambda: store.put(keys.WORKER_LEASE, b""),
        lambda: list(store.list(others)),
        lambda: list(store.list()),
    ):
        with pytest.raises(BucketRefusalError, match="AccessDenied"):
            refused()


def test_a_whole_life_needs_no_more_than_that(env, tmp_path):
    env |= {
        "JOURNALS": str(tmp_path),
        "AGENTVISOR_TEMPORAL_HEARTBEAT_TIMEOUT": "12",  # which the probe's lost sandbox waits out
        "AGENTVISOR_TEMPORAL_HEARTBEAT_INTERVAL": "2",
    }
    graphs = {"ask": f"{PROJECT}/shapes.py:ask"}
    (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
    with DevStack(tmp_path, tmp_path / "data", env) as stack:
        examined = stack.command("doctor", "--live", "--url", stack.url)
        thread = Thread.create(stack.http)
        assert kinds(thread.run("ask", {"log": []})) == ["paused"]
        assert len(thread.read("/history")) == 2

    assert examined.returncode == 0, examined.stdout + examined.stderr
    assert "the agent cannot list other threads" in examined.stdout
