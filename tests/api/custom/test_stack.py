"""A project's handlers, routes and middleware, with threads and runs behind them."""

import json
import uuid

import pytest
from langgraph_sdk import get_sync_client

from tests.api.client import Thread, body_of, refusal
from tests.support import wait_for


def test_a_run_acts_as_its_user_with_the_chosen_headers(stack):
    headers = {"authorization": "ann", "x-team": "red", "x-private": "no", "x-tenant-id": "no"}
    with get_sync_client(url=stack.url, api_key=None, headers=headers) as client:
        *_, last, _ = client.runs.stream(None, "whoami", input={})
    assert last.data["said"] == {
        "x-team": "red",
        "x-added": "yes",
        "made": {"owner": "ann"},
        "user": {
            "identity": "ann",
            "display_name": "ann",
            "is_authenticated": True,
            "permissions": ["member"],
            "verdict": "",
        },
    }


def test_whatever_makes_a_thread_lets_the_handler_mark_it(ann, bob):
    thread, implied = Thread.create(ann), Thread(ann, str(uuid.uuid4()))
    implied.run("ask", {}, if_not_exists="create")
    stateless = ann.post("/runs", json={"assistant_id": "ask", "input": {}})
    for thread_id in (
        implied.id,
        *(body_of(r)["thread_id"] for r in (thread.post("/copy"), stateless)),
    ):
        path = f"/threads/{thread_id}"
        assert (ann.get(path).status_code, bob.get(path).status_code) == (200, 404)
    assert implied.approve("yes") == {"said": "yes"}


def test_a_hidden_thread_cannot_be_taken_over_or_named_in_a_body(ann, bob):
    thread = Thread.create(ann)
    again = {"thread_id": thread.id, "if_exists": "do_nothing"}
    refusal(bob.post("/threads", json=again), 409)
    refusal(bob.post("/runs/cancel", json={"thread_id": thread.id, "status": "all"}), 404)
    assert body_of(bob.post("/threads/prune", json={"thread_ids": [thread.id]})) == {
        "pruned_count": 0
    }
    assert body_of(bob.post("/threads/search", json={"ids": [thread.id]})) == []
    assert body_of(ann.post("/threads", json=again))["metadata"] == {"owner": "ann"}


@pytest.fixture(scope="module")
def library(as_user):
    http, shelf = as_user("librarian"), uuid.uuid4().hex
    books = {
        "a": {"tags": ["x", "y"], "level": 1},
        "b": {"tags": ["x"], "level": 2},
        "c": {"tags": "x", "level": 2, "place": {"room": 1}},
        "d": {"level": 3, "place": {"room": 1, "row": 2}},
    }
    for name, metadata in books.items():
        Thread.create(http, metadata=metadata | {"name": name, "shelf": shelf})
    wanted = {"metadata": {"shelf": shelf}}
    wait_for(lambda: body_of(http.post("/threads/count", json=wanted)) == len(books))
    return http, wanted


@pytest.mark.parametrize(
    ("conditions", "names"),
    [
        ({}, "abcd"),
        ({"level": {"$eq": 2}}, "bc"),
        ({"shelf": "another"}, ""),
        ({"tags": {"$contains": "x"}}, "ab"),
        ({"tags": {"$contains": ["x", "y"]}}, "a"),
        ({"tags": {"$eq": ["x"]}}, "b"),
        ({"place": {"$eq": {"room": 1}}}, "c"),
        ({"$or": [{"level": 3}, {"$and": [{"level": 2}, {"tags": {"$contains": "x"}}]}]}, "bd"),
    ],
)
def test_a_filter_decides_a_search_its_pages_and_its_count(library, conditions, names):
    (http, wanted), headers = library, {"verdict": json.dumps(conditions)}
    pages = [
        body_of(http.post("/threads/search", json=wanted | page, headers=headers))
        for page in ({"limit": 1}, {"offset": 1})
    ]
    assert len(pages[0]) == len(names[:1])
    assert "".join(sorted(each["metadata"]["name"] for page in pages for each in page)) == names
    assert body_of(http.post("/threads/count", json=wanted, headers=headers)) == len(names)


@pytest.mark.parametrize(
    "conditions", [{"owner": {"$ne": "bob"}}, {"$not": {}}, {"$or": []}, {"$or": [{}, "any"]}]
)
def test_a_filter_that_is_not_understood_admits_nothing(ann, conditions):
    response = ann.post("/threads/search", headers={"verdict": json.dumps(conditions)})
    assert "returned a filter with" in refusal(response, 500)


def test_a_handler_moves_a_callers_items_under_her_name(ann, bob):
    item = {"namespace": ["notes"], "key": "k", "value": {"a": 1}}
    assert ann.put("/store/items", json=item).is_success
    where = {"namespace": "notes", "key": "k"}
    assert body_of(ann.get("/store/items", params=where))["namespace"] == ["ann", "notes"]
    assert body_of(bob.get("/store/items", params=where)) is None
    assert body_of(bob.post("/store/items/search", json={})) == {"items": []}


def test_a_custom_route_has_its_lifespan_its_user_and_the_api(stack, ann, bob):
    greeted = body_of(ann.post("/greet", json={"a": 1}))
    assert greeted == ["hello", "ann", {"a": 1, "owner": "ann"}]
    assert body_of(ann.get(f"/read/{Thread.create(ann).id}")) == {"owner": "ann"}
    refusal(stack.http.post("/greet", json={}), 401)


def test_the_middleware_and_cors_cover_our_routes_and_their_refusals(stack):
    response = stack.http.post("/threads", headers={"Origin": "https://app.example"})
    assert (response.status_code, response.headers["x-stamp"]) == (401, "hello")
    assert response.headers["access-control-allow-origin"] == "https://app.example"
    assert response.headers["access-control-allow-credentials"] == "true"


def test_the_openapi_document_names_the_projects_scheme(stack):
    document = body_of(stack.http.get("/openapi.json"))
    assert document["security"] == [{"name": []}]
    assert list(document["components"]["securitySchemes"]) == ["name"]
