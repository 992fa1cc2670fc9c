import uuid

import pytest

from tests.api.client import Thread, body_of, refusal


def test_ok(http):
    assert body_of(http.get("/ok"))["ok"] is True


def test_a_new_thread_is_idle_and_empty(http):
    created = body_of(http.post("/threads", json={"metadata": {"team": "fraud"}}))

    assert uuid.UUID(created["thread_id"])
    assert created["status"] == "idle"
    assert created["metadata"] == {"team": "fraud"}
    assert created["values"] is None
    assert created["config"] == {}
    for time in ("created_at", "updated_at", "state_updated_at"):
        assert created[time].endswith("+00:00")
    assert Thread(http, created["thread_id"]).read() == created


def test_creating_a_thread_again_changes_nothing(http):
    thread = Thread.create(http, metadata={"version": 1})
    again = {"thread_id": thread.id, "metadata": {"version": 2}}

    assert thread.id in refusal(http.post("/threads", json=again), 409)
    kept = body_of(http.post("/threads", json=again | {"if_exists": "do_nothing"}))
    assert kept["metadata"] == thread.read()["metadata"] == {"version": 1}


def test_a_paused_thread_shows_its_values_and_question(paused):
    shown = paused.read()
    [task] = paused.read("/state")["tasks"]

    assert shown["status"] == "interrupted"
    assert shown["values"] == {"log": ["before"]}
    assert shown["metadata"]["graph_id"] == "ask"
    assert uuid.UUID(shown["metadata"]["assistant_id"])
    [interrupt] = shown["interrupts"][task["id"]]
    assert interrupt["value"] == "ok?"
    assert len(bytes.fromhex(interrupt["id"])) == 16


@pytest.mark.parametrize(
    "thread_id",
    ["two words", "naïve 線 🧵", "100% sure?#&+", "a%2Fb", "x" * 256],
    ids=["space", "unicode", "punctuation", "already encoded", "longest"],
)
def test_any_text_names_a_thread(http, thread_id):
    thread = Thread.create(http, thread_id=thread_id)
    response = thread.post("/runs", {"assistant_id": "ask", "input": {"log": []}})
    run = thread.join(body_of(response))

    assert thread.id == thread.read()["thread_id"] == run["thread_id"] == thread_id
    assert body_of(http.get(response.headers["Content-Location"])) == run
    assert thread.approve("yes")["log"][-1] == "after"


def test_ids_that_differ_only_in_encoding_or_case_are_different_threads(http):
    ids = ["p q", "p%20q", "p+q", "P Q"]
    threads = [Thread.create(http, thread_id=each, metadata={"id": each}) for each in ids]

    assert [thread.read()["metadata"]["id"] for thread in threads] == ids


@pytest.mark.parametrize(
    ("thread_id", "cause"),
    [("a/b", "/"), ("x" * 3000, "256"), ("線" * 86, "256"), ("", "256"), ("..", "..")],
    ids=["slash", "3000 characters", "258 bytes", "empty", "dot segment"],
)
def test_an_id_that_cannot_work_is_refused_with_the_reason(http, thread_id, cause):
    assert cause in refusal(http.post("/threads", json={"thread_id": thread_id}), 422)


@pytest.mark.parametrize("thread_id", ["a/b", "x" * 3000], ids=["slash", "3000 characters"])
def test_a_run_cannot_create_such_a_thread_either(http, thread_id):
    thread = Thread(http, thread_id)
    response = thread.post("/runs", {"assistant_id": "steps", "if_not_exists": "create"})

    assert "thread id" in refusal(response, 422)
    assert thread.get().status_code in (404, 422)
