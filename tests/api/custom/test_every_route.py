"""No route escapes the project's `auth`. A new route fails here until it has a row."""

import re

import pytest

from agentvisor.api.routes import catalog
from tests.api.client import Thread, body_of, refusal

RUN = {"assistant_id": "ask", "input": {}}
CRON = RUN | {"schedule": "0 0 1 1 *"}
ITEM = {"namespace": ["notes"], "key": "k"}
THREAD, RUNS = "/threads/<thread_id>", "/threads/<thread_id>/runs"
ASSISTANT = "/assistants/<assistant_id>"

WITHOUT_DATA = {"GET /ok", "GET /info", "GET /openapi.json"}
# A question's approvers and the audit scope decide these, and no handler: see tests/approvals.
OF_APPROVALS = {"GET /approvals", "GET /audit"}
# Each route, the handler whose refusal must stop it, and a body that gets that far.
ROWS = {
    "POST /threads": ("threads.create", {}),
    "POST /threads/search": ("threads.search", {}),
    "POST /threads/count": ("threads.search", {}),
    "POST /threads/prune": ("threads.delete", {"thread_ids": ["any"]}),
    f"GET {THREAD}": ("threads.read", None),
    f"PATCH {THREAD}": ("threads.update", {}),
    f"DELETE {THREAD}": ("threads.delete", None),
    f"GET {THREAD}/storage": ("threads.read", None),
    f"POST {THREAD}/copy": ("threads.create", None),
    f"GET {THREAD}/state": ("threads.read", None),
    f"GET {THREAD}/state/<checkpoint_id>": ("threads.read", None),
    f"POST {THREAD}/state/checkpoint": ("threads.read", {}),
    f"POST {THREAD}/state": ("threads.update", {"values": {}}),
    f"POST {THREAD}/state/preview": ("threads.update", {"values": {}}),
    f"GET {THREAD}/history": ("threads.read", None),
    f"POST {THREAD}/history": ("threads.read", {}),
    f"GET {THREAD}/checkpoints": ("threads.read", None),
    f"GET {THREAD}/values": ("threads.read", None),
    f"GET {THREAD}/values/<name>": ("threads.read", None),
    f"PUT {THREAD}/values/<name>": ("threads.update", 1),
    f"DELETE {THREAD}/values/<name>": ("threads.update", None),
    f"POST {THREAD}/approve": ("threads.create_run", True),
    f"POST {THREAD}/resume": ("threads.create_run", {}),
    f"POST {THREAD}/events/<name>": ("threads.update", {}),
    f"POST {RUNS}": ("threads.create_run", RUN | {"if_not_exists": "create"}),
    f"POST {RUNS}/stream": ("threads.create_run", RUN),
    f"POST {RUNS}/wait": ("threads.create_run", RUN),
    f"GET {THREAD}/stream": ("threads.read", None),
    f"GET {RUNS}/~unfinished/stream": ("threads.read", None),
    f"GET {RUNS}": ("threads.search", None),
    f"GET {RUNS}/<run_id>": ("threads.read", None),
    f"GET {RUNS}/<run_id>/join": ("threads.read", None),
    f"GET {RUNS}/<run_id>/stream": ("threads.read", None),
    f"DELETE {RUNS}/<run_id>": ("threads.delete", None),
    f"POST {RUNS}/<run_id>/cancel": ("threads.update", None),
    "POST /runs": ("threads.create_run", RUN),
    "POST /runs/stream": ("threads.create_run", RUN),
    "POST /runs/wait": ("threads.create_run", RUN),
    "POST /runs/batch": ("threads.create_run", [RUN]),
    "POST /runs/cancel": ("threads.update", {"thread_id": "any", "status": "all"}),
    "POST /assistants": ("assistants.create", {"graph_id": "ask"}),
    "POST /assistants/search": ("assistants.search", {}),
    "POST /assistants/count": ("assistants.search", {}),
    f"GET {ASSISTANT}": ("assistants.read", None),
    f"PATCH {ASSISTANT}": ("assistants.update", {}),
    f"DELETE {ASSISTANT}": ("assistants.delete", None),
    f"POST {ASSISTANT}/versions": ("assistants.read", {}),
    f"POST {ASSISTANT}/latest": ("assistants.update", {"version": 1}),
    f"GET {ASSISTANT}/graph": ("assistants.read", None),
    f"GET {ASSISTANT}/schemas": ("assistants.read", None),
    f"GET {ASSISTANT}/subgraphs": ("assistants.read", None),
    f"GET {ASSISTANT}/subgraphs/<namespace>": ("assistants.read", None),
    f"POST {RUNS}/crons": ("crons.create", CRON),
    "POST /runs/crons": ("threads.create_run", CRON),
    "POST /runs/crons/search": ("crons.search", {}),
    "POST /runs/crons/count": ("crons.search", {}),
    "GET /runs/crons/<cron_id>": ("crons.read", None),
    "PATCH /runs/crons/<cron_id>": ("crons.update", {"enabled": False}),
    "DELETE /runs/crons/<cron_id>": ("crons.delete", None),
    "PUT /store/items": ("store.put", ITEM | {"value": {}}),
    "GET /store/items": ("store.get", None),
    "DELETE /store/items": ("store.delete", ITEM),
    "POST /store/items/search": ("store.search", {}),
    "POST /store/namespaces": ("store.list_namespaces", {}),
    "DELETE /store/namespaces": ("store.delete", {"namespace": ["notes"]}),
}


@pytest.fixture(scope="module")
def anns(ann):
    """The ids of what she owns, none of which a refused call may change."""
    thread = Thread.create(ann)
    ids = {
        "thread_id": thread.id,
        "run_id": thread.run("ask", {})["run_id"],
        "assistant_id": body_of(ann.post("/assistants", json={"graph_id": "ask"}))["assistant_id"],
        "cron_id": body_of(ann.post("/runs/crons", json=CRON))["cron_id"],
    }
    paths = [thread.path, f"/assistants/{ids['assistant_id']}", f"/runs/crons/{ids['cron_id']}"]

    def read():
        runs = thread.read("/runs")
        return [runs, *(body_of(ann.get(path)) | {"now": None} for path in paths)]

    before = read()
    yield ids
    assert read() == before


def call(http, route, ids, **headers):
    method, rule = route.split()
    path = re.sub(r"<(\w+)>", lambda name: ids.get(name[1], "any"), rule)
    return http.request(method, path, json=ROWS[route][1], params={"key": "k"}, headers=headers)


def test_every_route_has_a_row():
    served = {f"{route.method} {route.rule}" for route in catalog.routes}
    assert served == {*ROWS, *WITHOUT_DATA, *OF_APPROVALS}


@pytest.mark.parametrize("route", ROWS)
def test_a_route_is_stopped_by_authenticate_and_by_its_handler(stack, ann, anns, route):
    asked = ROWS[route][0]
    assert refusal(call(stack.http, route, anns), 401) == "say who you are"
    assert refusal(call(ann, route, anns, verdict=f"refuse {asked}"), 418) == asked
    failure = refusal(call(ann, route, anns, verdict="raise"), 500)
    assert "handler raised KeyError" in failure
    assert "secret" not in failure


@pytest.mark.parametrize("route", [route for route in ROWS if "<" in route])
def test_what_a_filter_leaves_out_is_absent(bob, anns, route):
    assert "was not found" in refusal(call(bob, route, anns), 404)
