"""A response that is too large for Lambda: streamed if it can be, or else fetched from S3."""

import json
import secrets
from typing import Protocol, runtime_checkable

from agentvisor.api.request import Request
from agentvisor.api.routing import Response, respond
from agentvisor.api.streaming.body import Streamed
from agentvisor.model.errors import TooLargeError
from agentvisor.storage import keys
from agentvisor.temporal.services import shared_services
from agentvisor.workflow.messages import Discard

MAX_RESPONSE_BYTES = 6_000_000
"""Within Lambda's limit, which counts the body as a JSON string."""
LINK_SECONDS = 60
_WORST_ESCAPING = 6


@runtime_checkable
class _Linkable(Protocol):
    def link(self, key: str, seconds: int) -> str: ...


def fitted(request: Request, response: Response) -> Response:
    if isinstance(response, Streamed) or response.status_code != 200:
        return response
    if not _is_too_large(body := bytes(response.body)):
        return response
    if request.channel:
        del response.headers["content-length"]
        return Streamed([body], str(response.media_type), response.headers)
    services = shared_services()
    problem = (
        f"the response is over the {MAX_RESPONSE_BYTES:,} bytes that Lambda can return, and "
        "streaming is off"
    )
    if not isinstance(services.store, _Linkable):
        raise TooLargeError(f"{problem}: ask for less, with select or limit")
    key = keys.RESPONSES + secrets.token_hex(16)
    # The object's deletion is arranged before its put, so that a crash leaves nothing behind.
    services.workflows.start_discard(Discard(key=key))
    services.store.put(key, body)
    url = services.store.link(key, LINK_SECONDS)
    about = {"detail": f"{problem}: GET its url within {LINK_SECONDS} s", "url": url}
    # The Python client follows no redirect, and would take this body for the thing it asked for.
    if request.headers.get("user-agent", "").startswith("langgraph-sdk-py"):
        return respond(about, 413)
    paging = {name: value for name, value in response.headers.items() if "pagination" in name}
    return respond(about, 303, {"Location": url, "Cache-Control": "no-store", **paging})


def _is_too_large(body: bytes) -> bool:
    may_be = len(body) * _WORST_ESCAPING > MAX_RESPONSE_BYTES
    return may_be and len(json.dumps(body.decode())) > MAX_RESPONSE_BYTES
