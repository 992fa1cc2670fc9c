import uuid

from tests.api.client import Thread, body_of, kinds, refusal
from tests.support import wait_for


def test_a_run_is_accepted_and_then_succeeds(thread):
    request = {"assistant_id": "steps", "input": {"log": ["in"]}, "metadata": {"by": "cron"}}
    response = thread.post("/runs", request | {"a_field_from_the_future": 1})
    run = body_of(response)

    assert response.headers["Content-Location"] == f"{thread.path}/runs/{run['run_id']}"
    assert uuid.UUID(run["run_id"])
    assert uuid.UUID(run["assistant_id"])
    assert run["thread_id"] == thread.id
    assert run["status"] in ("pending", "running")
    assert run["metadata"]["by"] == "cron"
    assert run["multitask_strategy"] == "enqueue"
    assert run["kwargs"]["input"] == {"log": ["in"]}
    assert run["created_at"].endswith("+00:00")

    ended = thread.join(run)
    [attempt] = ended["attempts"]
    assert (ended["status"], attempt["number"], attempt["kind"]) == ("success", 1, "finished")
    assert run["created_at"] <= attempt["started_at"] <= attempt["ended_at"]
    assert thread.read()["status"] == "idle"
    assert thread.read()["values"] == {"log": ["in", "one", "two"]}


def test_the_next_run_continues_the_thread_and_may_name_its_agent_by_uuid(thread):
    first = thread.run("steps", {"log": []})
    second = thread.run(first["assistant_id"], {"log": ["again"]})

    assert thread.read("/runs") == [second, first]
    assert thread.read("/runs", limit=1, offset=1) == [first]
    assert thread.read()["values"]["log"] == ["one", "two", "again", "one", "two"]


def test_a_run_can_create_its_thread(http):
    thread = Thread(http, str(uuid.uuid4()))

    assert thread.run("steps", {"log": []}, if_not_exists="create")["status"] == "success"


def test_an_agents_exception_is_shown_and_never_retried(thread):
    run = thread.run("fails", {"log": []})

    assert (run["status"], kinds(run)) == ("error", ["agent_error"])
    assert "the ledger does not balance" in str(run["attempts"][0]["error"])
    assert thread.read()["status"] == "error"
    assert thread.read()["values"] == {"log": ["before"]}
    assert thread.run("steps", {"log": []})["status"] == "success"


def test_a_busy_thread_queues_runs_and_refuses_the_rest(thread, gate):
    thread.start("gated", {"log": [], "gate": str(gate)})
    queued = thread.start("gated", {"log": ["queued"]})
    rejected = {"assistant_id": "gated", "input": {"log": ["no"]}, "multitask_strategy": "reject"}

    assert thread.read()["status"] == "busy"
    assert thread.read(f"/runs/{queued['run_id']}")["status"] == "pending"
    assert "busy" in refusal(thread.post("/runs", rejected), 409)
    assert "busy" in refusal(thread.post("/approve", True), 409)
    assert "busy" in refusal(thread.post("/resume"), 409)

    gate.touch()
    thread.join(queued)
    assert thread.read()["values"]["log"] == ["through", "queued", "through"]


def test_a_cancelled_run_is_interrupted_and_cannot_be_cancelled_again(thread, gate):
    run = thread.start("gated", {"log": [], "gate": str(gate)})
    wait_for(lambda: thread.read("/state")["next"] == ["wait"])
    cancel = f"/runs/{run['run_id']}/cancel"

    assert thread.post(cancel).status_code == 202
    ended = thread.join(run)
    assert (ended["status"], kinds(ended)) == ("interrupted", ["cancelled"])
    assert "ended" in refusal(thread.post(cancel), 404)


def test_a_repeated_idempotency_key_is_the_same_run(thread):
    def submit(word):
        request = {"assistant_id": "steps", "input": {"log": [word]}}
        return thread.post("/runs", request, headers={"Idempotency-Key": "nightly"})

    run = body_of(submit("in"))
    assert body_of(submit("in"))["run_id"] == run["run_id"]
    ended = thread.join(run)
    assert body_of(submit("in")) == ended
    assert "idempotency" in refusal(submit("something else"), 422).lower()
    assert thread.read()["values"]["log"] == ["in", "one", "two"]


def test_an_earlier_run_that_was_deleted_is_not_found(thread):
    earlier, _ = (thread.run("steps", {"log": []}) for _ in range(2))
    path = f"{thread.path}/runs/{earlier['run_id']}"

    assert thread.http.delete(path).status_code == 204
    for route in ("", "/join", "/stream"):
        assert "not found" in refusal(thread.http.get(path + route), 404)
