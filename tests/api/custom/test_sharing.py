"""What one user can do to another's work where a project's handlers leave something shared."""

import pytest

from tests.api.client import Thread, body_of, refusal

OPEN_CRONS = {"verdict": "open crons"}


@pytest.fixture
def thread(ann):
    return Thread(ann, body_of(ann.post("/threads"))["thread_id"])


@pytest.fixture
def make_cron(ann):
    made = []

    def make(place=""):
        fields = {"assistant_id": "ask", "schedule": "@yearly", "input": {"said": "hers"}}
        cron = body_of(ann.post(f"{place}/runs/crons", json=fields))
        made.append(f"/runs/crons/{cron['cron_id']}")
        return made[-1]

    yield make
    for cron in made:
        ann.delete(cron)


def test_a_cron_is_hidden_with_its_thread(ann, bob, thread, make_cron):
    cron = make_cron(f"/threads/{thread.id}")
    for method in "GET", "PATCH", "DELETE":
        refusal(bob.request(method, cron, json={"enabled": False}, headers=OPEN_CRONS), 404)
    search = {"json": {"thread_id": thread.id}, "headers": OPEN_CRONS}
    assert body_of(bob.post("/runs/crons/search", **search)) == []
    assert len(body_of(ann.post("/runs/crons/search", **search))) == 1


def test_only_its_maker_changes_what_a_cron_runs(ann, bob, make_cron):
    cron = make_cron()
    for change in {"input": {"said": "his"}}, {"metadata": {"owner": "bob"}}:
        assert "its maker" in refusal(bob.patch(cron, json=change, headers=OPEN_CRONS), 403)
    paused = body_of(bob.patch(cron, json={"enabled": False}, headers=OPEN_CRONS))
    assert (paused["enabled"], paused["payload"]["input"]) == (False, {"said": "hers"})
    body_of(ann.patch(cron, json={"input": {"said": "new"}}))


def test_an_edit_of_metadata_cannot_give_a_crons_threads_to_another(ann, make_cron):
    edited = ann.patch(make_cron(), json={"metadata": {"owner": "bob"}}, headers=OPEN_CRONS)
    assert body_of(edited)["metadata"]["owner"] == "ann"


def test_deleting_a_shared_assistant_spares_the_crons_of_others(ann, bob, make_cron):
    cron = make_cron()
    assert bob.delete("/assistants/ask", headers={"verdict": "open assistants"}).status_code == 204
    body_of(ann.get(cron))


def test_a_reader_cannot_cancel_a_run_by_leaving_it(ann, as_user, thread):
    run = body_of(thread.post("/runs", {"assistant_id": "ask", "input": {}}))
    for route in "join", "stream":
        path = f"/threads/{thread.id}/runs/{run['run_id']}/{route}?cancel_on_disconnect=1"
        assert as_user("reader").get(path).status_code == 403
        assert ann.get(path, headers={"verdict": "refuse threads.update"}).status_code == 200


def test_a_user_named_with_the_wildcard_lists_no_namespace_of_anothers(ann, as_user):
    ann.put("/store/items", json={"namespace": ["diary"], "key": "k", "value": {}})
    assert "matches any" in refusal(as_user("*").post("/store/namespaces"), 403)
    listed = body_of(ann.post("/store/namespaces", json={"prefix": ["*"]}))
    assert ["ann", "diary"] in listed["namespaces"]
    ann.request("DELETE", "/store/items", json={"namespace": ["diary"], "key": "k"})
