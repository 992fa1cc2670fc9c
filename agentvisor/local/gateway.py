"""API Gateway's REST proxy integration: HTTP in, a Lambda event to the handler, HTTP out."""

import base64
import logging
import threading
import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import parse_qsl

from agentvisor.local.lambdas.context import ACCOUNT, Context, Handler
from agentvisor.local.lambdas.invocations import MAX_SYNC_BYTES
from agentvisor.local.ports import LOOPBACK
from agentvisor.local.server import Request, Response

log = logging.getLogger(__name__)

_FUNCTION = "agentvisor-api"
_STAGE = "local"


class Gateway:
    """Keeps AWS's limits on time and size, so that what works here works there."""

    def __init__(self, handler: Handler, timeout: float = 29) -> None:
        self._handler = handler
        self._timeout = timeout

    def __call__(self, request: Request) -> Response:
        if len(request.body) > MAX_SYNC_BYTES:
            return Response.message(413, f"The request body is over {MAX_SYNC_BYTES} bytes.")
        answer: SimpleQueue[Response] = SimpleQueue()
        threading.Thread(target=lambda: answer.put(self._integrate(request)), daemon=True).start()
        try:
            return answer.get(timeout=self._timeout)
        except Empty:
            return Response.message(504, "Endpoint request timed out")

    def _integrate(self, request: Request) -> Response:
        try:
            context = Context.starting_now(_FUNCTION, self._timeout)
            return _response_from(self._handler(_event_from(request), context))
        except Exception:
            log.exception("The API failed on %s %s.", request.method, request.path)
            return Response.message(502, "Internal server error")


def _event_from(request: Request) -> dict[str, Any]:
    now = datetime.now(UTC)
    headers = request.headers.items()
    query = parse_qsl(request.query, keep_blank_values=True)
    proxy = request.path.removeprefix("/")
    resource = "/{proxy+}" if proxy else "/"
    try:
        body, is_binary = request.body.decode(), False
    except UnicodeDecodeError:
        body, is_binary = base64.b64encode(request.body).decode(), True
    return {
        "resource": resource,
        "path": request.path,
        "httpMethod": request.method,
        "headers": dict(headers),
        "multiValueHeaders": _grouped(headers),
        "queryStringParameters": dict(query) or None,
        "multiValueQueryStringParameters": _grouped(query) or None,
        "pathParameters": {"proxy": proxy} if proxy else None,
        "stageVariables": None,
        "requestContext": {
            "accountId": ACCOUNT,
            "apiId": _STAGE,
            "stage": _STAGE,
            "requestId": str(uuid.uuid4()),
            "requestTime": now.strftime("%d/%b/%Y:%H:%M:%S %z"),
            "requestTimeEpoch": int(now.timestamp() * 1000),
            "domainName": request.headers["Host"],
            "httpMethod": request.method,
            "path": request.path,
            "resourcePath": resource,
            "protocol": "HTTP/1.1",
            "identity": {"sourceIp": LOOPBACK, "userAgent": request.headers["User-Agent"]},
        },
        "body": body or None,
        "isBase64Encoded": is_binary,
    }


def _response_from(result: Mapping[str, Any]) -> Response:
    body = (result.get("body") or "").encode()
    if len(body) > MAX_SYNC_BYTES:
        raise ValueError(f"the response is over Lambda's limit of {MAX_SYNC_BYTES} bytes")
    if result.get("isBase64Encoded"):
        body = base64.b64decode(body)
    single = {name: [value] for name, value in (result.get("headers") or {}).items()}
    merged = single | (result.get("multiValueHeaders") or {})
    headers = [(name, _header_value(value)) for name in merged for value in merged[name]]
    return Response(int(result["statusCode"]), body, headers)


def _header_value(value: object) -> str:
    """As UTF-8 on the wire, which `http.server` writes from Latin-1, and never a second line."""
    text = str(value)
    if "\r" in text or "\n" in text:
        raise ValueError(f"a response header has a line break in it: {text!r}")
    return text.encode().decode("latin-1")


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return groups
