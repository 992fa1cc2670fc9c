"""Each mistake gets a 4xx with one message that names its cause, and changes nothing."""

import uuid

import pytest

from tests.api.client import Thread, refusal


@pytest.fixture(scope="module")
def asked(stack):
    thread = Thread.create(stack.http)
    thread.run("ask", {"log": []})
    return thread


@pytest.fixture
def untouched(stack, asked):
    """A paused thread. The test fails if it leaves a trace in the thread or in storage."""

    def snapshot():
        blobs = (stack.data_dir / "blobs").rglob("*")
        return asked.read(), {path for path in blobs if path.is_file()}

    before = snapshot()
    yield asked
    assert snapshot() == before


@pytest.mark.parametrize("route", ["/runs", "/approve"])
@pytest.mark.parametrize(
    ("body", "cause"),
    [(b'{"a": tru', "JSON"), (b"\xff\xfe{", "JSON"), (b"NaN", "NaN"), (b"[" * 100_000, "nested")],
    ids=["cut short", "not text", "NaN", "bottomless"],
)
def test_malformed_json(untouched, route, body, cause):
    assert cause in refusal(untouched.post(route, content=body), 422)


def test_malformed_json_creates_no_thread(http, untouched):
    assert "JSON" in refusal(http.post("/threads", content=b'{"thread_id": "half",'), 422)
    assert http.get("/threads/half").status_code == 404


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"thread_id": 7}', "thread_id"),
        (b'{"thread_id": "a\\ud800b"}', "nicode"),
        (b'{"metadata": []}', "metadata"),
        (b'{"if_exists": "overwrite"}', "if_exists"),
        (b"[]", "object"),
    ],
)
def test_a_bad_thread(http, untouched, body, cause):
    assert cause in refusal(http.post("/threads", content=body), 422)


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("/runs", {}, "assistant_id"),
        ("/runs", {"assistant_id": "ask", "multitask_strategy": "shove"}, "multitask_strategy"),
        ("/runs", {"assistant_id": "ask", "config": "fast"}, "config"),
        ("/runs", {"assistant_id": "ask", "checkpoint": {"id": "a"}}, "checkpoint.id"),
        ("/runs", {"assistant_id": "ask", "command": {"goto": {"node": "a", "args": 1}}}, "input"),
        (
            "/runs",
            {"assistant_id": "ask", "checkpoint_id": "a", "checkpoint": {"checkpoint_id": "b"}},
            "different",
        ),
        ("/state", {"checkpoint": {"configurable": {"checkpoint_id": "a"}}}, "configurable"),
        ("/approve", None, "body"),
        ("/approve?wait=perhaps", True, "wait"),
        ("/resume", {"answers": ["yes"]}, "answers"),
        ("/resume", {"approved": True}, "approved"),
        ("/history", {"limit": -1}, "limit"),
    ],
)
def test_a_bad_field(untouched, route, body, cause):
    assert cause in refusal(untouched.post(route, body), 422)


def test_a_bad_query_parameter(untouched):
    assert "limit" in refusal(untouched.get("/history?limit=many"), 422)


def test_a_field_that_would_change_behaviour_is_not_silently_ignored(http, untouched):
    for field, status in [({"feedback_keys": ["a"]}, 501), ({"interupt_before": "*"}, 422)]:
        response = untouched.post("/runs", {"assistant_id": "ask", **field})
        assert next(iter(field)) in refusal(response, status)
    assert "limt" in refusal(http.post("/threads/search", json={"limt": 1}), 422)


def test_what_is_unknown_and_let_through_is_named(http, thread):
    run = {"assistant_id": "steps", "after_seconds": 3600, "zeal": 1, "command": {"vim": 1}}
    response = thread.post("/runs?colour=red", run | {"config": {"run_name": "kept"}})

    assert response.status_code == 200
    assert response.headers["X-Ignored-Fields"] == "colour, command.vim, zeal"
    assert http.post("/runs/batch", json=[run]).headers["X-Ignored-Fields"] == "command.vim, zeal"
    cancelled = http.post("/runs/cancel?wait=1", json={"thread_id": thread.id, "status": "all"})
    assert cancelled.headers["X-Ignored-Fields"] == "wait"
    thread.join(response.json())  # so that it writes nothing during the next test
    assert "X-Ignored-Fields" not in thread.get("/runs?limit=1&select=status").headers


@pytest.mark.parametrize(
    ("route", "body", "status", "limit"),
    [
        ("/threads/search", {"limit": 1001}, 422, "1000"),
        ("/threads/search", {"offset": 10_001}, 422, "10000"),
        ("/threads/prune", {"thread_ids": ["a"] * 101}, 422, "100"),
        ("/runs/batch", [{"assistant_id": "ask"}] * 251, 422, "250"),
        ("/runs", {"assistant_id": "ask"} | dict.fromkeys(map(str, range(21)), 1), 422, "20"),
        ("/threads", {"metadata": {"a": "a" * 70_000}}, 413, "65,536"),
        ("/threads", {"metadata": {"a": list(range(129))}}, 422, "128"),
        ("/threads", {"metadata": {"a": "a" * 7_000_000}}, 413, "6291456"),
    ],
    ids=["page", "offset", "prune", "batch", "unknown fields", "metadata", "labels", "body"],
)
def test_each_limit_is_named(http, untouched, route, body, status, limit):
    response = http.post(route, json=body)

    assert response.status_code == status
    assert limit in response.text


def test_an_unknown_agent_is_told_the_known_ones(untouched):
    detail = refusal(untouched.post("/runs", {"assistant_id": "asc"}), 422)

    assert "asc" in detail
    assert "ask_twice" in detail


@pytest.mark.parametrize(
    ("agent", "cause"), [("asc", "asc"), ("unimportable", "a_package_nobody_installed")]
)
def test_a_run_that_cannot_start_creates_no_thread(http, untouched, agent, cause):
    thread = Thread(http, str(uuid.uuid4()))
    response = thread.post("/runs", {"assistant_id": agent, "if_not_exists": "create"})

    assert cause in refusal(response, 422)
    assert thread.get().status_code == 404


@pytest.mark.parametrize(
    ("method", "route", "body"),
    [
        ("GET", "", None),
        ("GET", "/state", None),
        ("GET", "/history", None),
        ("GET", f"/runs/{uuid.UUID(int=1)}", None),
        ("POST", "/runs", {"assistant_id": "ask"}),
        ("POST", "/approve", True),
        ("POST", "/resume", None),
    ],
)
def test_an_unknown_thread(http, untouched, method, route, body):
    assert "ghost" in refusal(http.request(method, f"/threads/ghost{route}", json=body), 404)


@pytest.mark.parametrize("run_id", [str(uuid.UUID(int=1)), "not-a-uuid"])
def test_an_unknown_run(untouched, run_id):
    assert run_id in refusal(untouched.get(f"/runs/{run_id}"), 404)


def test_an_unknown_question(untouched):
    response = untouched.post("/approve", True, params={"interrupt_id": "f" * 32})

    assert "f" * 32 in refusal(response, 409)


def test_an_unknown_route(http):
    assert "/treads" in refusal(http.get("/treads"), 404)


def test_a_thread_that_never_ran_has_nothing_to_answer_or_resume(thread):
    refusal(thread.post("/approve", True), 409)
    refusal(thread.post("/resume"), 409)
    assert thread.read()["status"] == "idle"
