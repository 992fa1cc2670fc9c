"""A reverse proxy on loopback, to count a server's requests or lose its replies."""

from collections.abc import Callable
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.support.fake_server import Request, Response, Server

_HOP_HEADERS = ("connection", "content-length", "expect", "transfer-encoding")


def proxy_to(endpoint: str, before_reply: Callable[[Request], None], dropping: str = "") -> Server:
    """If `before_reply` raises `ConnectionError`, the client's connection is dropped.

    `dropping` names a header that the server is never to see.
    """

    def forward(request: Request) -> Response:
        headers = {n: v for n, v in request.headers.items() if n.lower() not in _HOP_HEADERS}
        headers = {name: value for name, value in headers.items() if name.lower() != dropping}
        target = f"{request.path}?{request.query}".removesuffix("?")
        connection = HTTPConnection(urlsplit(endpoint).netloc)
        try:
            connection.request(request.method, target, request.body, headers)
            reply = connection.getresponse()
            body = reply.read()
        finally:
            connection.close()
        before_reply(request)
        kept = [(n, v) for n, v in reply.getheaders() if n.lower() not in _HOP_HEADERS]
        return Response(reply.status, body, kept)

    return Server(forward)
