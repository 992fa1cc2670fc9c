"""Assistants through LangGraph's own client."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError

from tests.api.client import refusal
from tests.support import wait_for

LANGGRAPHS_ID = str(uuid.uuid5(uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8"), "echo"))


def create(client, graph="echo", **fields):
    return client.assistants.create(graph, **fields)["assistant_id"]


def objects_of(stack, assistant_id):
    return [
        path
        for path in stack.data_dir.rglob("assistant*/**/*")
        if assistant_id in str(path) and path.is_file()
    ]


def test_an_assistant_is_read_as_it_was_created(client):
    made = client.assistants.create("echo", context={"model": "a"}, metadata={"team": "x"})

    assert client.assistants.get(made["assistant_id"]) == made
    assert (made["name"], made["version"], made["graph_id"]) == ("Untitled", 1, "echo")
    assert made["config"] == {"configurable": {"model": "a"}}
    assert client.assistants.get_graph(made["assistant_id"]) == client.assistants.get_graph("echo")
    assert client.assistants.get_schemas(made["assistant_id"])["graph_id"] == "echo"
    assert client.assistants.get_subgraphs(made["assistant_id"]) == {}


def test_an_id_that_is_taken_conflicts_or_gives_the_first(client, stack):
    default = client.assistants.get("echo")
    own = client.assistants.create("echo", name="first")

    for taken, first in (own["assistant_id"], own), (LANGGRAPHS_ID, default):
        with pytest.raises(ConflictError):
            create(client, assistant_id=taken)
        assert client.assistants.create("ask", assistant_id=taken, if_exists="do_nothing") == first
    assert len(objects_of(stack, own["assistant_id"])) == 2


def test_each_edit_is_a_version_and_any_can_be_made_current(client):
    own = create(client, config={"configurable": {"model": "a"}, "tags": ["t"]}, metadata={"a": 1})
    second = client.assistants.update(own, graph_id="ask", context={"k": "b"}, metadata={"b": 2})
    assert second["config"] == {"configurable": {"k": "b"}, "tags": ["t"]}
    assert (second["version"], second["metadata"]) == (2, {"a": 1, "b": 2})

    first = client.assistants.set_latest(own, 1)
    assert (first["version"], first["graph_id"], first["context"]) == (1, "echo", {"model": "a"})
    assert client.assistants.update(own, name="third")["version"] == 3

    def numbers(**fields):
        return [each["version"] for each in client.assistants.get_versions(own, **fields)]

    assert numbers() == [3, 2, 1]
    assert numbers(limit=1, offset=1) == numbers(metadata={"b": 2}) == [2]
    assert numbers(offset=3) == []
    with pytest.raises(NotFoundError):
        client.assistants.set_latest(own, 4)


def test_edits_at_once_lose_nothing(client, stack):
    own = create(client)
    with ThreadPoolExecutor(6) as pool:
        edits = pool.map(lambda n: client.assistants.update(own, metadata={n: n}), "abcdef")
        assert sorted(edit["version"] for edit in edits) == [2, 3, 4, 5, 6, 7]

    assert client.assistants.get(own)["metadata"] == {n: n for n in "abcdef"}
    assert len(objects_of(stack, own)) == 1 + 7


def test_search_and_count(client):
    for name, graph in ("Straße", "echo"), ("Gasse", "ask"):
        create(client, graph, name=name, metadata={"kind": "road", "at": {"city": "Ulm", "n": 1}})

    def names(**fields):
        found = client.assistants.search(metadata={"at": {"city": "Ulm"}}, **fields)
        return [each["name"] for each in found]

    assert names() == ["Gasse", "Straße"]
    assert names(sort_by="name", sort_order="desc", limit=1) == ["Straße"]
    assert names(name="STRASS") == names(graph_id="echo") == ["Straße"]
    assert client.assistants.count(metadata={"kind": "road"}) == 2


def test_a_default_assistant_goes_by_langgraphs_id_too(client):
    default = client.assistants.get("echo")
    thread_id = client.threads.create()["thread_id"]
    run = client.runs.create(thread_id, LANGGRAPHS_ID, input={})

    assert client.assistants.get(LANGGRAPHS_ID) == default
    assert run["assistant_id"] == default["assistant_id"]
    wanted = {"assistant_id": LANGGRAPHS_ID}
    wait_for(lambda: thread_id in [t["thread_id"] for t in client.threads.search(metadata=wanted)])


def test_a_default_assistant_can_be_edited_and_deleting_it_undoes_that(client):
    declared = client.assistants.get("echo")
    client.assistants.update("echo", context={"model": "a"})

    assert client.runs.wait(None, "echo", input={})["seen"][0]["context"] == {"model": "a"}
    assert [each["version"] for each in client.assistants.get_versions("echo")] == [2, 1]
    assert client.assistants.count(graph_id="echo", metadata={"created_by": "system"}) == 1
    client.assistants.delete("echo")
    assert client.assistants.get("echo") == declared


def test_deleting_cancels_its_runs_and_leaves_no_object(client, stack):
    own = create(client, "wait")
    client.assistants.update(own, name="second")
    thread_id = client.threads.create()["thread_id"]
    its, other = (client.runs.create(thread_id, name, input={}) for name in (own, "echo"))
    wait_for(lambda: client.threads.count(metadata={"assistant_id": own}))

    client.assistants.delete(own)

    client.runs.join(thread_id, other["run_id"])
    statuses = [client.runs.get(thread_id, run["run_id"])["status"] for run in (its, other)]
    assert statuses == ["interrupted", "success"]
    assert objects_of(stack, own) == []
    with pytest.raises(NotFoundError):
        client.runs.create(thread_id, own)


def test_deleting_can_take_its_threads_and_no_others(client):
    own = create(client)
    its, other = (client.threads.create()["thread_id"] for _ in range(2))
    client.runs.wait(its, own, input={})
    client.runs.wait(other, "echo", input={})
    wait_for(lambda: client.threads.count(metadata={"assistant_id": own}))

    client.assistants.delete(own, delete_threads=True)

    assert [t["thread_id"] for t in client.threads.search(ids=[its, other])] == [other]


@pytest.mark.parametrize(
    ("fields", "status", "named"),
    [
        ({"graph_id": "ecko"}, 404, "ecko"),
        ({"config": {"recursion_limit": 0}}, 422, "config"),
        ({"context": [1]}, 422, "context"),
        ({"contxt": {}}, 422, "contxt"),
        ({"context": {"prompt": "x" * 2**20}}, 413, "1,048,576 bytes"),
        ({"metadata": {"n": list(range(200))}}, 422, "128 values"),
    ],
)
def test_bad_fields_are_named_and_change_nothing(client, stack, fields, status, named):
    own, count = client.assistants.create("echo"), client.assistants.count()
    made = stack.http.post("/assistants", json={"graph_id": "echo"} | fields)
    edited = stack.http.patch(f"/assistants/{own['assistant_id']}", json=fields)

    assert named in refusal(made, status)
    assert named in refusal(edited, status)
    assert (client.assistants.get(own["assistant_id"]), client.assistants.count()) == (own, count)


def test_an_id_is_a_uuid(stack):
    made = stack.http.post("/assistants", json={"graph_id": "echo", "assistant_id": "../mine"})

    assert "assistant_id" in refusal(made, 422)
    refusal(stack.http.get("/assistants/..%2Fsearch-key"), 404)
