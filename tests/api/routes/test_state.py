"""`state` and `history`."""

import pytest

from tests.api.client import Thread, body_of, refusal


@pytest.fixture(scope="module")
def asked(stack):
    """A paused thread, which these tests only read."""
    thread = Thread.create(stack.http)
    thread.run("ask", {"log": []})
    return thread


def test_a_new_thread_has_an_empty_state_and_no_history(thread):
    state = thread.read("/state")

    assert state["values"] == {}
    assert state["next"] == state["tasks"] == state["interrupts"] == []
    assert state["checkpoint_id"] is state["parent_checkpoint"] is state["created_at"] is None
    assert thread.read("/history") == []


def test_the_state_of_a_paused_thread(asked):
    state = asked.read("/state")
    [task] = state["tasks"]
    [interrupt] = state["interrupts"]

    assert (state["values"], state["next"]) == ({"log": ["before"]}, ["ask"])
    assert (interrupt["id"], interrupt["value"]) == (asked.questions()["ok?"], "ok?")
    assert {"id", "name", "path", "error", "checkpoint", "state", "result"} <= task.keys()
    assert (task["name"], task["interrupts"]) == ("ask", [interrupt])
    assert (state["metadata"]["step"], state["metadata"]["source"]) == (1, "loop")
    assert asked.read(f"/runs/{state['metadata']['run_id']}")["status"] == "success"
    assert state["created_at"].endswith("+00:00")
    assert state["checkpoint"] == {
        "thread_id": asked.id,
        "checkpoint_ns": "",
        "checkpoint_id": state["checkpoint_id"],
    }
    assert state["parent_checkpoint"]["checkpoint_id"] == state["parent_checkpoint_id"]


def test_history_is_newest_first(asked):
    history = asked.read("/history")

    assert [state["metadata"]["step"] for state in history] == [1, 0, -1]
    assert history[0] == asked.read("/state")
    assert history[0]["parent_checkpoint_id"] == history[1]["checkpoint_id"]
    assert asked.read("/history", limit=1, before=history[0]["checkpoint_id"]) == [history[1]]


def test_before_is_an_id_a_checkpoint_or_a_config(asked):
    newest, middle, _ = asked.read("/history")
    checkpoint = newest["checkpoint"]

    for before in (checkpoint["checkpoint_id"], checkpoint, {"configurable": checkpoint}):
        assert body_of(asked.post("/history", {"before": before, "limit": 1})) == [middle]


def test_an_earlier_state_is_read_by_its_checkpoint_id(asked):
    earlier = asked.read(f"/state/{asked.read('/state')['parent_checkpoint_id']}")

    assert (earlier["values"], earlier["next"]) == ({"log": []}, ["before"])


def test_an_unknown_checkpoint_is_not_an_empty_state(asked):
    assert "nowhere" in refusal(asked.get("/state/nowhere"), 404)
    assert "nowhere" in refusal(asked.post("/resume", {"checkpoint_id": "nowhere"}), 404)
    assert asked.read()["status"] == "interrupted"


def test_a_paused_subgraph_shows_its_own_state_and_takes_its_answer(thread):
    thread.run("nested", {"log": []})
    [task] = thread.read("/state")["tasks"]
    [expanded] = thread.read("/state", subgraphs="true")["tasks"]

    assert task["checkpoint"]["checkpoint_ns"] == f"inner:{task['id']}"
    assert expanded["state"]["values"] == {"log": ["before"]}
    assert expanded["state"]["next"] == ["ask"]
    assert thread.approve("yes") == {"log": ["before", {"ok?": "yes"}, "after"]}
