import base64
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from aws_lambda_powertools.utilities.parser.models import APIGatewayProxyEventModel

from agentvisor.local.gateway import Gateway
from agentvisor.local.server import Server


def echo(event, context):
    return {"statusCode": 200, "body": json.dumps(event)}


@contextmanager
def gateway(handler=echo, **options):
    with (
        Server(Gateway(handler, **options)) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http,
    ):
        yield http


def test_the_event_is_that_of_a_rest_api():
    with gateway() as http:
        event = http.patch("/threads/a%2Fb%20c?tag=1&tag=%C3%A9&empty=", content="é").json()
    APIGatewayProxyEventModel.model_validate(event)
    assert (event["httpMethod"], event["path"]) == ("PATCH", "/threads/a%2Fb%20c")
    assert event["queryStringParameters"] == {"tag": "é", "empty": ""}
    assert event["multiValueQueryStringParameters"] == {"tag": ["1", "é"], "empty": [""]}
    assert (event["body"], event["isBase64Encoded"]) == ("é", False)


def test_binary_and_chunked_bodies_arrive_whole():
    def mirror(event, context):
        return {"statusCode": 200, "body": event["body"], "isBase64Encoded": True}

    data = bytes(range(256)) * 5000
    with gateway(mirror) as http:
        assert http.post("/", content=data).content == data
        assert http.post("/", content=iter([data[:7], data[7:]])).content == data
        assert http.put("/", content=base64.b64encode(b"text")).content == b"text"


def test_answers_without_a_body_keep_the_connection_in_step():
    def handler(event, context):
        status = 204 if event["httpMethod"] == "DELETE" else 200
        return {"statusCode": status, "body": "body", "multiValueHeaders": {"Tag": ["a", "é"]}}

    with gateway(handler) as http:
        head = http.head("/")
        assert (head.content, head.headers["Content-Length"]) == (b"", "4")
        assert http.delete("/").status_code == 204
        options = http.options("/")
        assert (options.text, options.headers.get_list("Tag")) == ("body", ["a", "é"])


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
def test_only_this_machine_and_its_pages_may_call(headers, status):
    with gateway() as http:
        assert http.post("/threads", headers=headers).status_code == status


@pytest.mark.parametrize("megabytes", [7, 11])
def test_a_body_that_aws_would_refuse_is_refused(megabytes):
    with gateway() as http:
        assert http.post("/", content=bytes(megabytes * 2**20)).status_code == 413


@pytest.mark.parametrize(
    "framing",
    [
        b"Content-Length: -1\r\n\r\n",
        b"Content-Length: 9\r\n\r\nshort",
        b"Transfer-Encoding: chunked\r\n\r\nxyz\r\n",
    ],
)
def test_a_malformed_body_is_a_400(framing):
    with Server(Gateway(echo)) as server, socket.create_connection(server.server_address) as client:
        client.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\n" + framing)
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").readline().startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(
    "handler",
    [
        lambda *_: 1 / 0,
        lambda *_: {"body": "no status"},
        lambda *_: {"statusCode": 200, "body": "x" * 7 * 2**20},
        lambda *_: {"statusCode": 200, "headers": {"Location": "a\r\nb"}},
    ],
)
def test_a_broken_handler_is_a_502(handler):
    with gateway(handler) as http:
        assert http.get("/").status_code == 502


def test_a_slow_handler_is_a_504():
    released = threading.Event()
    with gateway(lambda *args: released.wait() and echo(*args), timeout=0.05) as http:
        assert http.get("/").status_code == 504
    released.set()


def test_eighty_requests_are_served_at_once():
    everyone = threading.Barrier(80, timeout=60)

    def handler(event, context):
        everyone.wait()
        return echo(event, context)

    paths = [f"/{n}" for n in range(everyone.parties)]
    with gateway(handler) as http, ThreadPoolExecutor(len(paths)) as clients:
        assert list(clients.map(lambda path: http.get(path).json()["path"], paths)) == paths
