"""The store of a running stack: from graphs, through the routes, and under the commands."""

import json
import time
import uuid
from pathlib import Path

import pytest

from agentvisor.storage.blobs import open_store
from agentvisor.store import keys
from agentvisor.store.store import Store
from tests.api.client import Thread, body_of, refusal
from tests.support import wait_for
from tests.support.stack import DevStack


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with DevStack(Path(__file__).with_name("project"), tmp_path_factory.mktemp("data")) as stack:
        yield stack


@pytest.fixture
def user():
    return uuid.uuid4().hex


def outcome(http, agent, input):
    return body_of(http.post("/runs/wait", json={"assistant_id": agent, "input": input}))


def stored(stack):
    return Store(open_store(stack.env["AGENTVISOR_STORAGE_URL"]))


def test_graphs_and_routes_share_items_and_embeddings(http, client, user):
    threads = {text: Thread.create(http) for text in ("likes tea", "has a cat")}
    runs = {t: t.start("remember", {"user": user, "text": text}) for text, t in threads.items()}
    assert {thread.join(run)["status"] for thread, run in runs.items()} == {"success"}
    client.store.put_item(["memories", user], "by route", {"text": "plays jazz"})

    assert outcome(http, "recall", {"user": user, "text": "jazz?"})["text"] == "by route"
    found = client.store.search_items(["memories", user], query="tea?")["items"]
    assert [item["key"] for item in found] == ["likes tea", "has a cat", "by route"]
    assert found[0]["score"] == pytest.approx(1)
    assert len(outcome(http, "plain", ["memories", user])) == 3


def test_a_graph_compiled_with_a_store_keeps_it(http):
    assert outcome(http, "own", {"user": ""})["text"] == "InMemoryStore"


def test_the_sdk_puts_gets_searches_lists_and_deletes(client, user):
    store, odd = client.store, "a/b &=?#%2E+é"
    for number, label in enumerate(["x", "y", odd]):
        store.put_item([user, label], odd, {"n": number, "none": None}, index=False)

    item = store.get_item([user, odd], odd)
    assert item.keys() == {"namespace", "key", "value", "created_at", "updated_at"}
    assert (item["namespace"], item["value"]) == ([user, odd], {"n": 2, "none": None})
    [found] = store.search_items([user], filter={"n": {"$lt": 2}}, offset=1, query="tea")["items"]
    assert (found["namespace"], found["score"]) == ([user, "y"], None)
    assert store.list_namespaces([user], suffix=["*", "x"])["namespaces"] == [[user, "x"]]
    assert store.list_namespaces([user, "*"], max_depth=1)["namespaces"] == [[user]]

    for _ in range(2):
        store.delete_item([user, odd], odd)
    assert store.get_item([user, odd], odd) is None


def test_an_item_lives_for_its_own_ttl_or_the_projects(stack, client, user):
    client.store.put_item([user], "default", {})
    client.store.put_item([user], "brief", {}, ttl=0.001)
    wait_for(lambda: client.store.get_item([user], "brief", refresh_ttl=False) is None)
    [item] = stored(stack).search([user], refresh_ttl=False)
    assert item.record.expires_at == pytest.approx(time.time() + 600 * 60, abs=300)


@pytest.mark.parametrize(
    ("fields", "status", "reason"),
    [
        ({"namespace": ["a.b"]}, 422, "period"),
        ({"namespace": []}, 400, "at least one label"),
        ({"namespace": ["langgraph"]}, 400, "reserved"),
        ({"value": [1]}, 422, "value"),
        ({"value": {"text": "short"}}, 422, "dims is 3, but embed returned 2"),
        ({"value": {"text": "outage"}}, 422, "raised RuntimeError: the model is away"),
        ({"value": {"big": "x" * 2**22}}, 413, "4,194,304 bytes"),
        ({"ttl": -1}, 422, "ttl"),
        ({"index": True}, 422, "index"),
    ],
)
def test_a_bad_put_is_refused_and_the_item_stays(http, client, user, fields, status, reason):
    item = {"namespace": [user], "key": "k", "value": {"v": 1}, "index": False}
    http.put("/store/items", json=item)
    response = http.put("/store/items", json=item | {"index": None} | fields)
    assert reason in refusal(response, status)
    assert client.store.get_item([user], "k")["value"] == {"v": 1}


def test_a_bad_read_is_refused(http):
    assert "key" in refusal(http.get("/store/items", params={"namespace": "a"}), 400)
    search = {"filter": {"n": {"$regex": "."}}}
    assert "$regex" in refusal(http.post("/store/items/search", json=search), 400)
    assert "label" in refusal(
        http.request("DELETE", "/store/namespaces", json={"namespace": []}), 400
    )


def test_the_route_erases_a_namespace_and_those_under_it(http, client, user):
    for labels in ["a"], ["a", "b"], ["ab"]:
        client.store.put_item([user, *labels], "k", {}, index=False)
    response = http.request("DELETE", "/store/namespaces", json={"namespace": [user, "a"]})
    assert body_of(response) == {"erased": 2}
    assert client.store.list_namespaces([user])["namespaces"] == [[user, "ab"]]


@pytest.mark.slow
def test_the_commands_measure_sweep_verify_and_erase(stack, client, user):
    def usage():
        rows = json.loads(stack.command("usage", "--store", "--json").stdout)
        return next(row for row in rows if row["namespace"] == [user, "notes"])

    for number in range(4):
        client.store.put_item([user, "notes"], "k", {"n": number}, index=False)
    assert "Would sweep" in stack.command("compact", "--all", "--dry-run").stdout
    assert usage()["garbage_bytes"] > 0
    assert "Swept" in stack.command("compact", "--all").stdout
    assert (usage() | {"items": 1, "logical_bytes": 8, "garbage_bytes": 0}) == usage()

    blobs = stored(stack).blobs
    [commit] = blobs.list(keys.log_prefix(keys.log_id((user, "notes"))))
    blobs.put(commit.key, b"rot")
    verified = stack.command("verify")
    assert verified.returncode == 1
    assert f"{user}.notes: {blobs.url}{commit.key} is corrupt" in verified.stdout

    assert stack.command("erase", user, "--yes").stdout == "Erased 1 namespace.\n"
    assert client.store.get_item([user, "notes"], "k") is None
    assert stack.command("verify").returncode == 0
