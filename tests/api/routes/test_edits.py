"""Editing state, and forking it, through LangGraph's own clients."""

import uuid

import pytest

from tests.api import sdk
from tests.api.client import body_of, refusal


def test_a_fork_becomes_the_head_and_the_old_branch_stays(client, thread):
    sdk.run(client, thread.id, "steps", input={"log": []})
    old_head, after_one, *_ = client.threads.get_history(thread.id)

    fork = client.threads.update_state(
        thread.id, {"log": ["edit"]}, checkpoint=after_one["checkpoint"]
    )

    shown = client.threads.get(thread.id)
    assert (shown["status"], shown["values"]) == ("interrupted", {"log": ["one", "edit"]})
    head = client.threads.get_state(thread.id, checkpoint={"thread_id": thread.id})
    assert head["checkpoint_id"] == fork["checkpoint_id"] == fork["configurable"]["checkpoint_id"]
    assert head["parent_checkpoint_id"] == after_one["checkpoint_id"]
    done = sdk.run(client, thread.id, "steps", checkpoint=fork["checkpoint"])
    assert done["values"] == {"log": ["one", "edit", "two"]}
    assert client.threads.get_state(thread.id, checkpoint=old_head["checkpoint"]) == old_head
    [edit] = client.threads.get_history(thread.id, metadata={"source": "update"})
    assert edit["checkpoint_id"] == fork["checkpoint_id"]


def test_editing_as_the_end_abandons_a_pause(paused):
    body_of(paused.post("/state", {"values": None, "as_node": "__end__"}))

    shown = paused.read()
    assert (shown["status"], shown["interrupts"]) == ("idle", {})
    assert body_of(paused.http.post("/threads/count", json={"ids": [paused.id], "status": "idle"}))
    refusal(paused.post("/approve", True), 409)


def test_a_subgraph_has_a_state_and_a_history_that_can_be_edited(thread):
    thread.run("nested", {"log": []})
    [task] = thread.read("/state")["tasks"]
    inside = {"checkpoint": task["checkpoint"]}

    history = body_of(thread.post("/history", inside))
    assert [state["next"] for state in history] == [["ask"], ["before"], ["__start__"]]
    body_of(thread.post("/state", inside | {"values": {"log": ["skipped"]}, "as_node": "ask"}))
    assert body_of(thread.post("/state/checkpoint", inside))["next"] == ["after"]
    done = body_of(thread.post("/resume", params={"wait": "true"}))
    assert done == {"log": ["before", "skipped", "after"]}


def test_a_thread_can_start_with_supersteps(client):
    step = {"updates": [{"values": {"log": ["imported"]}, "as_node": "one"}]}
    created = client.threads.create(graph_id="steps", supersteps=[step, step])

    assert created["values"] == {"log": ["imported", "imported"]}
    assert client.threads.get_state(created["thread_id"])["next"] == ["two"]


def test_supersteps_that_fail_leave_no_thread(http):
    body = {
        "thread_id": str(uuid.uuid4()),
        "metadata": {"graph_id": "steps"},
        "supersteps": [{"updates": [{"values": {}, "as_node": "nowhere"}]}],
    }

    assert "nowhere" in refusal(http.post("/threads", json=body), 400)
    refusal(http.get(f"/threads/{body['thread_id']}"), 404)


def test_an_impossible_edit_changes_nothing(paused):
    before = paused.read(), paused.read("/history")

    for body, status, cause in [
        ({"values": {}, "as_node": "nowhere"}, 400, "nowhere"),
        ({"values": {"log": 5}}, 400, "list"),
        ({"values": {}, "checkpoint_id": "nowhere"}, 404, "nowhere"),
        ({"checkpoint_id": "a", "checkpoint": {"checkpoint_id": "b"}}, 422, "different"),
        ({"value": {}}, 422, "value"),
    ]:
        assert cause in refusal(paused.post("/state", body), status)
    assert (paused.read(), paused.read("/history")) == before


@pytest.mark.parametrize("values", [{"log": []}, None])
def test_a_thread_with_no_graph_cannot_be_edited(thread, values):
    assert "graph_id" in refusal(thread.post("/state", {"values": values}), 400)
