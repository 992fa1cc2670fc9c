"""Patching, copying, pruning and deleting threads, through LangGraph's own clients."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from langgraph_sdk.errors import NotFoundError

from tests.api import sdk
from tests.api.client import Thread, body_of, refusal


def test_a_patch_merges_metadata(client):
    created = client.threads.create(metadata={"a": 1, "b": {"c": 1}})
    thread_id = created["thread_id"]

    patched = client.threads.update(thread_id, metadata={"b": {"d": "x\0y"}, "e": None})
    assert patched["metadata"] == {"a": 1, "b": {"d": "x\0y"}, "e": None}
    assert patched["updated_at"] > created["updated_at"]
    assert client.threads.update(thread_id, metadata={"a": 2}, return_minimal=True) is None
    assert client.threads.get(thread_id)["metadata"] == patched["metadata"] | {"a": 2}


def test_simultaneous_patches_lose_nothing(http, thread):
    def patch(name):
        body_of(http.patch(thread.path, json={"metadata": {name: True}}))

    with ThreadPoolExecutor() as pool:
        list(pool.map(patch, "abcde"))

    assert thread.read()["metadata"] == dict.fromkeys("abcde", True)


def test_a_ttl_is_in_minutes_from_the_last_change(client):
    created = client.threads.create(ttl=90)
    thread_id = created["thread_id"]
    expires_at, updated_at = map(
        datetime.fromisoformat, [created["ttl"]["expires_at"], created["updated_at"]]
    )

    assert expires_at - updated_at == timedelta(minutes=90)
    assert client.threads.update(thread_id, metadata={})["ttl"]["ttl_minutes"] == 90
    client.threads.update(thread_id, metadata={}, ttl={"ttl": 5, "strategy": "keep_latest"})
    ttl = client.threads.get(thread_id, include=["ttl"])["ttl"]
    assert (ttl["ttl_minutes"], ttl["strategy"]) == (5, "keep_latest")


def test_a_copy_outlives_its_source_and_resumes_in_its_subgraph(client):
    source = client.threads.create(metadata={"a": 1})["thread_id"]
    paused = sdk.run(client, source, "nested", input={"log": []})

    copy = client.threads.copy(source)
    client.threads.delete(source)

    for field in ("status", "values", "interrupts", "metadata"):
        assert copy[field] == paused[field]
    done = sdk.run(client, copy["thread_id"], "nested", command={"resume": "yes"})
    assert done["values"] == {"log": ["before", {"ok?": "yes"}, "after"]}
    with pytest.raises(NotFoundError):
        client.threads.get(source)
    with pytest.raises(NotFoundError):
        client.threads.delete(source)
    assert client.threads.create(thread_id=source)["values"] is None


def test_pruning_keeps_the_latest_state_or_nothing(client, paused):
    pruned = client.threads.prune([paused.id, "ghost"], strategy="keep_latest")

    assert pruned == {"pruned_count": 1}
    assert len(client.threads.get_history(paused.id)) == 1
    assert paused.approve("yes") == {"log": ["before", {"ok?": "yes"}, "after"]}
    assert client.threads.prune([paused.id]) == {"pruned_count": 1}
    refusal(paused.get(), 404)


def test_a_busy_thread_can_be_patched_and_deleted_but_not_edited_or_pruned(http, gate):
    busy = Thread.create(http)
    run = busy.start("gated", {"log": [], "gate": str(gate)})
    prune = {"thread_ids": [busy.id], "strategy": "keep_latest"}

    assert run["run_id"] in refusal(busy.post("/state", {"values": {"log": ["x"]}}), 409)
    assert run["run_id"] in refusal(http.post("/threads/prune", json=prune), 409)
    assert body_of(http.patch(busy.path, json={"metadata": {"a": 1}}))["status"] == "busy"
    assert http.delete(busy.path).status_code == 204
    refusal(busy.get(), 404)
