"""What a run's nodes see of its assistant and its thread."""

import uuid

import pytest

from tests.api.client import Thread, body_of, refusal


@pytest.fixture
def thread(stack):
    return Thread.create(stack.http, metadata={"from": "thread", "desk": "7"})


def create(client, graph="echo"):
    return client.assistants.create(
        graph,
        config={"recursion_limit": 9},
        context={"model": "a", "tone": "dry"},
        metadata={"from": "assistant", "team": "x"},
    )["assistant_id"]


@pytest.mark.parametrize(
    "override",
    [
        {"context": {"model": "b"}},
        {"config": {"configurable": {"model": "b"}}},
        {"context": {"model": "b"}, "config": {"configurable": {"model": "b"}}},
    ],
)
def test_a_runs_setting_wins_under_either_name(client, thread, override):
    [seen] = client.runs.wait(thread.id, create(client), input={}, **override)["seen"]

    assert seen["context"] == {"model": "b", "tone": "dry"}
    assert seen["configurable"].items() >= {"model": "b", "tone": "dry"}.items()
    assert seen["limit"] == 9


def test_metadata_is_the_assistants_then_the_threads_then_the_runs(client, thread):
    own = create(client)
    run = thread.run(own, {}, metadata={"desk": "8"})

    assert run["metadata"] == {"team": "x", "from": "thread", "desk": "8"}
    assert thread.read()["values"]["seen"][0]["metadata"].items() >= run["metadata"].items()
    assert run["assistant_id"] == thread.read()["metadata"]["assistant_id"] == own


@pytest.mark.parametrize("by", ["approve", "command"])
def test_an_answer_carries_on_with_the_version_that_asked(client, thread, by):
    own = create(client, "ask")
    thread.run(own, {})
    client.assistants.update(own, graph_id="echo", context={"model": "b"}, metadata={"team": "y"})

    if by == "approve":
        [seen] = thread.approve("yes")["seen"]
    else:
        [seen] = client.runs.wait(thread.id, own, command={"resume": "yes"})["seen"]

    assert (seen["context"]["model"], seen["metadata"]["team"]) == ("a", "x")
    assert client.runs.wait(thread.id, own, input={})["seen"][1]["context"] == {"model": "b"}


def test_a_repeat_is_the_first_run_after_the_assistant_and_thread_were_edited(client, thread):
    own = create(client)

    def post(assistant):
        body = {"assistant_id": assistant, "input": {}}
        return thread.post("/runs", body, headers={"Idempotency-Key": "once"})

    first = thread.join(body_of(post(own)))
    client.assistants.update(own, graph_id="ask", context={"model": "b"})
    client.threads.update(thread.id, metadata={"desk": "9"})

    assert body_of(post(own)) == first
    assert "different request" in refusal(post(create(client)), 422)


def test_a_thread_that_a_run_creates_has_the_runs_metadata(client):
    thread_id = str(uuid.uuid4())
    for user in "ann", "bob":
        fields = {"input": {}, "metadata": {"user": user}, "if_not_exists": "create"}
        client.runs.wait(thread_id, "echo", **fields)

    assert client.threads.get(thread_id)["metadata"]["user"] == "ann"
