import uuid

import pytest

from agentvisor.storage import keys
from tests.api.client import Thread, body_of
from tests.support import wait_for


@pytest.fixture(scope="module")
def desk(stack):
    """Metadata that only these threads have, and their ids in order of creation."""
    mine = {"desk": str(uuid.uuid4())}
    extras = {
        "new": {"graph_id": "ask", "tags": ["red", 'it\'s "blue"'], "n": 1},
        "asked_last": {"graph_id": "steps", "by": {"team": "fraud", "shift": 2}},
        "done": {"tags": ["red"], "n": "1"},
        "asked_first": {},
    }
    threads = {
        name: Thread.create(stack.http, thread_id=name, metadata=mine | extra)
        for name, extra in extras.items()
    }
    for name, agent in [("done", "steps"), ("asked_first", "ask"), ("asked_last", "ask")]:
        threads[name].run(agent, {"log": [name]})
    indexed = {"metadata": mine, "status": "interrupted"}
    wait_for(lambda: body_of(stack.http.post("/threads/count", json=indexed)) == 2)
    return mine


def ids(threads):
    return [thread["thread_id"] for thread in threads]


def test_the_inbox_of_open_questions(client, desk):
    inbox = client.threads.search(
        metadata=desk,
        status="interrupted",
        sort_by="updated_at",
        sort_order="asc",
        select=["thread_id", "interrupts"],
    )

    assert ids(inbox) == ["asked_first", "asked_last"]
    for thread in inbox:
        [[question]] = thread["interrupts"].values()
        assert (question["value"], list(thread)) == ("ok?", ["thread_id", "interrupts"])
    assert client.threads.count(metadata=desk, status="interrupted") == 2


def test_pages_are_newest_first_and_hold_whole_threads(client, http, desk):
    first = client.threads.search(metadata=desk, limit=3)
    rest = client.threads.search(metadata=desk, limit=3, offset=3)

    assert ids(first + rest) == ["asked_first", "done", "asked_last", "new"]
    assert first[1] == client.threads.get("done")
    for offset, following in [(0, "3"), (3, None)]:
        body = {"metadata": desk, "limit": 3, "offset": offset}
        headers = http.post("/threads/search", json=body).headers
        assert (headers["X-Pagination-Total"], headers.get("X-Pagination-Next")) == ("4", following)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"tags": ["red"]}, ["done", "new"]),
        ({"tags": ['it\'s "blue"', "red"]}, ["new"]),
        ({"tags": "red"}, []),
        ({"by": {"team": "fraud"}}, ["asked_last"]),
        ({"n": 1.0}, ["new"]),
        ({"n": True}, []),
        ({"graph_id": "ask"}, ["asked_first", "asked_last", "new"]),
        ({"graph_id": "steps"}, ["done"]),
        ({"graph_id": "' OR 'a' = 'a"}, []),
    ],
    ids=str,
)
def test_metadata_matches_by_containment(http, desk, metadata, expected):
    body = {"metadata": desk | metadata}

    assert ids(body_of(http.post("/threads/search", json=body))) == expected
    assert body_of(http.post("/threads/count", json=body)) == len(expected)


def test_by_assistant_id(client, desk):
    assistant = client.threads.get("done")["metadata"]["assistant_id"]

    assert ids(client.threads.search(metadata=desk | {"assistant_id": assistant})) == ["done"]


def test_by_ids_with_values_extracted(client, desk):
    found = client.threads.search(
        ids=["new", "ghost", "done", "asked_last", "done"],
        status="idle",
        sort_by="thread_id",
        sort_order="asc",
        select=["status"],
        extract={"last": "values.log[-1]"},
    )

    assert found == [{"status": "idle", "extracted": {"last": last}} for last in ("two", None)]


def test_search_follows_a_patch_and_a_deletion(http):
    before, after = ({"stage": str(uuid.uuid4())} for _ in range(2))
    thread = Thread.create(http, metadata=before)

    def found(metadata):
        return ids(body_of(http.post("/threads/search", json={"metadata": metadata})))

    wait_for(lambda: found(before) == [thread.id])
    body_of(http.patch(thread.path, json={"metadata": after}))
    assert found(before) == []
    wait_for(lambda: found(after) == [thread.id])
    http.delete(thread.path)
    assert found(after) == []


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"log": ["done"]}, ["done"]),
        ({"log": ["two", "done"]}, ["done"]),
        ({"log": []}, ["asked_first", "done", "asked_last"]),
        ({"log": "done"}, []),
        ({"absent": None}, []),
    ],
    ids=str,
)
def test_values_match_by_containment(client, desk, values, expected):
    assert ids(client.threads.search(metadata=desk, values=values)) == expected
    assert ids(client.threads.search(metadata=desk, values=values, offset=1)) == expected[1:]
    assert client.threads.count(metadata=desk, values=values) == len(expected)


def test_a_damaged_thread_is_listed_beside_the_others(stack, client, http):
    mine = {"desk": str(uuid.uuid4())}
    healthy, damaged = (Thread.create(http, metadata=mine) for _ in range(2))
    for thread in (healthy, damaged):
        thread.run("ask", {"log": []})
    wait_for(lambda: client.threads.count(metadata=mine, status="interrupted") == 2)
    folder = stack.data_dir / "blobs" / keys.thread_prefix(damaged.id)
    [profile] = folder.glob(f"*/{keys.PROFILE}")
    saved = profile.read_bytes()
    profile.unlink()

    broken, whole = client.threads.search(metadata=mine, status="interrupted")
    of_another_desk = client.threads.search(metadata={"desk": "other"}, ids=[damaged.id])
    profile.write_bytes(saved)

    assert whole == healthy.read()
    assert broken.keys() == whole.keys()
    assert broken["error"]["error"] == "DamageError"
    assert "profile" in broken["error"]["message"]
    assert of_another_desk == []
