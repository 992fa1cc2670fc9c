"""Every route as each kind of caller, and approvers under each way of proving who one is."""

import json
import re

import pytest

from agentvisor.api.routes import catalog
from tests.api.auth.issuer import AUDIENCE, Issuer
from tests.api.client import body_of, refusal
from tests.approvals.conftest import PROJECT
from tests.approvals.desk import YES, Case
from tests.support import wait_for
from tests.support.front import front_door

CALLERS = {
    "owner": ("ann", "risk"),
    "approver": ("bo", "risk"),
    "auditor": ("cy", "audit"),
    "stranger": ("di", ""),
    "admin": ("ed", "admin"),
}
THREAD, RUNS = "/threads/<thread_id>", "/threads/<thread_id>/runs"
ASSISTANT, CRON = "/assistants/<assistant_id>", "/runs/crons/<cron_id>"
RESUME = {"assistant_id": "refund", "command": {"resume": YES}}
NIGHTLY = {"assistant_id": "refund", "schedule": "0 0 1 1 *"}
EDIT = {"values": {"got": [YES]}, "as_node": "review"}
ITEM = {"namespace": ["notes"], "key": "k"}
NO_SUCH_AGENT = {"assistant_id": "absent"}


def theirs(status, admin=None):
    """The owner and an admin reach the thread. To the others it does not exist."""
    return status, 404, 404, 404, admin or status


def private(status):
    """An admin opens every thread, and nothing else of the owner's."""
    return theirs(status, admin=404)


def anyones(status):
    """It is about nothing of the owner's."""
    return (status,) * 5


