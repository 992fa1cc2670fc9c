"""Between HTTP and the events and results of API Gateway's REST proxy integration."""

import base64
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl

from agentvisor.api.channel import EVENT_KEY, Channel
from agentvisor.web.server import Request, Response


def event_from(
    request: Request, context: Mapping[str, Any], channel: Channel | None
) -> dict[str, Any]:
    headers = request.headers.items()
    query = parse_qsl(request.query, keep_blank_values=True)
    proxy = request.path.removeprefix("/")
    try:
        body, is_binary = request.body.decode(), False
    except UnicodeDecodeError:
        body, is_binary = base64.b64encode(request.body).decode(), True
    event = {
        "resource": resource_of(request),
        "path": request.path,
        "httpMethod": request.method,
        "headers": dict(headers),
        "multiValueHeaders": _grouped(headers),
        "queryStringParameters": dict(query) or None,
        "multiValueQueryStringParameters": _grouped(query) or None,
        "pathParameters": {"proxy": proxy} if proxy else None,
        "stageVariables": None,
        "requestContext": context,
        "body": body or None,
        "isBase64Encoded": is_binary,
    }
    return event | {EVENT_KEY: channel} if channel else event


def resource_of(request: Request) -> str:
    return "/" if request.path == "/" else "/{proxy+}"


def response_from(result: Mapping[str, Any], channel: Channel | None) -> Response:
    body = (result.get("body") or "").encode()
    if result.get("isBase64Encoded"):
        body = base64.b64decode(body)
    single = {name: [value] for name, value in (result.get("headers") or {}).items()}
    merged = single | (result.get("multiValueHeaders") or {})
    headers = [(name, _header_value(value)) for name in merged for value in merged[name]]
    status = int(result["statusCode"])
    if channel and channel.body is not None and status == 200:
        return Response(status, b"", headers, channel.body, channel.on_disconnect)
    return Response(status, body, headers)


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
