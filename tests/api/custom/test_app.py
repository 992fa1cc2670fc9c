"""Each way of writing `auth` and `http`, as far as it can be seen without a stack."""

import json
import os
import sys
import uuid
from contextlib import ExitStack, chdir
from unittest import mock

import httpx
import langgraph_sdk
import pytest

from agentvisor.api.app import create_app
from agentvisor.local.gateway import Gateway
from agentvisor.local.server import Server
from agentvisor.model.errors import ConfigError
from agentvisor.model.settings import Settings
from tests.api.client import body_of, refusal

MODULE = """
from types import SimpleNamespace
from langgraph_sdk import Auth
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse

auth, app = Auth(), Starlette()

async def me(request):
    user = request.scope.get("user")
    return JSONResponse(user if isinstance(user, dict | None) else type(user).__name__)

app.add_route("/me/{name}", me, methods=["GET", "POST"])
"""
BY_NAME = """
@auth.authenticate
def authenticate(authorization):
    assert authorization
    return authorization
"""
GUARDED = {"enable_custom_route_auth": True}


@pytest.fixture
def serve(tmp_path):
    """Loading a project changes this process, and the end of the test undoes that."""
    with ExitStack() as undo:
        undo.enter_context(chdir(tmp_path))
        undo.enter_context(mock.patch.dict(os.environ))
        undo.enter_context(mock.patch.object(sys, "path", list(sys.path)))
        for module in langgraph_sdk, langgraph_sdk.client:
            for name in "get_client", "get_sync_client":
                undo.enter_context(mock.patch.object(module, name, getattr(module, name)))

        def serve(code=BY_NAME, mode="none", auth=(), **http):
            name = f"custom_{uuid.uuid4().hex}"
            (tmp_path / f"{name}.py").write_text(MODULE + code)
            config = {
                "graphs": {"agent": "./never_imported.py:graph"},
                "auth": None if auth is None else {"path": f"./{name}.py:auth", **dict(auth)},
                "http": {"app": f"./{name}.py:app", **http},
            }
            (tmp_path / "langgraph.json").write_text(json.dumps(config))
            app = create_app(Settings.parse({"auth": {"mode": mode}}, {}))
            url = undo.enter_context(Server(Gateway(app))).url
            return undo.enter_context(httpx.Client(base_url=url, trust_env=False))

        yield serve


def test_authenticate_is_given_whatever_it_names(serve):
    code = """
@auth.authenticate
async def authenticate(
    request, body, path, method, path_params, query_params, headers, authorization, scope, scopes,
    user, other=1,
):
    seen = [await request.json(), body, path, method, path_params, query_params["q"]]
    seen += [headers[b"authorization"].decode(), authorization, scope["type"], scopes, user]
    return {"identity": "ann", "seen": seen}
"""
    response = serve(code, **GUARDED).post("/me/é?q=1", json=[2], headers={"authorization": "t"})
    expected = [[2], [2], "/me/é", "POST", {"name": "é"}, "1", "t", "t", "http", [], None]
    assert body_of(response)["seen"] == expected


def test_what_authenticate_returns_or_raises_decides(serve):
    code = """
def throw(error):
    raise error

VERDICTS = {
    "id": lambda: "ann",
    "dict": lambda: {"identity": "ann", "permissions": ["a"], "display_name": None},
    "pair": lambda: (["a"], {"identity": "ann"}),
    "object": lambda: SimpleNamespace(identity="ann", permissions=["a"], org=1),
    "nothing": lambda: None,
    "unauthenticated": lambda: {"identity": "ann", "is_authenticated": False},
    "nameless": lambda: {"name": "ann"},
    "refusal": lambda: throw(Auth.exceptions.HTTPException(429, "later", {"Retry-After": "9"})),
    "starlettes": lambda: throw(HTTPException(403, "never")),
    "exit": lambda: throw(SystemExit()),
    "bug": lambda: throw(KeyError("a token")),
}
auth.authenticate(lambda path_params: VERDICTS[path_params["name"]]())
"""
    http = serve(code, **GUARDED)
    ann = {"identity": "ann", "display_name": "ann", "is_authenticated": True, "permissions": ["a"]}
    assert body_of(http.get("/me/id")) == ann | {"permissions": []}
    assert body_of(http.get("/me/dict")) == body_of(http.get("/me/pair")) == ann
    assert body_of(http.get("/me/object")) == ann | {"org": 1}
    for name in "nothing", "unauthenticated":
        assert "no such user" in refusal(http.get(f"/me/{name}"), 401)
    assert "no identity" in refusal(http.get("/me/nameless"), 500)
    assert refusal(later := http.get("/me/refusal"), 429) == "later"
    assert later.headers["Retry-After"] == "9"
    assert refusal(http.get("/me/starlettes"), 403) == "never"
    assert "SystemExit" in refusal(http.get("/me/exit"), 500)
    assert refusal(http.get("/me/bug"), 500).endswith("handler raised KeyError: see the log")