# A body, and the status that each of CALLERS gets with the owner's paused thread, run and cron.
# The approver has voted, so a 409 shows that an answer got as far as being counted.
ANSWERS = (403, 409, 404, 404, 403)
ROWS = {
    "GET /ok": (None, anyones(200)),
    "GET /info": (None, anyones(200)),
    "GET /openapi.json": (None, anyones(200)),
    "GET /approvals": (None, anyones(200)),
    "GET /audit": (None, (403, 403, 200, 403, 200)),
    "POST /threads": ({}, anyones(200)),
    "POST /threads/search": ({}, anyones(200)),
    "POST /threads/count": ({}, anyones(200)),
    "POST /threads/prune": ({"thread_ids": []}, anyones(200)),
    f"GET {THREAD}": (None, theirs(200)),
    f"PATCH {THREAD}": ({}, theirs(200)),
    f"GET {THREAD}/storage": (None, theirs(200)),
    f"POST {THREAD}/copy": (None, theirs(200)),
    f"GET {THREAD}/state": (None, theirs(200)),
    f"GET {THREAD}/state/<checkpoint_id>": (None, theirs(200)),
    f"POST {THREAD}/state/checkpoint": ({}, theirs(200)),
    f"POST {THREAD}/state/preview": (EDIT, theirs(200)),
    f"GET {THREAD}/history": (None, theirs(200)),
    f"POST {THREAD}/history": ({}, theirs(200)),
    f"GET {THREAD}/checkpoints": (None, theirs(200)),
    f"GET {THREAD}/values": (None, theirs(200)),
    f"PUT {THREAD}/values/<name>": (1, theirs(403, admin=204)),
    f"GET {THREAD}/values/<name>": (None, theirs(200)),
    f"DELETE {THREAD}/values/<name>": (None, theirs(403, admin=204)),
    f"POST {THREAD}/events/<name>": ({}, theirs(202)),
    f"POST {THREAD}/approve": (YES, ANSWERS),
    f"POST {THREAD}/resume": ({"answers": {"<interrupt_id>": YES}}, ANSWERS),
    f"POST {RUNS}": (RESUME, ANSWERS),
    f"POST {RUNS}/stream": (RESUME, ANSWERS),
    f"POST {RUNS}/wait": (RESUME, ANSWERS),
    f"GET {THREAD}/stream": (None, theirs(200)),
    f"GET {RUNS}/~unfinished/stream": (None, theirs(200)),
    f"GET {RUNS}": (None, theirs(200)),
    f"GET {RUNS}/<run_id>": (None, theirs(200)),
    f"GET {RUNS}/<run_id>/join": (None, theirs(200)),
    f"GET {RUNS}/<run_id>/stream": (None, theirs(200)),
    f"POST {RUNS}/<run_id>/cancel": (None, anyones(404)),
    "POST /runs/cancel": ({"thread_id": "<thread_id>", "status": "all"}, theirs(204)),
    "POST /runs": (NO_SUCH_AGENT, anyones(422)),
    "POST /runs/stream": (NO_SUCH_AGENT, anyones(422)),
    "POST /runs/wait": (NO_SUCH_AGENT, anyones(422)),
    "POST /runs/batch": ([NO_SUCH_AGENT], anyones(422)),
    "POST /assistants": ({"graph_id": "refund"}, anyones(200)),
    "POST /assistants/search": ({}, anyones(200)),
    "POST /assistants/count": ({}, anyones(200)),
    f"GET {ASSISTANT}": (None, private(200)),
    f"PATCH {ASSISTANT}": ({}, private(200)),
    f"POST {ASSISTANT}/versions": ({}, private(200)),
    f"POST {ASSISTANT}/latest": ({"version": 1}, private(200)),
    f"GET {ASSISTANT}/graph": (None, private(200)),
    f"GET {ASSISTANT}/schemas": (None, private(200)),
    f"GET {ASSISTANT}/subgraphs": (None, private(200)),
    f"GET {ASSISTANT}/subgraphs/<namespace>": (None, private(200)),
    f"POST {RUNS}/crons": (NIGHTLY, theirs(200)),
    "POST /runs/crons": (NIGHTLY, anyones(200)),
    "POST /runs/crons/search": ({}, anyones(200)),
    "POST /runs/crons/count": ({}, anyones(200)),
    f"GET {CRON}": (None, private(200)),
    f"PATCH {CRON}": ({"enabled": False}, private(200)),
    "PUT /store/items": (ITEM | {"value": {}}, anyones(204)),
    "GET /store/items": (None, anyones(200)),
    "POST /store/items/search": ({}, anyones(200)),
    "POST /store/namespaces": ({}, anyones(200)),
    "DELETE /store/items": (ITEM, anyones(204)),
    "DELETE /store/namespaces": ({"namespace": ["notes"]}, anyones(200)),
    # These come last, and the admin finds nothing left to delete.
    f"POST {THREAD}/state": (EDIT, theirs(403, admin=200)),
    f"DELETE {ASSISTANT}": (None, private(204)),
    f"DELETE {CRON}": (None, private(204)),
    f"DELETE {RUNS}/<run_id>": (None, theirs(204, admin=404)),
    f"DELETE {THREAD}": (None, theirs(204, admin=404)),
}


@pytest.fixture(scope="module")
def with_token(stack, client_of):
    with Issuer() as issuer:
        settings = {
            "AGENTVISOR_AUTH_MODE": "jwt",
            "AGENTVISOR_AUTH_JWT_ISSUER": issuer.url,
            "AGENTVISOR_AUTH_JWT_AUDIENCE": AUDIENCE,
        }
        with front_door(stack, settings) as url:
            yield lambda name, **claims: client_of(
                url, {"Authorization": f"Bearer {issuer.token(name, **claims)}"}
            )


def test_every_route_has_a_row():
    assert {f"{route.method} {route.rule}" for route in catalog.routes} == set(ROWS)


