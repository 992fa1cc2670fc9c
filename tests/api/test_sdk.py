"""LangGraph's own client, unchanged."""

import uuid

import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError, UnprocessableEntityError

from tests.support import wait_for

pytestmark = pytest.mark.parametrize("client", ["sync", "async"], indirect=True)


def join(client, run):
    wait_for(lambda: client.runs.get(run["thread_id"], run["run_id"])["status"] == "success")


def test_a_pause_and_its_answer(client):
    thread_id = client.threads.create(thread_id=f"100% ✓ {uuid.uuid4()}", metadata={"a": 1})[
        "thread_id"
    ]
    announced = []
    run = client.runs.create(thread_id, "ask", input={"log": []}, on_run_created=announced.append)
    join(client, run)

    assert [each["run_id"] for each in announced] == [run["run_id"]]
    assert client.threads.get(thread_id)["status"] == "interrupted"
    paused = client.threads.get_state(thread_id)
    assert [each["value"] for each in paused["interrupts"]] == ["ok?"]

    join(client, client.runs.create(thread_id, "ask", command={"resume": "yes"}))
    assert client.threads.get(thread_id)["values"] == {"log": ["before", {"ok?": "yes"}, "after"]}

    earlier = client.threads.get_history(thread_id, before=paused["checkpoint"])
    assert [state["metadata"]["step"] for state in earlier] == [0, -1]
    then = client.threads.get_state(thread_id, checkpoint_id=paused["checkpoint_id"])
    assert then["values"] == paused["values"]


def test_errors_arrive_as_the_clients_own_exceptions(client):
    thread_id = client.threads.create()["thread_id"]

    with pytest.raises(ConflictError, match=thread_id):
        client.threads.create(thread_id=thread_id)
    with pytest.raises(NotFoundError, match="ghost"):
        client.threads.get("ghost")
    with pytest.raises(UnprocessableEntityError, match="nobody"):
        client.runs.create(thread_id, "nobody")
