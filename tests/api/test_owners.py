"""With tokens, a thread is its creator's: to anyone else, on every route, it does not exist."""

import json
import time

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from agentvisor.api.routes import catalog
from tests.api.client import Thread, body_of, refusal
from tests.support import wait_for
from tests.support.fake_server import Response, Server
from tests.support.front import front_door

KEY = ec.generate_private_key(ec.SECP256R1())


@pytest.fixture(scope="module")
def callers(stack):
    def publish(request):
        key = jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "k"}
        document = {"issuer": issuer.url, "jwks_uri": f"{issuer.url}/keys", "keys": [key]}
        return Response(200, json.dumps(document).encode())

    def caller(name):
        claims = {"iss": issuer.url, "aud": "agents", "sub": name, "exp": time.time() + 3600}
        token = jwt.encode(claims, KEY, "ES256", {"kid": "k"})
        return httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=60)

    with Server(publish) as issuer:
        settings = {
            "AGENTVISOR_AUTH_MODE": "jwt",
            "AGENTVISOR_AUTH_JWT_ISSUER": issuer.url,
            "AGENTVISOR_AUTH_JWT_AUDIENCE": "agents",
        }
        with front_door(stack, settings) as url, caller("ann") as ann, caller("bob") as bob:
            yield ann, bob


@pytest.fixture(scope="module")
def anns(callers):
    thread = Thread.create(callers[0], metadata={"whose": "ann's"})
    thread.run_id = thread.run("ask", {"log": []}, stream_resumable=True)["run_id"]
    before = thread.read()
    yield thread
    assert thread.read() == before


def paths_of(route, thread):
    path = route.rule.replace("<thread_id>", thread.id).replace("<checkpoint_id>", "c")
    return {path.replace("<run_id>", thread.run_id + end) for end in ("", "~unfinished")}


def test_every_route_of_a_thread_is_a_404_to_another_caller(callers, anns):
    routes = [route for route in catalog.routes if "<thread_id>" in route.rule]
    assert len(routes) > 20
    for route in routes:
        takes_a_run = route.body and "assistant_id" in route.body.model_fields
        bodies = [{}]
        if takes_a_run:
            bodies = [{"assistant_id": "ask", "if_not_exists": how} for how in ("reject", "create")]
        if route.rule.endswith("/crons"):
            bodies = [{"assistant_id": "ask", "schedule": "@daily"}]
        for path in paths_of(route, anns):
            for body in bodies:
                response = callers[1].request(route.method, path, json=body)
                assert refusal(response, 404) == f"thread {anns.id!r} was not found", route


def test_nor_do_the_routes_that_take_ids_or_filters_reach_it(callers, anns):
    ann, bob = callers
    wait_for(lambda: body_of(ann.post("/threads/count", json={"metadata": {"whose": "ann's"}})))

    for wanted in {}, {"ids": [anns.id]}, {"metadata": {"whose": "ann's"}}:
        assert body_of(bob.post("/threads/search", json=wanted)) == []
        assert body_of(bob.post("/threads/count", json=wanted)) == 0
    assert body_of(bob.post("/threads/prune", json={"thread_ids": [anns.id]}))["pruned_count"] == 0
    refusal(bob.post("/runs/cancel", json={"thread_id": anns.id, "status": "all"}), 404)
    refusal(bob.post("/threads", json={"thread_id": anns.id, "if_exists": "do_nothing"}), 404)


def test_a_copy_and_a_stateless_runs_thread_are_their_makers_too(callers, anns):
    ann, bob = callers
    for made in anns.post("/copy"), ann.post("/runs", json={"assistant_id": "steps"}):
        path = f"/threads/{body_of(made)['thread_id']}"
        assert (ann.get(path).status_code, bob.get(path).status_code) == (200, 404)


def test_with_no_token_only_the_health_check_and_a_preflight_answer(callers, anns):
    with httpx.Client(base_url=callers[0].base_url) as nobody:
        for route in catalog.routes:
            response = nobody.request(route.method, min(paths_of(route, anns)))
            assert response.status_code == (200 if route.rule == "/ok" else 401), route
        for origin, is_allowed in ("https://a.pages.example", True), ("https://a.example", False):
            headers = nobody.options("/threads", headers={"Origin": origin}).headers
            assert ("Access-Control-Allow-Origin" in headers) == is_allowed


def test_each_caller_has_a_store_of_their_own(callers, http):
    ann, bob = callers
    item = {"namespace": ["notes", "own"], "key": "k"}
    for caller, name in (ann, "ann"), (bob, "bob"):
        assert caller.put("/store/items", json=item | {"value": {"by": name}}).status_code == 204
    anns = ["~owners", "ann", "notes", "own"]

    def found(caller, prefix):
        items = body_of(caller.post("/store/items/search", json={"namespace_prefix": prefix}))
        return [(each["namespace"], each["value"]["by"]) for each in items["items"]]

    def listed(**wanted):
        return body_of(bob.post("/store/namespaces", json=wanted))["namespaces"]

    assert found(bob, []) == [(["notes", "own"], "bob")]
    assert found(bob, anns) == found(bob, ["*"]) == []
    assert (
        body_of(bob.get("/store/items", params={"namespace": ".".join(anns), "key": "k"})) is None
    )
    assert (listed(), listed(prefix=["*"], max_depth=1)) == ([["notes", "own"]], [["notes"]])
    assert listed(suffix=["*", "notes", "own"]) == []
    assert bob.request("DELETE", "/store/items", json=item).status_code == 204
    assert bob.request("DELETE", "/store/namespaces", json={"namespace": ["notes"]}).is_success
    assert found(ann, []) == [(["notes", "own"], "ann")]
    assert found(http, anns[:2]) == [(anns, "ann")]