def test_every_route_as_each_kind_of_caller(with_token):
    callers = {kind: with_token(name, scope=scope) for kind, (name, scope) in CALLERS.items()}
    owner = callers["owner"]
    case = Case.open(owner, "refund")
    assistant = body_of(owner.post("/assistants", json={"graph_id": "nested"}))
    ids = {
        "thread_id": case.id,
        "namespace": "inner",
        "run_id": case.first["run_id"],
        "checkpoint_id": case.read("/state")["checkpoint_id"],
        "interrupt_id": body_of(case.vote(callers["approver"]), 202)["interrupt_id"],
        "assistant_id": assistant["assistant_id"],
        "cron_id": body_of(owner.post("/runs/crons", json=NIGHTLY))["cron_id"],
    }

    def status_of(route, kind):
        text = re.sub(
            r"<(\w+)>", lambda m: ids.get(m[1], "any"), json.dumps([route, ROWS[route][0]])
        )
        line, body = json.loads(text)
        with callers[kind].stream(*line.split(), json=body, params={"key": "k"}) as response:
            return response.status_code

    # Those who should get nowhere go first, while there is still something to get at.
    order = "approver", "auditor", "stranger", "owner", "admin"
    got = {(route, kind): status_of(route, kind) for route in ROWS for kind in order}
    assert got == {
        (route, kind): status
        for route, (_, statuses) in ROWS.items()
        for kind, status in zip(CALLERS, statuses, strict=True)
    }


def four_eyes(customer, officers, stranger):
    case = Case.open(customer, "refund")

    def in_inbox_of(http):
        return case.id in [each["thread_id"] for each in body_of(http.get("/approvals?limit=1000"))]

    wait_for(lambda: in_inbox_of(officers[0]))
    assert not any(map(in_inbox_of, [customer, stranger]))
    refusal(case.vote(customer), 403)
    body_of(case.vote(officers[0]), 202)
    last = case.vote(officers[1], wait=True).json()
    assert case.finished()["got"] == [YES]
    return case, last


def test_with_tokens_an_approver_gets_a_receipt_and_nothing_of_the_thread(with_token):
    officers = with_token("bo", groups=["risk"]), with_token("cy", **{"cognito:groups": ["risk"]})
    case, last = four_eyes(with_token("ann", scope="risk"), officers, with_token("di"))

    assert last | {"interrupt_id": ""} == {
        "interrupt_id": "",
        "outcome": "used",
        "votes": 2,
        "quorum": 2,
    }
    assert case.read()["values"]["user"] == "ann"
    assert "not open" in refusal(case.vote(officers[0]), 409)
    assert "--as is for" in refusal(officers[0].get("/info", headers={"x-agentvisor-as": "x"}), 403)


def test_under_a_projects_own_auth_permissions_name_the_approvers(stack, client_of):
    settings = {
        "AGENTVISOR_AUTH_MODE": "custom",
        "AGENTVISOR_PROJECT_CONFIG": str(PROJECT / "with_auth.json"),
    }
    with front_door(stack, settings) as url:
        ann, bo, cy, di = (
            client_of(url, {"Authorization": token})
            for token in ("ann risk", "bo risk", "cy risk", "di")
        )
        case, last = four_eyes(ann, (bo, cy), di)

        assert last["outcome"] == "used"
        refusal(bo.get(case.path), 404)
        refusal(case.vote(di), 404)


def test_under_iam_a_role_is_a_group(stack, client_of):
    role = "arn:aws:iam::123456789012:role/Risk"
    with front_door(stack, {"AGENTVISOR_AUTH_MODE": "iam"}) as url:

        def session(name):
            identity = {"userArn": f"arn:aws:sts::123456789012:assumed-role/{name}"}
            return client_of(url, {"x-amzn-request-context": json.dumps({"identity": identity})})

        case = Case.open(session("Risk/ann"), "graph", ["ask", "ok?", {"approvers": [role]}])
        for name in "Risk/ann", "Teller/bo":
            refusal(case.vote(session(name)), 403)
        assert body_of(case.vote(session("Risk/bo"), wait=True))["got"] == [YES]
