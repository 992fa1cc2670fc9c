"""The api function in its own process, and the requests that it makes of events."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from starlette.requests import HTTPConnection

from agentvisor.api.invocation import Invocation
from agentvisor.api.request import Request
from agentvisor.project.api import ApiConfig

FUNCTION = """
import json, sys
from agentvisor.local.lambdas.context import Context
from functions.api import handler

print(json.dumps([handler(e, Context.starting_now("api", 29)) for e in json.load(sys.stdin)]))
"""


def invoke(stack, events, **variables):
    own = {"AGENTVISOR_AUTH_MODE": "none", "AGENTVISOR_TELEMETRY_ENABLED": "false"}
    done = subprocess.run(
        [sys.executable, "-c", FUNCTION],
        input=json.dumps(events),
        env=os.environ | stack.env | own | variables,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return [
        (result["statusCode"], json.loads(result["body"])) for result in json.loads(done.stdout)
    ]


def event(method, path, body=None):
    given = {"httpMethod": method, "path": path, "body": body and json.dumps(body)}
    return given | {"resource": "/{proxy+}", "requestContext": {}, "headers": None}


def test_requests_do_not_wait_for_each_others_threads(monkeypatch):
    both = threading.Barrier(2, timeout=30)
    monkeypatch.setattr(Request, "thread_named", lambda *_: both.wait())
    scope = {"type": "http", "headers": [], "raw_path": b"/", "query_string": b""}
    scope = Invocation(None).within(scope | {"path_params": {"thread_id": "a"}})
    requests = [Request(HTTPConnection(scope), b"", None, ApiConfig()) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda request: request.thread, requests)) == [0, 1]


def test_ids_stay_encoded_and_a_custom_domains_base_path_is_taken_off(stack):
    events = [
        event("POST", "/agents/threads", {"thread_id": "a%2Fb é"}),
        event("GET", "/agents/threads/a%252Fb%20%C3%A9"),
        event("GET", "/threads/a%252Fb%20%C3%A9/"),
        event("GET", "/agentsok"),
    ]

    *found, missing = invoke(stack, events, AGENTVISOR_GATEWAY_BASE_PATH="/agents")

    assert [(status, body["thread_id"]) for status, body in found] == [(200, "a%2Fb é")] * 3
    assert missing == (404, {"detail": "there is no route GET /agentsok"})
