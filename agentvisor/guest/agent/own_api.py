"""Making the SDK's `get_client()` and `get_sync_client()`, given no URL, reach this stack.

As they come, one looks for LangGraph's own server in the process and the other dials a fixed
port. Neither takes a transport, so both are replaced before any of the user's code loads.
"""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import wraps
from typing import Any

import httpx
import langgraph_sdk
import langgraph_sdk.client

from agentvisor.guest.agent.link import Link
from agentvisor.guest.messages import ApiAnswer

# A wait is redirected about every 26 s, and an attempt lasts at most 15 minutes.
_MAX_REDIRECTS = 60

link: Link | None = None
"""Set once the agent process has its job."""


def install() -> None:
    sdk = langgraph_sdk.client
    for name, sdk_client, http_client in (
        ("get_client", sdk.LangGraphClient, httpx.AsyncClient),
        ("get_sync_client", sdk.SyncLangGraphClient, httpx.Client),
    ):
        replacement = _defaulting_to_this_stack(getattr(sdk, name), sdk_client, http_client)
        setattr(sdk, name, replacement)
        setattr(langgraph_sdk, name, replacement)


def _defaulting_to_this_stack(
    original: Callable[..., Any], sdk_client: Callable[..., Any], http_client: Callable[..., Any]
) -> Callable[..., Any]:
    @wraps(original)
    def get_client(
        *, url: str | None = None, headers: Mapping[str, str] | None = None, **options: Any
    ) -> Any:
        if url is not None:
            return original(url=url, headers=headers, **options)
        http = http_client(
            base_url="http://api",
            transport=_ThroughSupervisor(),
            headers={
                "User-Agent": f"langgraph-sdk-py/{langgraph_sdk.__version__}",
                **(headers or {}),
            },
            follow_redirects=True,
            max_redirects=_MAX_REDIRECTS,
        )
        return sdk_client(http)

    return get_client


class _ThroughSupervisor(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return _response(_send(request, request.read()).result())

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return _response(await asyncio.wrap_future(_send(request, await request.aread())))


def _send(request: httpx.Request, body: bytes) -> Future[ApiAnswer]:
    assert link is not None
    return link.call_api(request.method, request.url.raw_path.decode(), dict(request.headers), body)


def _response(answer: ApiAnswer) -> httpx.Response:
    if answer.problem:
        raise httpx.ConnectError(answer.problem)
    return httpx.Response(answer.status, headers=answer.headers, content=answer.body)
