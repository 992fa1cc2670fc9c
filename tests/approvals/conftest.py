"""One stack, on which callers name themselves, and which sends its notices to a receiver."""

import json
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from agentvisor.model.access.users import AS_HEADER
from tests.approvals.desk import LINK_KEY, WEBHOOK_SECRET
from tests.support.fake_server import Response, Server
from tests.support.stack import DevStack

PROJECT = Path(__file__).with_name("project")


@pytest.fixture(scope="package")
def receiver():
    def take(request):
        notice = json.loads(request.body)
        if notice["to"] in server.refuses_once:
            server.refuses_once.remove(notice["to"])
            return Response(503)
        server.notices.append(notice | {"request": request})
        return Response(204)

    with Server(take) as server:
        server.notices, server.refuses_once = [], set()
        yield server


@pytest.fixture(scope="package")
def stack(receiver, tmp_path_factory):
    env = {
        "AGENTVISOR_APPROVALS_NOTIFY": receiver.url,
        "AGENTVISOR_APPROVALS_LINK_SECRET": LINK_KEY,
        "AGENTVISOR_WEBHOOKS_SECRET": WEBHOOK_SECRET,
    }
    with DevStack(PROJECT, tmp_path_factory.mktemp("data"), env) as stack:
        yield stack


@pytest.fixture(scope="package")
def client_of():
    with ExitStack() as clients:
        yield lambda url, headers: clients.enter_context(
            httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)
        )


@pytest.fixture(scope="package")
def person(stack, client_of):
    """`person(name, *groups)` is a client."""
    return lambda *names: client_of(stack.url, {AS_HEADER: ",".join(names)})


@pytest.fixture(scope="package")
def ann(person):
    return person("ann")
