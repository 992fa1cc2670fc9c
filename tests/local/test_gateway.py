import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager

import httpx
import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import Response
from starlette.routing import Route

from agentvisor.api.routing import in_thread
from agentvisor.api.streaming.body import Cut, Streamed
from agentvisor.local.gateway import Gateway
from agentvisor.local.server import Server
from agentvisor.model.errors import ConfigError


@contextmanager
def gateway(view=Response, middleware=(), **options):
    async def endpoint(request):
        return await in_thread(view, await request.body())

    app = Starlette(routes=[Route("/", endpoint, methods=["POST"])], middleware=middleware)
    with (
        Server(Gateway(app, **options)) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http,
    ):
        yield http


@pytest.fixture(scope="module")
def mirror():
    with gateway() as http:
        yield http


def test_binary_and_chunked_bodies_arrive_whole(mirror):
    data = bytes(range(256)) * 5000
    assert mirror.post("/", content=data).content == data
    assert mirror.post("/", content=iter([data[:7], data[7:]])).content == data


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Origin": "http://localhost:3000"}, 200),
        ({"Host": "site.example"}, 403),
        ({"Host": "localhost.site.example"}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "http://127.0.0.1.site.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_this_machine_and_its_pages_may_call(mirror, headers, status):
    assert mirror.post("/", headers=headers).status_code == status


@pytest.mark.parametrize("megabytes", [7, 11])
def test_a_body_that_aws_would_refuse_is_refused(mirror, megabytes):
    assert mirror.post("/", content=bytes(megabytes * 2**20)).status_code == 413


def test_only_a_streamed_response_may_be_over_lambdas_limit():
    large = bytes(7 * 2**20)
    with gateway(lambda body: Streamed([large], "a/b", {}) if body else Response(large)) as http:
        assert http.post("/").status_code == 502
        assert http.post("/", content="stream it").content == large


def test_a_slow_view_is_a_504():
    released = threading.Event()
    with gateway(lambda _: released.wait() and Response(), timeout=0.05) as http:
        assert http.post("/").status_code == 504
        released.set()


@pytest.mark.parametrize(
    "middleware", [[], [Middleware(BaseHTTPMiddleware, dispatch=lambda request, go: go(request))]]
)
def test_a_cut_stream_cannot_be_taken_for_whole(middleware, caplog):
    def pieces():
        yield b"a start"
        raise Cut

    with (
        gateway(lambda _: Streamed(pieces(), "text/plain", {}), middleware) as http,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        http.post("/")
    assert not caplog.records


def test_eighty_requests_are_served_at_once():
    everyone = threading.Barrier(80, timeout=60)

    def view(body):
        everyone.wait()
        return Response(body)

    bodies = [str(number) for number in range(everyone.parties)]
    with gateway(view) as http, ThreadPoolExecutor(len(bodies)) as clients:
        assert list(clients.map(lambda body: http.post("/", content=body).text, bodies)) == bodies


def test_an_app_that_cannot_start_is_an_error():
    @asynccontextmanager
    async def lifespan(_):
        raise OSError("no database")
        yield

    with pytest.raises(ConfigError, match="lifespan"):
        Server(Starlette(lifespan=lifespan))