def test_the_most_specific_handler_is_the_one_asked(serve):
    code = """
def saying(name):
    async def handler(ctx, value):
        assert False, name
    return handler

auth.on(saying("global"))
auth.on(actions="search")(saying("action"))
auth.on.threads(saying("resource"))
auth.on.threads.create(saying("both"))

@auth.on.threads.delete
async def never(ctx, value):
    return False

@auth.on.threads.read
async def confused(ctx, value):
    return "yes"
"""
    http = serve(BY_NAME + code)
    http.headers["authorization"] = "ann"
    assert refusal(http.post("/threads"), 403) == "both"
    assert refusal(http.patch("/threads/a"), 403) == "resource"
    assert refusal(http.post("/assistants/search"), 403) == "action"
    assert refusal(http.post("/assistants", json={"graph_id": "a"}), 403) == "global"
    assert "threads.delete" in refusal(http.delete("/threads/a/runs/r"), 403)
    assert "returned a str" in refusal(http.get("/threads/a"), 500)


@pytest.mark.parametrize(
    ("mode", "options", "status"),
    [
        ("none", {}, 200),
        ("none", GUARDED, 401),
        ("api_key", {"enable_custom_route_auth": False}, 401),
        ("iam", {"auth": None}, 401),
        ("custom", {}, 401),
        ("custom", {"auth": None, "enable_custom_route_auth": False}, 401),
        ("custom", {"enable_custom_route_auth": False}, 200),
    ],
)
def test_a_deployed_stacks_custom_routes_are_closed_by_default(serve, mode, options, status):
    http = serve(mode=mode, **options)
    assert http.get("/me/a").status_code == status
    assert http.post("/threads").status_code == 401
    assert http.get("/ok").status_code == http.get("/console").status_code == 200


@pytest.mark.parametrize(
    ("mode", "auth", "status"),
    [("none", {}, 200), ("none", {"disable_studio_auth": True}, 401), ("custom", {}, 401)],
)
def test_studio_is_believed_only_on_a_stack_with_no_credential(serve, mode, auth, status):
    response = serve(mode=mode, auth=auth, **GUARDED).get(
        "/me/a", headers={"x-auth-scheme": "langsmith"}
    )
    assert response.status_code == status
    assert status != 200 or response.json() == "StudioUser"


@pytest.mark.parametrize(("order", "status"), [("middleware_first", 200), ("auth_first", 401)])
def test_middleware_comes_before_auth_unless_told_otherwise(serve, order, status):
    code = """
async def answer(request, call_next):
    return JSONResponse("from the middleware")

app.add_middleware(BaseHTTPMiddleware, dispatch=answer)
"""
    assert serve(BY_NAME + code, middleware_order=order).post("/threads").status_code == status


def test_routes_can_be_shadowed_disabled_and_moved(serve):
    code = 'app.add_route("/info", me)\napp.add_route("/ok", me)'
    http = serve(BY_NAME + code, mount_prefix="/v2", disable_runs=True)
    statuses = {
        "/v2/me/a": 200,
        "/v2/threads/a": 401,
        "/v2/threads/a/runs": 404,
        "/me/a": 404,
        "/threads/a": 404,
    }
    assert {path: http.get(path).status_code for path in statuses} == statuses
    assert body_of(http.get("/v2/info")) is None
    assert body_of(http.get("/ok")) == body_of(http.get("/v2/ok")) == {"ok": True}


def test_the_apps_own_cors_answers_a_preflight_that_has_no_credential(serve):
    code = 'app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["PUT"])'
    asking = {"Origin": "http://localhost:3", "Access-Control-Request-Method": "PUT"}
    response = serve(BY_NAME + code, mode="api_key").options("/me/a", headers=asking)
    assert (response.status_code, response.headers["access-control-allow-origin"]) == (200, "*")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"code": "import absent"}, '"auth.path" failed to import .* No module named'),
        ({"code": "auth = None"}, '"auth.path" is a NoneType, and must be Auth'),
        ({"code": ""}, "no @auth.authenticate"),
        ({"code": "auth.authenticate(lambda token: token)"}, "takes 'token'"),
        ({"code": BY_NAME + "app = 1"}, '"http.app" is a int'),
        ({"auth": {"path": None}}, '"auth.path": Field required'),
        ({"auth": {"path": "auth.py"}}, '"auth.path" must look like'),
        ({"middleware_order": "last"}, '"http.middleware_order"'),
        ({"mount_prefix": "v2/"}, '"http.mount_prefix"'),
    ],
)
def test_a_mistake_stops_start_up(serve, options, complaint):
    with pytest.raises(ConfigError, match=complaint):
        serve(**options)
